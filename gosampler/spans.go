package gosampler

import (
	"math/bits"

	"gosampler/kernels/scalar"
)

// Reading many blocks of a row. A kernel is much faster on a span of them than on one at a time.

const spanBlocks = scalar.MaxEstimated / blockSize

// runs yields the start and the end of each run of blocks whose top reaches a finite floor, and stays
// below ceiling unless that is +Inf. As with blocksAtLeast, such loops cannot nest.
func (v *view) runs(floor, ceiling float32) func(yield func(start, end int) bool) {
	return func(yield func(start, end int) bool) {
		words, groups := v.markBlocksAtLeast(floor), v.topBlocks()
		for g := 0; ceiling < posInf && g < len(groups); g++ {
			for i, high := range v.atLeast(&groups[g], ceiling) {
				v.topBits[g][i] &^= high
			}
		}
		for w, word := range words {
			for word != 0 {
				start := bits.TrailingZeros64(word)
				word += 1 << start // the carry clears the run
				if !yield(w*64+start, w*64+bits.TrailingZeros64(word)) {
					return
				}
				word &= word - 1
			}
		}
	}
}

// extend returns the open values of block b with those of some next blocks before end behind them.
func (v *view) extend(values *block, b, end int) []float32 {
	end, next := min(end, b+spanBlocks), b+1
	switch {
	case v.flat:
		return reinterpret[float32](v.edited[b:end])
	case values == v.widened:
		for ; next < end && !v.inPlace(next); next++ {
			v.write(&v.span[next-b], next)
		}
		return reinterpret[float32](v.span[:next-b])
	case !v.inPlace(b):
		return values[:]
	case v.pristine():
		next = min(end, len(v.source.floats)/blockSize)
	}
	for next < end && v.inPlace(next) {
		next++
	}
	return v.source.floats[b*blockSize : next*blockSize]
}

func (v *view) inPlace(b int) bool { return b < len(v.source.floats)/blockSize && !v.changes(b) }

// flatten writes out a row that is edited or widened, and makes its tops exact. That pays if most
// of it is going to be opened several times. It reports whether there was anything to do.
func (v *view) flatten() bool {
	if v.flat || v.source.format == formatFloat32 && v.pristine() {
		return false
	}
	if v.pristine() {
		v.forgetEdited()
	}
	flat := resize(v.spareBlocks, len(v.tops))
	for b, top := range v.tops {
		if top == scalar.NegInf {
			flat[b] = emptyBlock
		} else {
			v.write(&flat[b], b)
		}
		if v.slots[b] = int32(b + 1); v.edits.shiftsIn(b) || v.edits.bansIn(b) && !v.masked {
			kernel.Summarize(v.tops[b:], flat[b:b+1], false)
		}
	}
	v.edited, v.spareBlocks, v.flat = flat, v.edited, true
	return true
}
