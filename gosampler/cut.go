package gosampler

import (
	"math"

	"gosampler/kernels/scalar"
)

// A cut is a place in the order of tokens: by falling value, then by rising id. It keeps the tokens
// above value, and those at value up to lastID.
type cut struct {
	value  float32
	lastID int
}

const allTies = math.MaxInt32

func (c cut) keeps(other cut) bool {
	return other.value > c.value || other.value == c.value && other.lastID <= c.lastID
}

// cutAt returns the cut that keeps the tokens up to a boundary.
func (w *Workspace) cutAt(at boundary) cut {
	if at.needed < at.ties {
		for b := range w.view.blocksAtLeast(at.value) {
			ties := w.tiesIn(b, at.value)
			if count := countSet(&ties); count < at.needed {
				at.needed -= count
				continue
			}
			for i := range setBits(ties[:]) {
				if at.needed--; at.needed == 0 {
					return cut{at.value, b*blockSize + i}
				}
			}
		}
	}
	return cut{at.value, allTies}
}

// tiesBefore counts the tokens with the same value and a lower id.
func (w *Workspace) tiesBefore(token cut) (count int) {
	for b := range w.view.blocksAtLeast(token.value) {
		if b*blockSize >= token.lastID {
			break
		}
		ties := w.tiesIn(b, token.value)
		clearFrom(&ties, token.lastID-b*blockSize)
		count += countSet(&ties)
	}
	return count
}

func (w *Workspace) tiesIn(b int, value float32) bitmap {
	values := w.view.block(b)
	ties := *w.view.atLeast(values, value)
	if w.view.tops[b] > value {
		for i, above := range w.view.atLeast(values, justAbove(value)) {
			ties[i] &^= above
		}
	}
	return ties
}

// misses reports whether the top of block b shows that the cut keeps none of it.
func (c cut) misses(b int, top float32) bool { return !c.keeps(cut{top, b * blockSize}) }

// valuesWithin returns the values of block b, and the floor that just those kept by a cut reach.
func (w *Workspace) valuesWithin(b int, c cut) (values *block, floor float32) {
	values, floor = w.view.block(b), c.value
	if tiedTo := c.lastID + 1 - b*blockSize; tiedTo <= 0 {
		floor = justAbove(floor)
	} else if tiedTo < blockSize {
		w.view.marks = w.keptBits(b, c)
		kernel.Mask(&w.trimmed, values, &w.view.marks)
		values = &w.trimmed
	}
	return values, floor
}

// keptLogits returns the logits of block b, and the floor that just its kept tokens reach.
func (w *Workspace) keptLogits(b int) (logits *block, floor float32) {
	logits, floor = w.valuesWithin(b, w.kept)
	if w.view.weights {
		kernel.Mask(&w.trimmed, logits, w.view.atLeast(logits, floor))
		return (*block)(w.logitsOf(&w.logs, w.trimmed[:])), -math.MaxFloat32
	}
	return logits, floor
}

// spansWithin yields padded lists of logits, each with the floor that just those kept by a cut reach.
// They come from the blocks whose top is at least from and less than below.
func (w *Workspace) spansWithin(c cut, from, below float32) func(yield func([]float32, float32) bool) {
	return func(yield func([]float32, float32) bool) {
		v, last := &w.view, c.lastID/blockSize
		for b, end := range v.runs(max(from, c.value), below) {
			for b < end {
				values, floor := w.valuesWithin(b, c)
				span := list(values[:])
				if b < last {
					span = v.extend(values, b, min(end, last))
				} else if b > last {
					span = v.extend(values, b, end)
				}
				if b += len(span) / blockSize; v.weights {
					if floor > v.least() {
						span = span.between(w.spare[0], floor, posInf)
					}
					span, floor = w.logitsOf(&w.logs, span.padded()), -math.MaxFloat32
				}
				if !yield(span, floor) {
					return
				}
			}
		}
	}
}

// weighCut sums the weights of the tokens that a cut keeps, and on request each weight times minus
// its log2.
func (w *Workspace) weighCut(c cut, withDepth bool) (mass, depth scalar.Mass) {
	if c != w.everything() || w.fewGathered(c) {
		return kernel.Weigh(w.logitsOf(&w.logs, w.gatherKept(c).padded()), &w.tempering.curve, withDepth)
	}
	if w.wholeCurve == w.tempering.curve && !withDepth {
		return w.wholeMass, depth
	}
	for logits := range w.spansWithin(c, w.floorAt(-weightlessDepth), posInf) {
		spanMass, spanDepth := kernel.Weigh(logits, &w.tempering.curve, withDepth)
		mass, depth = mass.Plus(spanMass, 1), depth.Plus(spanDepth, 1)
	}
	w.wholeMass, w.wholeCurve = mass, w.tempering.curve
	return mass, depth
}

func (w *Workspace) weighKept(withDepth bool) (mass, depth scalar.Mass) {
	return w.weighCut(w.kept, withDepth)
}

func (w *Workspace) keptCount() (count int) {
	for b := range w.view.blocksAtLeast(w.kept.value) {
		kept := w.keptBits(b, w.kept)
		count += countSet(&kept)
	}
	return count
}

func (w *Workspace) keptMass() float64 {
	mass, _ := w.weighKept(false)
	return mass.Float64()
}

// keptMassAndMean also returns the expected score. The entropy is ln(mass) - mean.
func (w *Workspace) keptMassAndMean() (mass, mean float64) {
	sum, depth := w.weighKept(true)
	return sum.Float64(), -math.Ln2 * depth.Float64() / sum.Float64()
}

// keptBits marks the tokens of block b that a cut keeps.
func (w *Workspace) keptBits(b int, c cut) bitmap {
	values := w.view.block(b)
	kept := *w.view.atLeast(values, c.value)
	if c.lastID != allTies {
		clearFrom(&kept, c.lastID+1-b*blockSize)
		for i, above := range w.view.atLeast(values, justAbove(c.value)) {
			kept[i] |= above
		}
	}
	return kept
}
