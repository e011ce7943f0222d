package scalar

import "math"

// The limits of TopK.
const (
	MaxTopK      = 64
	MaxTopKWidth = 4096
)

// NaNKey is below the key of every number.
const NaNKey = math.MinInt32 + 1

// OrderKey returns an integer that orders as x does, with the two zeros alike and NaN lowest.
func OrderKey(x float32) int32 {
	if x != x {
		return NaNKey
	}
	bits := int32(math.Float32bits(x + 0))
	return bits ^ bits>>31&math.MaxInt32
}

// KeyValue inverts OrderKey.
func KeyValue(key int32) float32 { return math.Float32frombits(uint32(key ^ key>>31&math.MaxInt32)) }

// The kernels take up to RowsTogether rows of up to MaxColumns at a time, and multiples of that waste
// no work. Wider ones would not stay in the first-level cache.
const (
	RowsTogether = 16
	MaxColumns   = 512
)

// TopKScratch is the working memory of TopK and BestTwo, for the rows that they take together.
type TopKScratch struct {
	Columns [(MaxColumns + 8) * RowsTogether]int32
	Rows    [8]TopKRow
}

// TopKRow is the working memory for one row.
type TopKRow struct {
	Keys                     [MaxTopKWidth + ListAlign]int32
	Candidates, CandidateIDs [4*MaxTopK + ListAlign]int32
	Ranks, Order             [256]int32
	Count                    int
	_                        [56]byte // keeps the next row's vectors within cache lines
}

// MinArgmaxWidth is the limit of Argmax.
const MinArgmaxWidth = 64

// Argmax is TopK with k = 1, for rows that are stride apart. It reads nothing outside them.
func Argmax(ids []int64, src []float32, width, stride int) {
	for r := range ids {
		top, first := int32(math.MinInt32), 0
		for id, x := range src[r*stride:][:width] {
			if key := OrderKey(x); key > top {
				top, first = key, id
			}
		}
		ids[r] = int64(first)
	}
}

// TopK writes the places of the k largest values of each row, by OrderKey and then lowest place
// first. The rows follow each other, and ListAlign more values must be readable after the last.
func TopK(ids []int64, src []float32, width, k int, _ *TopKScratch) {
	var keys, order [MaxTopK + 1]int32
	for ; len(ids) > 0; ids, src = ids[k:], src[width:] {
		for id, x := range src[:width] {
			key, place := OrderKey(x), min(id, k)
			for ; place > 0 && key > keys[place-1]; place-- {
				keys[place], order[place] = keys[place-1], order[place-1]
			}
			keys[place], order[place] = key, int32(id)
		}
		for place := range k {
			ids[place] = int64(order[place])
		}
	}
}

// BestTwo writes the keys of the two largest values of each row, of any width above 1. The rows are
// as in TopK.
func BestTwo(keys [][2]int32, src []float32, width int, _ *TopKScratch) {
	for r := range keys {
		var first, second int32 = NaNKey, NaNKey
		for _, x := range src[r*width:][:width] {
			key := OrderKey(x)
			first, second = max(first, key), max(second, min(first, key))
		}
		keys[r] = [2]int32{first, second}
	}
}
