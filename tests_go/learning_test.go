package tests

import (
	"math"
	"slices"
	"testing"

	gs "gosampler/gosampler"
)

// mirostatByHand is one step of Mirostat v2 in float64: the distribution, given mu.
func mirostatByHand(logits []float32, mu float64) []float64 {
	config := gs.DefaultConfig()
	probs := reference(widen(logits, identity), &config, 0)
	least, mass := min(math.Exp2(-mu), slices.Max(probs)), 0.0
	for id, p := range probs {
		if p < least {
			probs[id] = 0
		}
		mass += probs[id]
	}
	for id := range probs {
		probs[id] /= mass
	}
	return probs
}

func TestMirostatMatchesReference(t *testing.T) {
	values, rows := normalRows(t, 100, 700)
	config := gs.DefaultConfig()
	config.Mirostat, config.MirostatTau, config.MirostatEta, config.Seed = 2, 2, 0.5, gs.Some(1)
	sampler, _ := gs.NewSampler(config, nil, 0)
	var w gs.Workspace
	mu, probs := 2*config.MirostatTau, make([]float32, 700)
	for step := range rows {
		want, row := mirostatByHand(values[step*700:][:700], mu), sampler.Row(rows[step].Logits)
		w.Probs(probs, &row)
		for id, p := range probs {
			if math.Abs(float64(p)-want[id]) > 1e-5 {
				t.Fatalf("step %d, token %d: got %v, want %v", step, id, p, want[id])
			}
		}
		token, _ := sampler.Sample(&w, row.Logits)
		mu += config.MirostatEta * (config.MirostatTau + math.Log2(want[token]))
	}
}

func TestLearnedStateFollowsTheText(t *testing.T) {
	_, rows := normalRows(t, 60, 300)
	mirostat, adaptive := gs.DefaultConfig(), gs.DefaultConfig()
	mirostat.Mirostat, mirostat.MirostatTau, mirostat.MirostatEta = 2, 2, 1
	adaptive.AdaptiveTarget, adaptive.AdaptiveDecay, adaptive.MinP = 0.2, 0.3, 0.01
	var w gs.Workspace
	for _, config := range []gs.SamplerConfig{mirostat, adaptive} {
		config.Seed = gs.Some(2)
		if _, err := w.Sample(&gs.Row{Logits: rows[0].Logits, Config: config, Offset: gs.Some(0)}); err == nil {
			t.Error("a row without state was drawn")
		}
		sampler, _ := gs.NewSampler(config, []int64{1}, 0)
		next := func() gs.Logits { return rows[len(sampler.Generated())].Logits }
		for range 55 {
			sampler.Sample(&w, next())
		}
		want := slices.Clone(sampler.Generated())
		sampler.Reset(nil)
		for round := 0; len(sampler.Generated()) < 48; round++ {
			token := make([]int64, 1)
			gs.SampleBatch(token, gs.Rows{sampler.Row(next())})
			sampler.Append(token...)
			sampler.Sample(&w, gs.Float32([]float32{0, 1, 2}))
			sampler.Append(0, 0)
			sampler.Rollback(3)

			done := len(sampler.Generated())
			draft := gs.Draft{Tokens: slices.Clone(want[done:][:3])}
			draft.Tokens[round%3] += int64(round % 2)
			for _, row := range rows[done+1:][:3] {
				draft.After = append(draft.After, gs.Position{Logits: row.Logits})
			}
			if _, err := sampler.Verify(next(), draft, gs.Coupled); err != nil {
				t.Fatal(err)
			}
		}
		if got := sampler.Generated(); !slices.Equal(got, want[:len(got)]) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}
