//go:build !(go1.27 && goexperiment.simd && (amd64 || arm64))

package kernels

import "gosampler/kernels/scalar"

func vectorTiers() []scalar.Set { return nil }
