package gosampler

import (
	"math"

	"gosampler/kernels/scalar"
)

// adaptiveP gives each kept token a new logit, by how near its probability is to an aim. The drift
// is how far the moving average of the drawn tokens' probabilities lies above the target, and the
// aim lies as far below it.
var adaptiveP = step{
	name: "adaptive_p",
	on:   func(c *SamplerConfig) bool { return c.AdaptiveTarget >= 0 },
	run:  favourAim,
	learn: func(w *Workspace, row *Row, token int) float64 {
		c, probability := &row.Config, float64(w.unadapted[token/blockSize][token%blockSize])
		return float64(c.AdaptiveDecay*row.Drifts[0]) + float64((1-c.AdaptiveDecay)*(probability-c.AdaptiveTarget))
	},
}

func favourAim(w *Workspace, row *Row) {
	w.resolveTopP()
	v, factor := &w.view, float32(1/w.keptMass())
	aim := float32(min(max(row.Config.AdaptiveTarget-row.Drifts[0], 0), 1))
	w.unadapted = resize(w.unadapted, len(v.tops))
	for b, top := range v.tops {
		if top < w.kept.value {
			v.tops[b] = scalar.NegInf
			continue
		}
		kept, probs := w.keptBits(b, w.kept), &w.unadapted[b]
		logits, floor := w.keptLogits(b)
		kernel.Exp(probs, logits, floor, &w.tempering.curve, factor)
		values := v.own(b)
		writeNearness(values, probs, &kept, aim)
		v.settle(b)
	}
	v.weights = false
	v.findMax()
	w.kept = w.everything()
	w.start(1, 1)
}

func writeNearness(dst, probs *block, kept *bitmap, aim float32) {
	if *kept == allSet {
		for i, probability := range probs {
			dst[i] = nearness(probability, aim)
		}
		return
	}
	*dst = emptyBlock
	for i := range setBits(kept[:]) {
		dst[i] = nearness(probs[i], aim)
	}
}

// nearness is a logit that falls quadratically near the aim, and linearly far from it.
func nearness(probability, aim float32) float32 {
	const peak, sharpness, width = 5, 10, 0.3
	distance := float32(math.Float32frombits(math.Float32bits(probability-aim)&^(1<<31)) * (1 / width))
	return peak - sharpness*distance*distance/(1+distance)
}
