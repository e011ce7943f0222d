package tests

import (
	"errors"
	"flag"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	gs "gosampler/gosampler"
	"gosampler/kernels"
)

func init() {
	flag.Set("rapid.seed", "1")
	flag.Set("rapid.checks", "1500")
	flag.Set("rapid.nofailfile", "true")
}

func oneOf[T any](t *rapid.T, name string, values ...T) T {
	return values[rapid.Uint64().Draw(t, name)*0x9e3779b97f4a7c15>>32%uint64(len(values))]
}

func drawValues(t *rapid.T, random *rand.Rand) []float32 {
	values := make([]float32, oneOf(t, "vocab", 1, 2, 7, 255, 256, 257, 700, 1024, 5000, 9001))
	kind, spread := oneOf(t, "kind", 0, 1, 2, 3, 4, 5), oneOf(t, "spread", 0.01, 1, 3, 10)
	for i := range values {
		x := random.NormFloat64() * spread
		values[i] = float32([...]float64{
			x,
			math.Round(x),
			x - 100 - 2*math.Log(float64(i+1)),
			float64(i) / float64(len(values)) * spread,
			[]float64{x, math.Inf(-1)}[min(random.IntN(40), 1)],
			math.Copysign(0, x),
		}[kind])
	}
	return values
}

func drawRow(t *rapid.T) ([]float32, *gs.Row) {
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "values"), 0))
	values := drawValues(t, random)
	row := &gs.Row{Logits: gs.Float32(values), Config: gs.DefaultConfig(), Offset: gs.Some(random.Uint64())}
	c := &row.Config
	c.Seed = gs.Some(random.Uint64())
	c.Temperature = oneOf(t, "temperature", 1, 0.7, 0.7, 2, 0.01, 0, 1e-40, 1e30)
	c.TopK = oneOf(t, "k", 0, 0, 0, 1, 3, 50, 600)
	c.TopP = oneOf(t, "p", 1, 1, 0, 0.1, 0.5, 0.9, 0.999)
	c.MinP = oneOf(t, "minP", 0, 0, 0, 1e-4, 0.1, 1)
	c.MinTokensToKeep = oneOf(t, "keep", 1, 1, 1, 4, 300)
	c.FilterOrder = oneOf(t, "order", gs.OrderHF, gs.OrderJoint, gs.OrderVLLM, gs.OrderLlamaCpp)
	best := int64(slices.Index(values, slices.Max(values)))
	someID := func() int64 { return random.Int64N(int64(len(values) + 3)) }
	if oneOf(t, "penalize", false, true) {
		c.RepetitionPenalty = oneOf(t, "repetition", 1, 1.3, 0.5)
		c.PresencePenalty, c.FrequencyPenalty = oneOf(t, "presence", 0, 5., -2), oneOf(t, "frequency", 0, 0.4, -0.1)
		c.PenaltyWindow, row.PromptLength = oneOf(t, "window", 0, 0, 9), oneOf(t, "prompt", 0, 5, 1000)
		for range oneOf(t, "history", 3, 40, 3000) {
			row.History = append(row.History, someID()-1)
		}
		row.History = append(row.History, best)
	}
	if oneOf(t, "bias", false, false, true) {
		c.LogitBias = []gs.TokenBias{{ID: someID(), Amount: oneOf(t, "amount", 12, -3, math.Inf(-1))}}
		c.SuppressTokens = []int64{someID(), best}
	}
	if share := oneOf(t, "mask", 1, 1, 1, 0.5, 0.01); share < 1 {
		for range values {
			row.Allowed = append(row.Allowed, random.Float64() < share)
		}
	}
	return values, row
}

