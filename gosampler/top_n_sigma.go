package gosampler

import "math"

// topNSigma judges the whole row, whatever steps came before it. Temperature does not change it.
var topNSigma = step{
	name: "top_n_sigma",
	on:   func(c *SamplerConfig) bool { return c.TopNSigma > 0 },
	run: func(w *Workspace, row *Row) {
		reach := float64(row.Config.TopNSigma * w.deviation() * (1 + 5e-7))
		w.tighten(cut{max(ceil32(float64(w.view.max)-reach), w.view.least()), allTies})
	},
}

// deviation returns the standard deviation of the finite logits.
func (w *Workspace) deviation() float64 {
	var count, sum, squares float64
	top := float64(w.view.max)
	for b := range w.view.blocksAtLeast(w.view.least()) {
		values := list(w.view.block(b)[:])
		if *w.view.atLeast((*block)(values), w.view.least()) != allSet {
			values = values.between(w.spare[0], w.view.least(), posInf)
		}
		blockSum, blockSquares := moments(values, top)
		count, sum, squares = count+float64(len(values)), sum+blockSum, squares+blockSquares
	}
	mean := sum / count
	return math.Sqrt(max(squares/count-float64(mean*mean), 0))
}

// moments sums the distances of the values from origin, and their squares.
func moments(values []float32, origin float64) (sum, squares float64) {
	for ; len(values) >= 4; values = values[4:] {
		a, b := float64(values[0])-origin, float64(values[1])-origin
		c, d := float64(values[2])-origin, float64(values[3])-origin
		sum += (a + b) + (c + d)
		squares += (float64(a*a) + float64(b*b)) + (float64(c*c) + float64(d*d))
	}
	for _, value := range values {
		distance := float64(value) - origin
		sum, squares = sum+distance, squares+float64(distance*distance)
	}
	return sum, squares
}
