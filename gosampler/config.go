package gosampler

import (
	"fmt"
	"math"
	"slices"
)

// BOUNDED_PENALTY_WINDOW is the penalty window of a bounded-native model whose config sets none,
// so that its cost per step never grows.
//
//lint:ignore ST1003 the name is the same in Python
const BOUNDED_PENALTY_WINDOW = 128

// Optional is a number that may be absent, as its zero value is.
type Optional struct {
	Value uint64
	Set   bool
}

// Some returns an Optional that holds value.
func Some(value uint64) Optional { return Optional{value, true} }

// TokenBias is an amount added to one token's logit. -Inf bans the token.
type TokenBias struct {
	ID     int64
	Amount float64
}

// SamplerConfig says how logits become a token. Start from [DefaultConfig]: the zero value is not
// valid. Bias comes first, then the repetition, frequency and presence penalties, then DRY, then
// bans, then temperature and the filters in FilterOrder.
type SamplerConfig struct {
	// python/gosampler/_record.py packs these fields in this order, so a new one goes at the end.

	// Temperature divides the logits. 0 is greedy and takes the lowest id on a tie.
	Temperature float64
	// TopK keeps a token when fewer than TopK are strictly larger, so ties stay. 0 and -1 are off.
	TopK int
	// TopP keeps the smallest set of largest tokens whose mass reaches TopP, lower ids first.
	TopP float64
	// MinP keeps the tokens whose probability is at least MinP times the largest.
	MinP float64
	// MinTokensToKeep stops any filter from cutting below this many. It revives no banned token.
	MinTokensToKeep int
	// RepetitionPenalty divides a positive logit, and multiplies any other, once per id in the history.
	RepetitionPenalty float64
	// PresencePenalty is subtracted once per generated id.
	PresencePenalty float64
	// FrequencyPenalty is subtracted once per occurrence of a generated id.
	FrequencyPenalty float64
	// PenaltyWindow limits the penalties to the last so many ids. 0 is all of them.
	PenaltyWindow int
	// TopH keeps the largest of the first 100 tokens while their part of those tokens' entropy is at
	// most TopH. It comes before top-k. 0 is off.
	TopH float64
	// TypicalP keeps the tokens whose surprise is nearest to the entropy, up to this mass; ties stay.
	// It and the two cutoffs come after min-p, each over what is left, but in OrderLlamaCpp it follows top-k.
	TypicalP float64
	// EpsilonCutoff keeps the tokens of at least this probability.
	EpsilonCutoff float64
	// EtaCutoff keeps the tokens of probability at least min(eta, sqrt(eta) * exp(-entropy)).
	EtaCutoff float64
	// NoRepeatNgramSize bans each token that would repeat an n-gram of the whole history. 0 is off.
	NoRepeatNgramSize int
	// Seed makes draws reproducible. Without one, each draw takes fresh entropy.
	Seed        Optional
	FilterOrder FilterOrder
	// SuppressTokens are never drawn. Here and in LogitBias, ids past the vocabulary are ignored.
	SuppressTokens []int64
	// LogitBias is added to the logits. Amounts for one id add up.
	LogitBias []TokenBias

	// DrySequenceBreakers are runs of ids that no repeat reaches across. One of a single id is never
	// penalised by DRY.
	DrySequenceBreakers [][]int64
	// DryMultiplier times DryBase^(n - DryAllowedLength) is subtracted from a token that would extend
	// a repeat of n >= DryAllowedLength ids among the last DryPenaltyLastN, or among all for -1.
	DryMultiplier, DryBase            float64
	DryAllowedLength, DryPenaltyLastN int
	// TopNSigma keeps the logits within so many standard deviations of the largest. 0 or less is off.
	TopNSigma float64
	// With XTCProbability, the tokens of probability XTCThreshold or more are removed but for the last.
	XTCProbability, XTCThreshold float64
	// DynatempRange lets the temperature move so far either way, by the normalised entropy to the
	// power DynatempExponent.
	DynatempRange, DynatempExponent float64
	// Mirostat is 2 to steer the surprise to MirostatTau bits at the rate MirostatEta, or 0 for off.
	// It and adaptive-p need [Row.Drifts], which a [Sampler] keeps.
	Mirostat                 int
	MirostatTau, MirostatEta float64
	// AdaptiveTarget, unless it is negative, favours tokens near that probability. It steers by a
	// moving average that decays by AdaptiveDecay.
	AdaptiveTarget, AdaptiveDecay float64
}

