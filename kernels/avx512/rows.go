//go:build go1.27 && goexperiment.simd && amd64

package avx512

import (
	"unsafe"

	"gosampler/kernels/scalar"
)

// mapRows lets a row's last vector run into the next row, which is written after it.
func mapRows(dst, src []float32, width int, lines []scalar.Line) {
	size := len(lines)*width + lanes
	out, in := unsafe.Pointer(&dst[:size][0]), unsafe.Pointer(&src[:size][0])
	for r := range lines {
		line := (*[2]int32)(unsafe.Pointer(&lines[r]))
		gain, shift := fromBits(splatInt(line[0])), fromBits(splatInt(line[1]))
		for i := r * width; i < (r+1)*width; i += lanes {
			load((*[lanes]float32)(unsafe.Add(in, 4*i))).Mul(gain).Add(shift).StoreArray((*[lanes]float32)(unsafe.Add(out, 4*i)))
		}
	}
	leave()
}
