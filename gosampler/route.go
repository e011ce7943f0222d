package gosampler

import (
	"fmt"
	"math"

	"gosampler/kernels/scalar"
)

// Scoring turns a router's logits into the scores of its experts.
type Scoring int

// The scorings.
const (
	Softmax Scoring = iota
	Sigmoid
)

// A Router says how a mixture of experts chooses and weighs. Start from [DefaultRouter].
type Router struct {
	Scoring Scoring
	// Bias, if it is set, is added to the scores for the choice, and never to the weights.
	Bias []float32
	// The experts form NumGroups equal groups, each ranked by the sum of its best two, and only
	// those of the best TopKGroups groups are chosen from.
	NumGroups, TopKGroups int
	// Renormalize makes each row's weights sum to 1, before Scale multiplies them.
	Renormalize bool
	Scale       float64
}

// DefaultRouter returns the router that takes the softmax over the chosen experts.
func DefaultRouter() Router { return Router{NumGroups: 1, TopKGroups: 1, Renormalize: true, Scale: 1} }

func (r *Router) validate(experts, k int) error {
	switch {
	case r.Scoring != Softmax && r.Scoring != Sigmoid:
		return mustBe("scoring", "Softmax or Sigmoid", int(r.Scoring))
	case r.Bias != nil && len(r.Bias) != experts:
		return mustBe("the length of bias", fmt.Sprint(experts), len(r.Bias))
	case r.NumGroups < 1 || experts%r.NumGroups != 0:
		return mustBe("num_groups", fmt.Sprint("a positive divisor of ", experts), r.NumGroups)
	case r.TopKGroups < 1 || r.TopKGroups > r.NumGroups:
		return mustBe("topk_groups", fmt.Sprint("between 1 and num_groups, ", r.NumGroups), r.TopKGroups)
	case k > experts/r.NumGroups*r.TopKGroups:
		return mustBe("k", fmt.Sprint("at most the experts in topk_groups groups, ", experts/r.NumGroups*r.TopKGroups), k)
	case !(math.Abs(r.Scale) <= math.MaxFloat32):
		return mustBe("scale", "finite as a float32", r.Scale)
	}
	return nil
}

func (r *Router) steers() bool { return r.Bias != nil || r.TopKGroups < r.NumGroups }

// scoresAll reports whether the experts that are not chosen need a score too.
func (r *Router) scoresAll() bool { return r.steers() || r.Scoring == Softmax && !r.Renormalize }

// TopKSoftmax is [Workspace.TopK] with the softmax over the chosen scores in place of them.
func (w *Workspace) TopKSoftmax(weights []float32, indices []int64, scores Matrix, k int) error {
	return w.Route(weights, indices, scores, k, DefaultRouter())
}

// Route writes each row's min(k, Width) experts, best first, and their weights, which may be nil.
// The experts are distinct whatever the scores. NaN has no weight.
func (w *Workspace) Route(weights []float32, indices []int64, scores Matrix, k int, router Router) error {
	return w.chooseAll(choice{scores, k, indices, weights, true, router})
}

// RouteBatch is [Workspace.Route] on several threads, where that pays.
func RouteBatch(weights []float32, indices []int64, scores Matrix, k int, router Router) error {
	return choice{scores, k, indices, weights, true, router}.run()
}

func (w *Workspace) route(weights []float32, ids []int64, raw []float32, width, k int, r *Router) {
	c := w.chooser
	// Both scorings keep the order, so the raw scores choose unless something is added to them.
	if r.steers() {
		w.topK(ids, w.steer(raw, width, r), width, k)
	} else {
		w.topK(ids, raw, width, k)
	}
	if weights == nil {
		return
	}
	c.chosen = withRoom(c.chosen, len(ids))
	result := c.chosen
	switch {
	case r.Scoring == Sigmoid:
		pick(c.chosen, raw, ids, width, k)
		w.lowerNaNs(c.chosen)
		if sigmoid(c.chosen); r.Renormalize {
			result = c.normalize(c.chosen, k, 1e-20) // as DeepSeek-V3 guards its sum
		}
	case r.Renormalize:
		pick(c.chosen, raw, ids, width, k)
		result = c.softmax(c.chosen, k, !r.steers())
	default:
		pick(c.chosen, c.softmax(raw, width, false), ids, width, k)
	}
	if r.Scale == 1 {
		copy(weights, result)
		return
	}
	scale := float32(r.Scale)
	for i, weight := range result {
		weights[i] = weight * scale
	}
}

// steer returns what the experts are chosen by.
func (w *Workspace) steer(raw []float32, width int, r *Router) []float32 {
	c := w.chooser
	if r.Scoring == Sigmoid {
		c.scored = append(withRoom(c.scored, len(raw))[:0], raw...)
		sigmoid(c.scored)
	} else {
		scored := c.softmax(raw, width, false)
		for i, x := range raw {
			if x != x {
				scored[i] = nan
			}
		}
	}
	for b := 0; r.Bias != nil && b*blockSize < len(raw); b++ {
		kernel.Add(&blocksOf(c.scored)[b], &blocksOf(c.biases)[b])
	}
	if r.TopKGroups < r.NumGroups {
		return w.dropGroups(c.scored, r.NumGroups, r.TopKGroups, width/r.NumGroups)
	}
	return c.scored
}

