//go:build go1.27 && goexperiment.simd

package kernels

import (
	"gosampler/kernels/neon"
	"gosampler/kernels/scalar"
)

// Every arm64 CPU that Go runs on has NEON.
func vectorTiers() []scalar.Set { return []scalar.Set{neon.Kernels} }
