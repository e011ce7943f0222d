package gosampler

import (
	"math"

	"gosampler/kernels/scalar"
)

// A nucleus is top-p over the whole row. A draw only asks whether its winner is inside, and bounds
// on the row's mass usually answer that. They tighten as bands of blocks are weighed, highest first.
type nucleus struct {
	share     float64
	tempering tempering // that top-p judges by; a later step may change the row's

	weighed scalar.Mass // of the blocks whose top reaches edge
	edge    float32
	depth   float64 // minus the score at edge
	most    float64 // a bound on the mass of the row
}

const (
	firstBand   = 4
	bandWidth   = 2
	likelyDepth = 9
	// At this depth a weight rounds to nothing, even times its depth.
	weightlessDepth = 38
)

func newNucleus(share float64, tempering tempering) nucleus {
	return nucleus{share: share, tempering: tempering, edge: posInf, depth: firstBand - bandWidth, most: math.Inf(1)}
}

func (n *nucleus) exact() bool { return n.depth >= weightlessDepth }

// swapTempering makes the nucleus's tempering the current one, or undoes that.
func (w *Workspace) swapTempering() {
	w.tempering, w.nucleus.tempering = w.nucleus.tempering, w.tempering
}

// weighBand weighs the blocks down to the given depth.
func (w *Workspace) weighBand(depth float64) {
	n, tops := &w.nucleus, list(w.view.tops)
	edge := w.floorAt(-depth)
	for b := range w.view.blocksAtLeast(edge) {
		if tops[b] < n.edge {
			n.weighed = n.weighed.Plus(w.weigh(w.view.block(b)[:]), 1)
		}
	}
	n.edge, n.depth = edge, depth
	rest := tops.between(w.spare[0], w.view.least(), justBelow(edge))
	if len(rest) == 0 {
		n.depth = weightlessDepth
	}
	// The margins cover the rounding of each weight, and an exponential that is not quite monotonic.
	restTops := w.weigh(rest).Float64()*1.001 + float64(len(rest))*scalar.MassUnit
	n.most = (n.weighed.Float64() + blockSize*restTops) * (1 + 1e-12)
}

// inNucleus reports whether the tokens ranked above the given one hold less than the share. It
// agrees with resolveTopP, since its bounds are on the very sums which that makes.
func (w *Workspace) inNucleus(token cut) bool {
	if w.minimum.keeps(token) {
		return true
	}
	n := &w.nucleus
	w.swapTempering()
	defer w.swapTempering()
	values := w.gather(token.value)
	through, each := w.weigh(values), w.weighOne(token.value)
	ties := len(values.between(w.spare[0], token.value, token.value))
	if ties > 1 {
		ties -= w.tiesBefore(token)
	}
	above := through.Plus(each, -ties).Float64()
	for above >= n.share*max(through.Float64(), n.weighed.Float64()) {
		if n.exact() || above >= n.share*n.most {
			return false
		}
		w.weighBand(n.depth + bandWidth)
	}
	return true
}

// resolveTopP turns a pending top-p into a cut.
func (w *Workspace) resolveTopP() {
	if !w.pendingTopP {
		return
	}
	w.pendingTopP = false
	n := &w.nucleus
	w.swapTempering()
	defer w.swapTempering()
	w.weighBand(weightlessDepth)
	total := n.weighed.Float64()
	// Even a whole row of tokens this deep would fit, with room for rounding, in what top-p removes.
	// The boundary usually lies much higher, among far fewer tokens.
	deepest := -ln((1 - n.share) * total / float64(4*w.view.source.Len()))
	values := w.gather(w.floorAt(-min(likelyDepth, deepest)))
	if deepest > likelyDepth && w.weigh(values).Float64() < n.share*total {
		values = w.gather(w.floorAt(-deepest))
	}
	w.tighten(w.cutAt(w.findBoundary(values, byMass, n.share*total)))
}
