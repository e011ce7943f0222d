package tests

import (
	"cmp"
	"math"
	"slices"
	"testing"

	gs "gosampler/gosampler"
	"gosampler/kernels"
)

var negInf, posInf = float32(math.Inf(-1)), float32(math.Inf(1))

func eachTier(t *testing.T, test func(*testing.T)) {
	defer kernels.Use(kernels.Active.Name)
	for _, tier := range kernels.Tiers {
		kernels.Use(tier.Name)
		t.Run(tier.Name, test)
	}
}

// penalized applies a row's edits to its values the slow way.
func penalized(values []float32, row *gs.Row) []float32 {
	c, out := &row.Config, slices.Clone(values)
	inVocab := func(id int64) bool { return id >= 0 && id < int64(len(out)) }
	for _, bias := range c.LogitBias {
		if inVocab(bias.ID) {
			out[bias.ID] += float32(bias.Amount)
		}
	}
	counts, seen := map[int64]float32{}, 0
	for position, id := range slices.Backward(row.History) {
		if inVocab(id) && (c.PenaltyWindow == 0 || seen < c.PenaltyWindow) {
			seen++
			if counts[id] += 0; position >= row.PromptLength {
				counts[id]++
			}
		}
	}
	for id, count := range counts {
		if out[id] > 0 {
			out[id] /= float32(c.RepetitionPenalty)
		} else {
			out[id] *= float32(c.RepetitionPenalty)
		}
		if count > 0 {
			out[id] = out[id] - float32(float32(c.FrequencyPenalty)*count) - float32(c.PresencePenalty)
		}
	}
	for id := range out {
		if slices.Contains(c.SuppressTokens, int64(id)) || row.Allowed != nil && !row.Allowed[id] {
			out[id] = negInf
		}
	}
	return out
}

// reference returns the float64 distribution by sorting, with the thresholds of top-p and min-p
// loosened by slack. It returns nil if no token is left.
func reference(logits []float64, c *gs.SamplerConfig, slack float64) []float64 {
	var order []int
	for id, x := range logits {
		if !math.IsInf(x, -1) {
			order = append(order, id)
		}
	}
	if len(order) == 0 {
		return nil
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(logits[b], logits[a]) })
	probs := make([]float64, len(logits))
	if c.Temperature == 0 {
		probs[order[0]] = 1
		return probs
	}
	temperature := c.Temperature
	if c.FilterOrder == gs.OrderLlamaCpp {
		temperature = 1
	}
	weight := func(rank int) float64 { return math.Exp((logits[order[rank]] - logits[order[0]]) / temperature) }
	mass := func(count int) (sum float64) {
		for rank := range count {
			sum += weight(rank)
		}
		return sum
	}
	kept := len(order)
	if k := max(c.TopK, c.MinTokensToKeep); c.TopK > 0 && k < kept {
		for kept = k; kept < len(order) && logits[order[kept]] == logits[order[k-1]]; {
			kept++
		}
	}
	for c.FilterOrder == gs.OrderVLLM && kept > c.MinTokensToKeep && weight(kept-1) < c.MinP*(1-slack) {
		kept--
	}
	total := mass(kept)
	if c.FilterOrder == gs.OrderJoint {
		total = mass(len(order))
	}
	above := 0.0
	for rank := range kept {
		if rank >= c.MinTokensToKeep && (c.TopP < 1 && above >= (c.TopP+slack)*total || weight(rank) < c.MinP*(1-slack)) {
			kept = rank
			break
		}
		above += weight(rank)
	}
	temperature = c.Temperature
	total = mass(kept)
	for rank := range kept {
		probs[order[rank]] = max(weight(rank)/total, math.SmallestNonzeroFloat64)
	}
	return probs
}

func widen(values []float32, convert func(float64) float64) []float64 {
	wide := make([]float64, len(values))
	for i, x := range values {
		wide[i] = convert(float64(x))
	}
	return wide
}

func identity(x float64) float64 { return x }
