package gosampler

import "math"

// Guesses at where a cut lies. Each is checked before it is used, so a bad one costs only time.

// A probe is a few values from each of some blocks, spread over a row of at least leastProbed tokens.
const (
	probedBlocks = 128
	probeWidth   = 16
	probeSize    = probedBlocks * probeWidth
	leastProbed  = 8 * probeSize
)

// probe lists those values of a probe that reach floor, in spare[1].
func (w *Workspace) probe(floor float32) list {
	values, vocab := w.spare[1][:probeSize], w.view.source.Len()
	for i := range probedBlocks {
		start := (2*i + 1) * (vocab / probeWidth) / (2 * probedBlocks) * probeWidth
		*(*[probeWidth]float32)(values[i*probeWidth:]) = [probeWidth]float32(w.view.block(start / blockSize)[start%blockSize:])
	}
	return values.between(values, floor, w.view.max)
}

// guessFloor returns a value that count tokens probably reach, and not many more.
func (w *Workspace) guessFloor(count int) float32 {
	floor, vocab := w.view.least(), w.view.source.Len()
	// Each of the blocks with the highest tops holds a value as large, unless an edit lowered it.
	if tops := list(w.view.tops).between(w.spare[1], floor, posInf); count <= len(tops) {
		floor = w.findBoundary(tops, byCount, float64(count)).value
	}
	// That bound is loose for many tokens, or where neighbours are alike.
	if vocab >= leastProbed && (count >= probedBlocks || floor == w.view.least()) {
		expected := float64(count) * probeSize / float64(vocab)
		if values, wanted := w.probe(floor), expected+float64(3*math.Sqrt(expected))+2; float64(len(values)) >= wanted {
			floor = w.findBoundary(values, byCount, wanted).value
		}
	}
	return floor
}

// approachNucleus removes most of what lies outside a pending top-p, if the winners of several
// races would probably do so: where the share is small, or the draw is hotter than top-p.
func (w *Workspace) approachNucleus() {
	n := &w.nucleus
	mostlyInside := n.share > 0.25 && w.tempering.temperature <= 1.25*n.tempering.temperature
	if mostlyInside || n.insideAbove < posInf || w.view.source.Len() < leastProbed {
		return
	}
	w.swapTempering()
	defer w.swapTempering()
	for depth := 2.0; ; depth += bandWidth {
		guess := cut{w.floorAt(-depth), allTies}
		if w.view.broad(max(guess.value, w.kept.value)) {
			break
		}
		if depth > weightlessDepth || !w.kept.keeps(guess) || w.narrow(guess) {
			return
		}
	}
	w.flatten()
	for n.unbanded > n.banded/8 && n.depth < weightlessDepth {
		w.addBand()
	}
	values := w.probe(n.among.value)
	if len(values) == 0 {
		return
	}
	// A probe misses the few heaviest tokens, so a large share is measured from the other end.
	expected := n.banded * probeSize / float64(w.view.source.Len())
	target := float64(1.5*n.share*expected) + float64(3*min(expected/probeSize, 1))
	if n.share > 0.5 {
		target = w.weigh(values).Float64() - float64(0.6*(1-n.share)*expected)
	}
	at := w.findBoundary(values, byMass, target)
	if guess := (cut{at.value, int(float64(w.view.source.Len()) * float64(at.needed) / float64(at.ties))}); w.kept.keeps(guess) {
		w.narrow(guess)
	}
}

// narrow keeps only the tokens up to a guess, if that surely lies outside the nucleus.
func (w *Workspace) narrow(guess cut) bool {
	inside, sure := w.judgeByEstimates(guess)
	if sure && !inside {
		w.tighten(guess)
	}
	return sure && !inside
}