// DefaultConfig returns the config that samples from the softmax of the logits as they are.
func DefaultConfig() SamplerConfig {
	return SamplerConfig{
		Temperature: 1, TopP: 1, TypicalP: 1, MinTokensToKeep: 1, RepetitionPenalty: 1,
		DryBase: 1.75, DryAllowedLength: 2, DryPenaltyLastN: -1, XTCThreshold: 0.1, DynatempExponent: 1,
		MirostatTau: 5, MirostatEta: 0.1, AdaptiveTarget: -1, AdaptiveDecay: 0.9,
	}
}

// Validate returns an error that names the first field out of range.
func (c *SamplerConfig) Validate() error {
	const finite = "finite as a float32"
	switch {
	case !within(c.Temperature, 0, math.MaxFloat64):
		return mustBe("temperature", "finite and at least 0", c.Temperature)
	case c.TopK < -1:
		return mustBe("top_k", "positive, or 0 or -1 for off", c.TopK)
	case !within(c.TopP, 0, 1):
		return mustBe("top_p", "between 0 and 1", c.TopP)
	case !within(c.MinP, 0, 1):
		return mustBe("min_p", "between 0 and 1", c.MinP)
	case !within(c.TopH, 0, 1):
		return mustBe("top_h", "between 0 and 1", c.TopH)
	case !within(c.TypicalP, 0, 1):
		return mustBe("typical_p", "between 0 and 1", c.TypicalP)
	case !within(c.EpsilonCutoff, 0, 1):
		return mustBe("epsilon_cutoff", "between 0 and 1", c.EpsilonCutoff)
	case !within(c.EtaCutoff, 0, 1):
		return mustBe("eta_cutoff", "between 0 and 1", c.EtaCutoff)
	case c.NoRepeatNgramSize < 0:
		return mustBe("no_repeat_ngram_size", "at least 0", c.NoRepeatNgramSize)
	case c.MinTokensToKeep < 1:
		return mustBe("min_tokens_to_keep", "at least 1", c.MinTokensToKeep)
	case !within(c.RepetitionPenalty, math.SmallestNonzeroFloat32, math.MaxFloat32):
		return mustBe("repetition_penalty", "above 0 and "+finite, c.RepetitionPenalty)
	case !(math.Abs(c.PresencePenalty) <= math.MaxFloat32):
		return mustBe("presence_penalty", finite, c.PresencePenalty)
	case !(math.Abs(c.FrequencyPenalty) <= math.MaxFloat32):
		return mustBe("frequency_penalty", finite, c.FrequencyPenalty)
	case c.PenaltyWindow < 0:
		return mustBe("penalty_window", "at least 0", c.PenaltyWindow)
	case !within(c.DryMultiplier, 0, math.MaxFloat32):
		return mustBe("dry_multiplier", "at least 0 and "+finite, c.DryMultiplier)
	case !within(c.DryBase, 1, math.MaxFloat32):
		return mustBe("dry_base", "at least 1 and "+finite, c.DryBase)
	case c.DryAllowedLength < 0:
		return mustBe("dry_allowed_length", "at least 0", c.DryAllowedLength)
	case c.DryPenaltyLastN < -1:
		return mustBe("dry_penalty_last_n", "positive, -1 for all or 0 for none", c.DryPenaltyLastN)
	case !(math.Abs(c.TopNSigma) <= math.MaxFloat32):
		return mustBe("top_n_sigma", finite, c.TopNSigma)
	case !within(c.XTCProbability, 0, 1):
		return mustBe("xtc_probability", "between 0 and 1", c.XTCProbability)
	case !within(c.XTCThreshold, 0, 1):
		return mustBe("xtc_threshold", "between 0 and 1", c.XTCThreshold)
	case !within(c.DynatempRange, 0, math.MaxFloat32):
		return mustBe("dynatemp_range", "at least 0 and "+finite, c.DynatempRange)
	case !within(c.DynatempExponent, 0, math.MaxFloat32):
		return mustBe("dynatemp_exponent", "at least 0 and "+finite, c.DynatempExponent)
	case c.Mirostat != 0 && c.Mirostat != 2:
		return mustBe("mirostat", "2 for version 2, or 0 for off", c.Mirostat)
	case !within(c.MirostatTau, 0, math.MaxFloat32):
		return mustBe("mirostat_tau", "at least 0 and "+finite, c.MirostatTau)
	case !within(c.MirostatEta, 0, math.MaxFloat32):
		return mustBe("mirostat_eta", "at least 0 and "+finite, c.MirostatEta)
	case !within(c.AdaptiveTarget, -math.MaxFloat32, 1):
		return mustBe("adaptive_target", "between 0 and 1, or negative for off", c.AdaptiveTarget)
	case !within(c.AdaptiveDecay, 0, 0.99):
		return mustBe("adaptive_decay", "between 0 and 0.99", c.AdaptiveDecay)
	case c.Mirostat != 0 && c.AdaptiveTarget >= 0:
		return mustBe("adaptive_target", "off with mirostat, since each makes the final choice", c.AdaptiveTarget)
	case c.FilterOrder < 0 || c.FilterOrder >= orderCount:
		return mustBe("filter_order", "one of the Order constants", int(c.FilterOrder))
	}
	for _, id := range c.SuppressTokens {
		if id < 0 {
			return mustBe("an id in suppress_tokens", "at least 0", id)
		}
	}
	for _, breaker := range c.DrySequenceBreakers {
		if len(breaker) == 0 || len(breaker) > maxBreakerLength || slices.Min(breaker) < 0 {
			return mustBe("each of dry_sequence_breakers", fmt.Sprint("1 to ", maxBreakerLength, " ids of at least 0"), breaker)
		}
	}
	for _, bias := range c.LogitBias {
		if bias.ID < 0 {
			return mustBe("an id in logit_bias", "at least 0", bias.ID)
		}
		if !(bias.Amount <= math.MaxFloat32) {
			return mustBe("an amount in logit_bias", "-inf or "+finite, bias.Amount)
		}
	}
	return nil
}

