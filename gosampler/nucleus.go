package gosampler

import (
	"math"

	"gosampler/kernels/scalar"
)

// A nucleus is a top-p that is not yet a cut. A draw only asks whether its winner is
// inside, and estimates of the mass usually answer that. They tighten as bands of blocks are
// added, highest first.
type nucleus struct {
	share     float64
	among     cut       // the tokens that it is a share of
	tempering tempering // that top-p judges by; a later step may change the row's

	insideAbove float32 // the value at the boundary, or +Inf if that is not known

	banded   float64 // the estimate for the blocks whose top reaches edge
	unbanded float64 // a bound on that for the others
	edge     float32
	depth    float64 // minus the score at edge
}

const (
	firstBand   = 4
	bandWidth   = 2
	likelyDepth = 9
	// At this depth a weight rounds to nothing, even times its depth.
	weightlessDepth = 38
)

func newNucleus(share float64, among cut, tempering tempering) nucleus {
	return nucleus{
		share: share, among: among, tempering: tempering, insideAbove: posInf,
		unbanded: math.MaxFloat32, edge: posInf, depth: firstBand - bandWidth,
	}
}

// swapTempering makes the nucleus's tempering the current one, or undoes that.
func (w *Workspace) swapTempering() {
	w.tempering, w.nucleus.tempering = w.nucleus.tempering, w.tempering
}

// estimate roughly weighs what a cut keeps of the blocks whose top is at least from and less than below.
func (w *Workspace) estimate(c cut, from, below float32) (sum float64) {
	for logits, floor := range w.spansWithin(c, from, below) {
		sum += float64(kernel.Estimate(logits, floor, &w.tempering.curve))
	}
	return sum
}

func (w *Workspace) addBand() {
	n := &w.nucleus
	n.depth += bandWidth
	edge := w.floorAt(-n.depth)
	n.banded += w.estimate(n.among, edge, n.edge)
	n.edge, n.unbanded = edge, 0
	if tops := list(w.view.tops).between(w.spare[0], n.among.value, justBelow(edge)); len(tops) > 0 {
		n.unbanded = blockSize * scalar.EstimateMost * (w.weigh(tops).Float64() + float64(float64(len(tops))*scalar.MassUnit))
	}
}

// judgeByEstimates says whether the tokens ranked above the given one hold less than the share.
// Where it is sure it agrees with resolveTopP, since its bounds are on the very sums which that makes.
func (w *Workspace) judgeByEstimates(token cut) (inside, sure bool) {
	n := &w.nucleus
	if w.view.broad(token.value) {
		w.flatten()
	}
	above := w.estimate(cut{token.value, token.lastID - 1}, token.value, posInf)
	for {
		// Setting the two parts against each other keeps the doubt small when the share is near 1.
		// The largest token weighs 1, so the slack also covers the rounding of each weight.
		const doubt = scalar.EstimateMost / scalar.EstimateLeast
		rest, slack := n.banded-above, float64(2*scalar.EstimateRounding*(n.banded+above))
		switch {
		case (1-n.share)*(above+slack)*doubt < n.share*(rest-slack):
			return true, true
		case (1-n.share)*(above-slack) > n.share*(rest+n.unbanded+slack)*doubt:
			return false, true
		case n.unbanded <= slack || n.depth >= weightlessDepth:
			return false, false
		}
		w.addBand()
	}
}

// inNucleus reports whether the tokens ranked above the given one hold less than the share.
func (w *Workspace) inNucleus(token cut) bool {
	if token.value > w.nucleus.insideAbove || w.minimum.keeps(token) {
		return true
	}
	w.swapTempering()
	defer w.swapTempering()
	if inside, sure := w.judgeByEstimates(token); sure {
		return inside
	}
	above, _ := w.weighCut(cut{token.value, token.lastID - 1}, false)
	total, _ := w.weighCut(w.nucleus.among, false)
	return above.Float64() < w.nucleus.share*total.Float64()
}

// flatten flattens the view. That moves the tops, so the bands start again.
func (w *Workspace) flatten() {
	if n := &w.nucleus; w.view.flatten() {
		*n = newNucleus(n.share, n.among, n.tempering)
	}
}

// resolveTopP turns a pending top-p into a cut.
func (w *Workspace) resolveTopP() {
	if w.pendingTopP {
		w.pendingTopP = false
		w.tighten(w.cutAt(w.nucleusBoundary()))
	}
}

func (w *Workspace) nucleusBoundary() boundary {
	n := &w.nucleus
	w.swapTempering()
	defer w.swapTempering()
	mass, _ := w.weighCut(n.among, false)
	total := mass.Float64()
	var values list
	if n.among != w.everything() {
		values = w.gatherKept(n.among)
	} else {
		// Even a whole row of tokens this deep would fit, with room for rounding, in what top-p
		// removes. The boundary usually lies much higher, among far fewer tokens.
		deepest := -ln((1 - n.share) * total / float64(4*w.view.source.Len()))
		values = w.gather(w.floorAt(-min(likelyDepth, deepest)))
		if deepest > likelyDepth && w.weigh(values).Float64() < n.share*total {
			values = w.gather(w.floorAt(-deepest))
		}
	}
	return w.findBoundary(values, byMass, n.share*total)
}