// checkRow compares the kept set, the probabilities and the draws with the float64 reference.
func checkRow(t *rapid.T, w *gs.Workspace, row *gs.Row, logits []float64, slack float64) {
	filtered, probs := make([]float32, len(logits)), make([]float32, len(logits))
	surely, maybe := reference(logits, &row.Config, -slack), reference(logits, &row.Config, slack)
	if surely == nil {
		if token, err := w.Sample(row); token != -1 || !errors.Is(err, gs.ErrNoToken) {
			t.Fatalf("an empty row gave %d, %v", token, err)
		}
		return
	}
	if err := errors.Join(w.FilterLogits(filtered, row), w.Probs(probs, row)); err != nil {
		t.Fatal(err)
	}
	allowed := make([]bool, len(logits))
	for id := range logits {
		allowed[id] = filtered[id] > negInf
		// At a tiny temperature, a kept token of no weight overflows to -Inf.
		if allowed[id] && maybe[id] == 0 || !allowed[id] && surely[id] > 0 && (row.Config.Temperature > 1e-9 || surely[id] > 1e-300) {
			t.Fatalf("token %d: kept %v, reference %v to %v", id, allowed[id], surely[id], maybe[id])
		}
		if p := float64(probs[id]); p < maybe[id]*(1-1e-4)-1e-30 && surely[id] > 0 || p > max(surely[id], maybe[id])*(1+1e-4)+1e-30 && surely[id] > 0 {
			t.Fatalf("token %d: probability %v, reference %v to %v", id, p, maybe[id], surely[id])
		}
	}
	// Filtering on the way must give the token of a plain race among the kept tokens.
	plain := *row
	plain.Allowed = allowed
	plain.Config.TopK, plain.Config.TopP, plain.Config.MinP = 0, 1, 0
	for stream := range uint64(8) {
		row.Stream, plain.Stream = stream, stream
		got, err := w.Sample(row)
		want, _ := w.Sample(&plain)
		if err != nil || got != want || !allowed[got] {
			t.Fatalf("drew %d (%v), want %d", got, err, want)
		}
	}
}

func TestLogitsMatchReference(t *testing.T) {
	var w gs.Workspace
	rapid.Check(t, func(t *rapid.T) {
		values, row := drawRow(t)
		want, got := penalized(values, row), make([]float32, len(values))
		if err := w.ApplyPenalties(got, row); err != nil || !slices.Equal(got, want) {
			t.Fatalf("ApplyPenalties differs (%v)", err)
		}
		checkRow(t, &w, row, widen(want, identity), 1e-5)
	})
}

func TestProbabilitiesMatchReference(t *testing.T) {
	var w gs.Workspace
	rapid.Check(t, func(t *rapid.T) {
		values, row := drawRow(t)
		row.History, row.Config = nil, withoutShifts(row.Config)
		top, scale := max(slices.Max(values), -1e30), oneOf(t, "scale", 1, 1e-36, 1e30)
		banned := penalized(values, row)
		for i, x := range values {
			values[i] = float32(math.Exp(float64(x-top)) * scale)
			if banned[i] = values[i] * float32(min(1, math.Exp(float64(banned[i]-x)))); x == negInf {
				banned[i] = 0
			}
		}
		row.Logits = row.Logits.AsProbs()
		checkRow(t, &w, row, widen(banned, math.Log), 1e-5)
	})
}

func withoutShifts(c gs.SamplerConfig) gs.SamplerConfig {
	c.RepetitionPenalty, c.PresencePenalty, c.FrequencyPenalty, c.LogitBias = 1, 0, 0, nil
	return c
}

func addOtherRules(t *rapid.T, c *gs.SamplerConfig) {
	c.TopH, c.TypicalP = oneOf(t, "topH", 0, 0, 0.4, 1), oneOf(t, "typical", 1, 1, 0, 0.3, 0.95)
	c.EpsilonCutoff, c.EtaCutoff = oneOf(t, "epsilon", 0, 0, 3e-4, 1), oneOf(t, "eta", 0, 0, 1e-3)
	c.NoRepeatNgramSize = oneOf(t, "ngram", 0, 1, 2)
	c.TopNSigma, c.DynatempRange = oneOf(t, "sigma", 0, 0, 0, 1., 4), oneOf(t, "dynatemp", 0, 0, 0, 0.5)
	c.XTCProbability, c.XTCThreshold = oneOf(t, "xtc", 0, 0, 0.5, 1), oneOf(t, "threshold", 0, 1e-3, 0.1)
	c.DryMultiplier, c.DryAllowedLength = oneOf(t, "dry", 0, 0, 2.), oneOf(t, "allowed", 0, 1, 2)
}

