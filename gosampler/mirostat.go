package gosampler

import "math"

// mirostat is version 2 (Basu et al., arXiv 2007.14966). It keeps the tokens whose surprise is at
// most mu bits. The drift is how far mu has moved from twice the target.
var mirostat = step{
	name: "mirostat",
	on:   func(c *SamplerConfig) bool { return c.Mirostat != 0 },
	run: func(w *Workspace, row *Row) {
		w.resolveTopP()
		mu := float64(2*row.Config.MirostatTau) + row.Drifts[0]
		if score := ln(w.keptMass()) - float64(mu*math.Ln2); score > 1e-6 {
			w.tighten(w.minimum)
		} else {
			w.tighten(w.cutAtScore(score))
		}
	},
	learn: func(w *Workspace, row *Row, token int) float64 {
		surprise := -w.logprob(int64(token), ln(w.keptMass())) / math.Ln2
		return row.Drifts[0] - float64(row.Config.MirostatEta*(surprise-row.Config.MirostatTau))
	},
}
