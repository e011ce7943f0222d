//go:build unix

package tests

import (
	"math"
	"slices"
	"testing"

	"gosampler/kernels/scalar"
)

// closeRows returns guarded values that tie, differ only in their last bits, or are mostly absent.
func (t trial) closeRows(n int) []float32 {
	values, spread := t.floats(n), 1<<t.IntN(18)
	absent, share := []float32{negInf, float32(math.NaN()), -1e9}[t.IntN(3)], []int{0, 0, 50, 98, 100}[t.IntN(5)]
	centre := math.Float32bits(float32(t.NormFloat64()))
	for i := range values {
		if values[i] = math.Float32frombits(centre + uint32(t.IntN(spread))); t.IntN(100) < share {
			values[i] = absent
		}
	}
	return values
}

func TestTopKOfCloseValues(t *testing.T) {
	scratch := new(scalar.TopKScratch)
	eachTrial(t, func(t trial) {
		width, rows := 1+t.IntN([]int{16, 130, 600, 2000}[t.IntN(4)]), 1+t.IntN(40)
		src, k := t.closeRows(rows*width+scalar.ListAlign), 1+t.IntN(min(width, scalar.MaxTopK))>>t.IntN(4)
		got, want := guarded(t.T, make([]int64, rows*k), t.atEnd), make([]int64, rows*k)
		t.tier.TopK(got, src, width, k, scratch)
		if scalar.TopK(want, src, width, k, scratch); !slices.Equal(got, want) {
			t.Fatalf("width %d, k %d: got %v, want %v", width, k, got, want)
		}
	})
}

func TestArgmaxKernel(t *testing.T) {
	eachTrial(t, func(t trial) {
		width, rows := scalar.MinArgmaxWidth+t.IntN(400), 1+t.IntN(5)
		stride := t.IntN(2 * width)
		src := []func(int) []float32{t.floats, t.closeRows}[t.IntN(2)]((rows-1)*stride + width)
		got, want := guarded(t.T, make([]int64, rows), t.atEnd), make([]int64, rows)
		t.tier.Argmax(got, src, width, stride)
		if scalar.Argmax(want, src, width, stride); !slices.Equal(got, want) {
			t.Fatalf("width %d: got %v, want %v", width, got, want)
		}
	})
}

func TestMapRows(t *testing.T) {
	eachTrial(t, func(t trial) {
		width, lines := 1+t.IntN(70), make([]scalar.Line, 1+t.IntN(9))
		for r := range lines {
			lines[r] = scalar.Line{Gain: float32(t.NormFloat64()), Shift: float32(t.NormFloat64())}
		}
		src := t.floats(len(lines)*width + scalar.ListAlign)
		got, want := guarded(t.T, src, t.atEnd), slices.Clone(src)
		t.tier.MapRows(got, src, width, lines)
		scalar.MapRows(want, src, width, lines)
		sameBits(t.T, "mapped", got, want[:len(lines)*width])
	})
}
