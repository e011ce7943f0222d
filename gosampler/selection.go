package gosampler

import (
	"math"
	"sort"

	"gosampler/kernels/scalar"
)

// A list holds values in no particular order. Its capacity goes on with -Inf to a multiple of
// scalar.ListAlign, so the kernels need no tail loops.
type list []float32

func (l list) padded() []float32 { return l[:(len(l)+scalar.ListAlign-1)&^(scalar.ListAlign-1)] }

// between collects the values of l in [lo, hi] in the memory of dst, which may be that of l.
func (l list) between(dst list, lo, hi float32) list {
	return dst[:kernel.Between(dst, l.padded(), lo, hi)]
}

// selection is the scratch memory for finding a rank or a share of the mass without sorting.
type selection struct {
	gathered      list // every value of the row that reaches gatheredFloor
	gatheredFloor float32
	spare         [2]list

	// wholeMass is that of the whole row under wholeCurve, which is zero until it has been weighed.
	wholeMass  scalar.Mass
	wholeCurve scalar.Curve
}

func (s *selection) reset(blocks int) {
	size := blocks*blockSize + scalar.ListAlign
	// Typical sampling writes two parts of a list one after the other.
	s.gathered, s.spare[0], s.spare[1] = resize(s.gathered, size), resize(s.spare[0], 2*size), resize(s.spare[1], 2*size)
	s.gatheredFloor, s.wholeCurve = posInf, scalar.Curve{}
}

// gather lists the values that reach a finite floor. The list holds until the next call.
func (w *Workspace) gather(floor float32) list {
	if floor >= w.gatheredFloor && floor < posInf {
		w.gathered = w.gathered.between(w.gathered, floor, posInf)
	} else {
		all, n := w.gathered[:cap(w.gathered)], 0
		for b, end := range w.view.runs(floor, posInf) {
			for b < end {
				span := w.view.extend(w.view.block(b), b, end)
				n += kernel.Between(all[n:], span, floor, posInf)
				b += len(span) / blockSize
			}
		}
		w.gathered = all[:n]
	}
	w.gatheredFloor = floor
	return w.gathered
}

// fewGathered reports whether the values that a cut keeps are at hand, in a short list.
func (w *Workspace) fewGathered(c cut) bool {
	return c.value >= w.gatheredFloor && len(w.gathered) <= max(w.view.source.Len()/16, blockSize)
}

// gatherKept lists the values that a cut keeps.
func (w *Workspace) gatherKept(c cut) list {
	if c.lastID == allTies {
		return w.gather(c.value)
	}
	ties := w.tiesBefore(cut{c.value, c.lastID + 1})
	values := w.gather(justAbove(c.value))
	for range ties {
		values = append(values, c.value)
	}
	copy(values[len(values):][:scalar.ListAlign], emptyBlock[:])
	w.gatheredFloor = posInf // the list is no longer all that reach a floor
	return values
}

// A boundary is where a running total over values in falling order reaches its target: at the
// needed-th of the ties tokens that hold value.
type boundary struct {
	value        float32
	needed, ties int
}

// A summand is what a running total adds up.
type summand bool

const byCount, byMass summand = false, true

var oneToken = scalar.Mass{Coarse: 1 << 22}

// findBoundary is quickselect on a list that is not empty. It stops at the last value if the total
// falls short. The list is left as it is, unless it lies in spare[1].
func (w *Workspace) findBoundary(values list, by summand, target float64) boundary {
	var before scalar.Mass
	for round := 0; ; round++ {
		pivot, dst := choosePivot(values), w.spare[round%2]
		above := values.between(dst, justAbove(pivot), posInf)
		through, each := before.Plus(oneToken, len(above)), oneToken
		if by == byMass {
			through = before.Plus(w.weigh(above), 1)
		}
		if len(above) > 0 && through.Float64() >= target {
			values = above
			continue
		}
		if by == byMass {
			each = w.weighOne(pivot)
		}
		below := values.between(dst, -math.MaxFloat32, justBelow(pivot))
		ties := len(values) - len(above) - len(below)
		if before = through.Plus(each, ties); len(below) == 0 || before.Float64() >= target {
			needed := 1 + sort.Search(ties-1, func(i int) bool { return through.Plus(each, i+1).Float64() >= target })
			return boundary{pivot, needed, ties}
		}
		values = below
	}
}

// choosePivot takes the median of three values at scattered places, so no natural order is slow.
func choosePivot(values list) float32 {
	n, bits := uint64(len(values)), mix(uint64(len(values)))
	a, b, c := values[bits>>40*n>>24], values[bits>>20&0xffffff*n>>24], values[bits&0xffffff*n>>24]
	return max(min(a, b), min(max(a, b), c))
}

// rank finds the k-th largest value, or the smallest if fewer than k can be drawn.
func (w *Workspace) rank(k int) boundary {
	k = min(k, w.view.source.Len())
	reach := k
	if w.view.edits.any() {
		reach += k/4 + 2
	}
	for ; ; reach *= 4 {
		floor := w.guessFloor(reach)
		if floor == w.view.least() {
			return w.findBoundary(w.gather(floor), byCount, float64(k))
		}
		// The values at the floor are left out of the list, since most of a row may tie there.
		above := w.gather(justAbove(floor))
		if len(above) >= k {
			return w.findBoundary(above, byCount, float64(k))
		}
		if at := (boundary{floor, k - len(above), allTies}); w.cutAt(at).lastID != allTies {
			return at
		}
	}
}
