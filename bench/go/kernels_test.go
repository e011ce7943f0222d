package bench

import (
	"math/rand/v2"
	"testing"

	"gosampler/kernels"
	"gosampler/kernels/scalar"
)

// BenchmarkKernels times one block that is in the first-level cache.
func BenchmarkKernels(b *testing.B) {
	var src scalar.Block
	for i := range src {
		src[i] = -20 * rand.Float32()
	}
	dst, marks := make([]float32, 2*scalar.BlockSize), new(scalar.Bitmap)
	curve, halves := &scalar.Curve{Gain: 1, Divisor: 1, Slope: 1}, new(scalar.HalfBlock)
	for i := range halves {
		halves[i] = 0x3c00 + uint16(i)
	}
	for _, tier := range kernels.Tiers {
		for name, kernel := range map[string]func(){
			"AtLeast":      func() { tier.AtLeast(marks, &src, -1) },
			"Between":      func() { tier.Between(dst, src[:], -10, 0) },
			"Weigh":        func() { tier.Weigh(src[:], curve, false) },
			"WeighDepth":   func() { tier.Weigh(src[:], curve, true) },
			"Estimate":     func() { tier.Estimate(src[:], -10, curve) },
			"Exp":          func() { tier.Exp((*scalar.Block)(dst), &src, -10, curve, 1) },
			"Scale":        func() { tier.Scale((*scalar.Block)(dst), &src, -10, curve) },
			"WidenFloat16": func() { tier.WidenFloat16((*scalar.Block)(dst), halves) },
		} {
			b.Run(tier.Name+"/"+name, func(b *testing.B) {
				for b.Loop() {
					kernel()
				}
			})
		}
	}
}
