package gosampler

var epsilon = step{
	name: "epsilon_cutoff",
	on:   func(c *SamplerConfig) bool { return c.EpsilonCutoff > 0 },
	run: func(w *Workspace, row *Row) {
		w.resolveTopP()
		w.cutoff(ln(row.Config.EpsilonCutoff) + ln(w.keptMass()))
	},
}

var eta = step{
	name: "eta_cutoff",
	on:   func(c *SamplerConfig) bool { return c.EtaCutoff > 0 },
	run: func(w *Workspace, row *Row) {
		w.resolveTopP()
		mass, mean := w.keptMassAndMean()
		logEta := ln(row.Config.EtaCutoff)
		w.cutoff(min(logEta+ln(mass), float64(logEta/2)+mean))
	},
}

// cutoff removes the tokens below a score, but none that ties with one of the minimum.
func (w *Workspace) cutoff(score float64) {
	w.tighten(cut{min(w.cutAtScore(score).value, w.minimum.value), allTies})
}
