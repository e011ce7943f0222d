package gosampler

import (
	"math"

	"gosampler/kernels/scalar"
)

var typical = step{name: "typical_p", on: func(c *SamplerConfig) bool { return c.TypicalP < 1 }, run: keepTypical}

// keepTypical keeps an interval of values around the expected logit, since the distance of a token's
// surprise from the entropy is that of its score from the expected score.
func keepTypical(w *Workspace, row *Row) {
	config := &row.Config
	w.resolveTopP()
	mass, mean := w.keptMassAndMean()
	lo, hi := w.typicalInterval(w.tempering.logitAt(mean), withSlack(config.TypicalP)*mass, config.MinTokensToKeep)
	if c := (cut{lo, allTies}); w.kept.keeps(c) {
		w.kept = c
	}
	if hi < w.view.max {
		w.view.banAbove(hi)
		w.start(w.tempering.temperature, config.MinTokensToKeep)
	}
}

// typicalInterval is quickselect by distance from centre. It returns the narrowest interval of
// values around it that holds the target mass and at least minTokens, or else all that are kept.
func (w *Workspace) typicalInterval(centre, target float64, minTokens int) (lo, hi float32) {
	values := w.gatherKept(w.kept)
	lo, hi = -math.MaxFloat32, math.MaxFloat32
	var before scalar.Mass
	for round := 0; len(values) > 0; round++ {
		// The pivot is one end, and its mirror image the other.
		pivot, dst := choosePivot(values), w.spare[round%2]
		mirror := min(max(2*centre-float64(pivot), -math.MaxFloat32), math.MaxFloat32)
		from, to := min(pivot, ceil32(mirror)), max(pivot, -ceil32(-mirror))
		inside := values.between(dst, from, to)
		if through := before.Plus(w.weigh(inside), 1); through.Float64() >= target && len(inside) >= minTokens {
			lo, hi = from, to
			// Only values that are strictly nearer can give a narrower interval.
			if float64(from) == mirror || from == pivot {
				from = justAbove(from)
			}
			if float64(to) == mirror || to == pivot {
				to = justBelow(to)
			}
			values = inside.between(dst, from, to)
		} else {
			before, minTokens = through, minTokens-len(inside)
			below := values.between(dst, -math.MaxFloat32, justBelow(from))
			above := values.between(dst[len(below):cap(dst)], justAbove(to), posInf)
			values = dst[:len(below)+len(above)]
		}
	}
	return lo, hi
}
