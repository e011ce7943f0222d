package gosampler

var topK = step{
	name: "top_k",
	on:   func(c *SamplerConfig) bool { return c.TopK > 0 },
	run: func(w *Workspace, row *Row) {
		if c := &row.Config; c.TopK < w.view.source.Len() {
			w.tighten(cut{w.rank(max(c.TopK, c.MinTokensToKeep)).value, allTies})
		}
	},
}

var topP = step{name: "top_p", on: func(c *SamplerConfig) bool { return c.TopP < 1 }, run: keepNucleus}

var minP = step{
	name: "min_p",
	on:   func(c *SamplerConfig) bool { return c.MinP > 0 },
	run:  func(w *Workspace, row *Row) { w.tighten(w.cutAtScore(ln(row.Config.MinP))) },
}

// withSlack lets a mass that is p on paper, such as 0.6 + 0.3 = 0.9, reach p after rounding.
func withSlack(p float64) float64 { return p - float64(4e-6*p*(1-p)) }

func keepNucleus(w *Workspace, row *Row) {
	w.nucleus, w.pendingTopP = newNucleus(withSlack(row.Config.TopP), w.kept, w.tempering), true
	if w.fewGathered(w.kept) {
		// Finding which ties stay takes a pass over the row, and seldom matters to a draw.
		at := w.nucleusBoundary()
		w.tighten(cut{at.value, allTies})
		w.nucleus.insideAbove, w.pendingTopP = at.value, at.needed < at.ties
	}
}