// sigmoid works in place, on values made by withRoom.
func sigmoid(values []float32) {
	blocks := blocksOf(values)
	for b := range blocks {
		kernel.Sigmoid(&blocks[b])
	}
}

var plainCurve = newTempering(0, 1).curve

// softmax needs room after the rows, and returns c.scored.
func (c *chooser) softmax(rows []float32, width int, sorted bool) []float32 {
	lines, terms := resize(c.lines, len(rows)/width), withRoom(c.terms, len(rows))
	c.lines, c.terms = lines, terms
	if sorted || width == 1 {
		for r := range lines {
			lines[r] = scalar.Line{Gain: 1, Shift: -rows[r*width]}
		}
	} else {
		for r, keys := range c.bestTwoOf(rows, width) {
			lines[r] = scalar.Line{Gain: 1, Shift: -scalar.KeyValue(keys[0])}
		}
	}
	kernel.MapRows(terms, rows, width, lines)
	for r := range lines {
		if top := -lines[r].Shift; top-top != 0 {
			for i := r * width; i < (r+1)*width; i++ {
				if terms[i] = nan; rows[i] == top { // infinities share the mass
					terms[i] = 0
				}
			}
		}
	}
	blocks := blocksOf(terms)
	clear(terms[len(terms) : len(blocks)*blockSize])
	for b := range blocks {
		kernel.Exp(&blocks[b], &blocks[b], -math.MaxFloat32, &plainCurve, 1)
	}
	return c.normalize(terms, width, 0)
}

// normalize needs room after the rows, and returns c.scored.
func (c *chooser) normalize(rows []float32, width int, guard float64) []float32 {
	c.lines, c.scored = resize(c.lines, len(rows)/width), withRoom(c.scored, len(rows))
	invertSums(c.lines, rows, width, guard)
	kernel.MapRows(c.scored, rows, width, c.lines)
	return c.scored
}

// invertSums takes rows from both ends at once, since each addition waits for the one before.
func invertSums(lines []scalar.Line, rows []float32, width int, guard float64) {
	for r, s := 0, len(lines)-1; r <= s; r, s = r+1, s-1 {
		first, last, sum, lastSum := rows[r*width:][:width], rows[s*width:][:width], guard, guard
		for i, x := range first {
			sum, lastSum = sum+float64(x), lastSum+float64(last[i])
		}
		lines[r], lines[s] = inverseOf(sum), inverseOf(lastSum)
	}
}

// inverseOf leaves a row of no weight, which is all NaN, at 0.
func inverseOf(sum float64) scalar.Line {
	if sum == 0 {
		return scalar.Line{}
	}
	return scalar.Line{Gain: float32(1 / sum)}
}

// bestTwoOf needs room after the rows. The keys hold until its next call.
func (c *chooser) bestTwoOf(rows []float32, width int) [][2]int32 {
	c.bestTwo = resize(c.bestTwo, len(rows)/width)
	kernel.BestTwo(c.bestTwo, rows[:len(rows)+scalar.ListAlign], width, &c.scratch)
	return c.bestTwo
}

// lowerNaNs turns NaN into -Inf, in values made by withRoom.
func (w *Workspace) lowerNaNs(values []float32) {
	blocks := blocksOf(values)
	for b := range blocks {
		w.view.lowerNaNs(&blocks[b])
	}
}

// dropGroups returns the rows with NaN, which ranks last, over all but each row's best groups.
func (w *Workspace) dropGroups(rows []float32, groups, keep, size int) []float32 {
	c, total := w.chooser, len(rows)/size
	w.lowerNaNs(rows)
	c.groupScores = withRoom(c.groupScores, total)
	if size == 1 {
		copy(c.groupScores, rows)
	} else {
		for g, keys := range c.bestTwoOf(rows, size) {
			c.groupScores[g] = scalar.KeyValue(keys[0]) + scalar.KeyValue(keys[1])
		}
	}
	c.keptGroups = resize(c.keptGroups, total/groups*keep)
	w.topK(c.keptGroups, c.groupScores, groups, keep)
	// A line for each group needs no branch on the choice, which could not be predicted.
	lines := resize(c.lines, total)
	for g := range lines {
		lines[g] = scalar.Line{Gain: nan}
	}
	for start, kept := 0, c.keptGroups; len(kept) > 0; start, kept = start+groups, kept[keep:] {
		for _, g := range kept[:keep] {
			lines[start+int(g)].Gain = 1
		}
	}
	c.lines, c.terms = lines, withRoom(c.terms, len(rows))
	kernel.MapRows(c.terms, rows, size, lines)
	return c.terms
}
