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
	for i, above := range w.view.atLeast(values, justAbove(value)) {
		ties[i] &^= above
	}
	return ties
}

// keptLogits returns the logits of block b, and the floor that just its kept tokens reach.
func (w *Workspace) keptLogits(b int) (logits *block, floor float32) {
	logits, floor = w.view.block(b), w.kept.value
	if tiedTo := w.kept.lastID + 1 - b*blockSize; tiedTo <= 0 {
		floor = justAbove(floor)
	} else if tiedTo < blockSize {
		w.view.marks = w.keptBits(b, w.kept)
		kernel.Mask(&w.trimmed, logits, &w.view.marks)
		logits = &w.trimmed
	}
	if w.view.weights {
		kernel.Mask(&w.trimmed, logits, w.view.atLeast(logits, floor))
		return (*block)(w.logitsOf(&w.logs, w.trimmed[:])), -math.MaxFloat32
	}
	return logits, floor
}

// weighKept sums the weights of the kept tokens, and on request each weight times minus its log2.
func (w *Workspace) weighKept(withDepth bool) (mass, depth scalar.Mass) {
	for b := range w.view.blocksAtLeast(max(w.kept.value, w.floorAt(-weightlessDepth))) {
		logits, floor := w.keptLogits(b)
		kept := list(logits[:])
		if floor > -math.MaxFloat32 {
			kept = kept.between(w.spare[0], floor, posInf)
		}
		blockMass, blockDepth := kernel.Weigh(kept.padded(), &w.tempering.curve, withDepth)
		mass, depth = mass.Plus(blockMass, 1), depth.Plus(blockDepth, 1)
	}
	return mass, depth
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
