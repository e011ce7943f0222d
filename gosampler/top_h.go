package gosampler

// topHTokens is how many tokens transformers' top-H looks at.
const topHTokens = 100

// topH judges the whole distribution, whatever steps came before it.
var topH = step{name: "top_h", on: func(c *SamplerConfig) bool { return c.TopH > 0 }, run: keepEntropyShare}

func keepEntropyShare(w *Workspace, row *Row) {
	tokens := w.topTokens(topHTokens)
	var scores, weights, entropies [topHTokens]float64
	mass := 0.0
	for i, token := range tokens {
		scores[i] = w.scoreOf(rankedValue(token))
		weights[i] = exp(scores[i])
		mass += weights[i]
	}
	logMass, entropy := ln(mass), 0.0
	for i := range tokens {
		entropy += float64(weights[i] * (logMass - scores[i]))
		entropies[i] = entropy
	}
	last := 0
	for last+1 < len(tokens) && entropies[last+1] <= row.Config.TopH*entropy*(1+1e-9) {
		last++
	}
	w.tighten(cut{rankedValue(tokens[last]), rankedID(tokens[last])})
}