func TestDetailsAgreeWithTheOtherCalls(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		values, row := drawRow(t)
		addOtherRules(t, &row.Config)
		want, batch := outcomeOf(row), gs.Rows{*row}
		d := gs.Details{Tokens: make([]int64, 1), Logprobs: make([]float32, 1), Kept: make([]uint32, (len(values)+31)/32)}
		if err := gs.SampleDetailed(d, batch); d.Tokens[0] != int64(want.token) || (err != nil) != (want.token < 0) {
			t.Fatalf("drew %d (%v), want %d", d.Tokens[0], err, want.token)
		} else if err != nil {
			return
		}
		scored := make([]float32, 1)
		gs.Logprobs(scored, d.Tokens, batch)
		if scored[0] != d.Logprobs[0] || !(math.Abs(float64(scored[0])-math.Log(float64(want.probs[want.token]))) < 1e-5) {
			t.Fatalf("log-probabilities %v and %v for %v", scored, d.Logprobs, want.probs[want.token])
		}
		for id, p := range want.probs {
			if kept := d.Kept[id/32]>>(id%32)&1 == 1; !kept && p > 0 || row.Config.Temperature > 1e-9 && kept != (want.filtered[id] > negInf) {
				t.Fatalf("token %d: kept %v, probability %v", id, kept, p)
			}
		}
	})
}

// A Sampler's index must give what reading the whole history gives, through any series of edits.
func TestSamplerEqualsItsRows(t *testing.T) {
	var w gs.Workspace
	rapid.Check(t, func(t *rapid.T) {
		random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
		values, config := make([]float32, oneOf(t, "vocab", 5, 300)), gs.DefaultConfig()
		config.RepetitionPenalty, config.FrequencyPenalty = oneOf(t, "repetition", 1, 1.5), oneOf(t, "frequency", 0, 0.25)
		config.NoRepeatNgramSize, config.PenaltyWindow = oneOf(t, "ngram", 0, 1, 2, 3, 5), oneOf(t, "window", 0, 0, 4)
		ids := func() (ids []int64) {
			for range random.IntN(12) {
				ids = append(ids, []int64{-1, 0, 1, 2, 2, 299}[random.IntN(6)])
			}
			return ids
		}
		sampler, _ := gs.NewSampler(config, ids(), 0)
		for range 25 {
			for i := range values {
				values[i] = float32(random.NormFloat64())
			}
			sampler.Sample(&w, gs.Float32(values))
			for range random.IntN(3) {
				sampler.Rollback(random.IntN(8))
				sampler.Append(ids()...)
			}
			indexed := sampler.Row(gs.Float32(values))
			plain := indexed
			plain.Index = gs.HistoryIndex{}
			got, want := make([]float32, len(values)), make([]float32, len(values))
			if err := errors.Join(w.ApplyPenalties(got, &indexed), w.ApplyPenalties(want, &plain)); err != nil || !slices.Equal(got, want) {
				t.Fatalf("after %v: got %v (%v), want %v", plain.History, got, err, want)
			}
		}
	})
}

type outcome struct {
	token           int
	filtered, probs []float32
}

func outcomeOf(row *gs.Row) outcome {
	var w gs.Workspace
	o := outcome{filtered: make([]float32, row.Logits.Len()), probs: make([]float32, row.Logits.Len())}
	o.token, _ = w.Sample(row)
	w.FilterLogits(o.filtered, row)
	w.Probs(o.probs, row)
	return o
}

func (o outcome) equals(other outcome) bool {
	return o.token == other.token && slices.Equal(o.filtered, other.filtered) && slices.Equal(o.probs, other.probs)
}

func TestTiersAndFormatsAgree(t *testing.T) {
	defer kernels.Use(kernels.Active.Name)
	rapid.Check(t, func(t *rapid.T) {
		values, row := drawRow(t)
		addOtherRules(t, &row.Config)
		halves := make([]uint16, len(values))
		for i, x := range values {
			halves[i] = uint16(math.Float32bits(x) >> 16)
			values[i] = math.Float32frombits(uint32(halves[i]) << 16)
		}
		narrow := *row
		narrow.Logits = gs.BFloat16(halves)
		kernels.Use("scalar")
		want := outcomeOf(row)
		for _, tier := range kernels.Tiers {
			kernels.Use(tier.Name)
			if !outcomeOf(row).equals(want) || !outcomeOf(&narrow).equals(want) {
				t.Fatalf("%s differs from the twins", tier.Name)
			}
		}
	})
}
