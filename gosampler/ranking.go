package gosampler

import (
	"cmp"
	"math"
	"slices"

	"gosampler/kernels/scalar"
)

// A ranked token packs a value and an id so that rising numbers follow the order of tokens.
func rankToken(value float32, id int) uint64 {
	return uint64(uint32(scalar.OrderKey(value)^math.MaxInt32))<<32 | uint64(id)
}

func rankedID(token uint64) int { return int(uint32(token)) }

func rankedValue(token uint64) float32 { return scalar.KeyValue(int32(token>>32) ^ math.MaxInt32) }

// topTokens returns the first n tokens that can be drawn, or all if there are fewer, in order.
// Only they are sorted.
func (w *Workspace) topTokens(n int) []uint64 {
	c := w.cutAt(w.rank(n))
	w.ranked = w.ranked[:0]
	for b := range w.view.blocksAtLeast(c.value) {
		kept, values := w.keptBits(b, c), w.view.block(b)
		for i := range setBits(kept[:]) {
			w.ranked = append(w.ranked, rankToken(values[i], b*blockSize+i))
		}
	}
	w.sortRanked()
	return w.ranked
}

// sortRanked needs the ids rising, since its radix sort looks only at the values.
func (w *Workspace) sortRanked() {
	if len(w.ranked) < 100 {
		slices.Sort(w.ranked)
		return
	}
	// On rows that are flat or in order, the counts below would each wait for the one before.
	if slices.IsSorted(w.ranked) {
		return
	}
	if slices.IsSortedFunc(w.ranked, func(a, b uint64) int { return cmp.Compare(b, a) }) {
		slices.Reverse(w.ranked)
		return
	}
	w.rankedSpare = resize(w.rankedSpare, len(w.ranked))
	for shift := 32; shift < 64; shift += 8 {
		var starts [257]int32
		for _, token := range w.ranked {
			starts[int(uint8(token>>shift))+1]++
		}
		for digit := range 256 {
			starts[digit+1] += starts[digit]
		}
		for _, token := range w.ranked {
			w.rankedSpare[starts[uint8(token>>shift)]] = token
			starts[uint8(token>>shift)]++
		}
		w.ranked, w.rankedSpare = w.rankedSpare, w.ranked
	}
}
