package gosampler

var temperature = step{
	name: "temperature",
	on:   func(c *SamplerConfig) bool { return c.Temperature != 1 || c.DynatempRange > 0 },
	run: func(w *Workspace, row *Row) {
		if c := &row.Config; c.DynatempRange > 0 {
			w.temper(w.dynamicTemperature(c))
		} else {
			w.temper(c.Temperature)
		}
	},
}

// greedySteps replaces every order at temperature 0.
var greedySteps = []*step{{
	name: temperature.name,
	on:   temperature.on,
	run:  func(w *Workspace, _ *Row) { w.kept = w.minimum },
}}

// dynamicTemperature rises through the range with the entropy of the kept tokens, as a share of the
// most that the candidates could have.
func (w *Workspace) dynamicTemperature(c *SamplerConfig) float64 {
	w.resolveTopP()
	candidates := w.candidateCount(c)
	if candidates == 1 {
		return c.Temperature
	}
	mass, mean := w.keptMassAndMean()
	lowest, highest := max(c.Temperature-c.DynatempRange, 0), c.Temperature+c.DynatempRange
	share := min((ln(mass)-mean)/ln(float64(candidates)), 1)
	switch {
	case c.DynatempExponent == 0:
		return highest
	case share <= 0:
		return lowest
	}
	return lowest + float64((highest-lowest)*exp(float64(c.DynatempExponent*ln(share))))
}

// candidateCount is the length of llama.cpp's list of candidates. Tokens that are banned, or cut by
// top-n-sigma, stay on that list until a filter that goes by probability has run.
func (w *Workspace) candidateCount(c *SamplerConfig) int {
	vocab := w.view.source.Len()
	switch {
	case c.FilterOrder != OrderLlamaCpp:
		return vocab
	case topP.on(c) || minP.on(c) || typical.on(c) || topH.on(c) || epsilon.on(c) || eta.on(c):
		return w.keptCount()
	case topK.on(c) && c.TopK < vocab:
		return max(c.TopK-w.excluded, w.keptCount())
	}
	return vocab - w.excluded
}