func within(x, lo, hi float64) bool { return lo <= x && x <= hi }

// PenaltyPast returns the end of past that the penalties see. Negative ids are padding and take up
// no room in the window. With no PenaltyWindow, a bounded-native model gets [BOUNDED_PENALTY_WINDOW].
func (c *SamplerConfig) PenaltyPast(past []int64, boundedNative bool) []int64 {
	window := c.PenaltyWindow
	if window == 0 && boundedNative {
		window = BOUNDED_PENALTY_WINDOW
	}
	return past[windowStart(past, window, math.MaxInt):]
}

// windowStart returns the position from which history holds its last window ids below vocab.
func windowStart(history []int64, window, vocab int) int {
	if window <= 0 || window >= len(history) {
		return 0
	}
	start := len(history)
	for start > 0 && window > 0 {
		if start--; uint64(history[start]) < uint64(vocab) {
			window--
		}
	}
	return start
}

// needsLogits reports whether the config cannot work on probabilities as they are.
func (c *SamplerConfig) needsLogits() bool {
	return len(c.LogitBias) > 0 || c.countsTokens() || c.TypicalP < 1 || c.TopNSigma > 0 || c.usesDry()
}

func (c *SamplerConfig) readsHistory() bool {
	return c.penalizes() || c.NoRepeatNgramSize > 0 || c.usesDry()
}

// learns reports whether a step depends on the draws before it.
func (c *SamplerConfig) learns() bool { return c.Mirostat != 0 || c.AdaptiveTarget >= 0 }

func (c *SamplerConfig) penalizes() bool { return c.RepetitionPenalty != 1 || c.countsTokens() }

func (c *SamplerConfig) countsTokens() bool {
	return c.PresencePenalty != 0 || c.FrequencyPenalty != 0
}
