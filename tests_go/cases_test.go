package tests

import (
	"errors"
	"math"
	"slices"
	"sync"
	"testing"

	gs "gosampler/gosampler"
)

// Inputs that have broken other samplers, on each tier.
func TestKnownCases(t *testing.T) {
	type config = gs.SamplerConfig
	nan, floats := float32(math.NaN()), func(values ...float32) gs.Logits { return gs.Float32(values) }
	oneHot := make([]uint16, 100_000)
	oneHot[7] = 0x3c00
	cases := map[string]struct {
		logits gs.Logits
		set    func(*config)
		drawn  []int
	}{
		"all NaN":        {floats(nan, nan), func(*config) {}, []int{-1}},
		"none finite":    {floats(negInf, negInf, negInf), func(*config) {}, []int{-1}},
		"all suppressed": {floats(1, 2), func(c *config) { c.SuppressTokens = []int64{0, 1} }, []int{-1}},
		"one left":       {floats(negInf, 0), func(*config) {}, []int{1}},
		"cold":           {narrow([]float32{8, 12, 9}, 2), func(c *config) { c.Temperature = 1e-45 }, []int{1}},
		"cold tie":       {floats(12, 12, 9), func(c *config) { c.Temperature = 1e-7 }, []int{0, 1}},
		"top-p 0":        {floats(1, 3, 2), func(c *config) { c.TopP = 0 }, []int{1}},
		"tiny top-p":     {narrow([]float32{1, 3, 2}, 1), func(c *config) { c.TopP = 0.001 }, []int{1}},
		"top-p met":      {floats(0.5, 0.25, 0.125, 0.125).AsProbs(), func(c *config) { c.TopP = 0.75 }, []int{0, 1}},
		"top-p 1":        {floats(0.75, 0.25).AsProbs(), func(*config) {}, []int{0, 1}},
		"top-k tie":      {floats(4, 4, 4, 1), func(c *config) { c.TopK = 2 }, []int{0, 1, 2}},
		"top-k too many": {narrow([]float32{negInf, negInf, -3, negInf}, 1), func(c *config) { c.TopK = 2 }, []int{2}},
		"tempered first": {floats(0.6, 0.3, 0.1).AsProbs(), func(c *config) { c.Temperature, c.TopP = 0.5, 0.7 }, []int{0}},
		"tempered last":  {floats(0.6, 0.3, 0.1).AsProbs(), func(c *config) { c.Temperature, c.TopP, c.FilterOrder = 0.5, 0.7, gs.OrderLlamaCpp }, []int{0, 1}},
		"one-hot":        {gs.Float16(oneHot).AsProbs(), func(*config) {}, []int{7}},
		"penalised":      {floats(2, 1.5), func(c *config) { c.Temperature, c.RepetitionPenalty = 0, 2 }, []int{1}},
	}
	eachTier(t, func(t *testing.T) {
		var w gs.Workspace
		for name, c := range cases {
			row := gs.Row{Logits: c.logits, Config: gs.DefaultConfig(), History: []int64{-1, 0, -100}}
			row.Config.Seed = gs.Some(1)
			c.set(&row.Config)
			var drawn []int
			for offset := range uint64(40) {
				row.Offset = gs.Some(offset)
				token, _ := w.Sample(&row)
				drawn = append(drawn, token)
			}
			if slices.Sort(drawn); !slices.Equal(slices.Compact(drawn), c.drawn) {
				t.Errorf("%s: drew %v, want %v", name, drawn, c.drawn)
			}
		}
		twoPeaks, ids := make([]float32, 32), make([]int64, 5)
		twoPeaks[1], twoPeaks[16] = 1, 1
		err := errors.Join(w.Argmax(ids[:1], gs.OneRow(floats(twoPeaks...))), w.TopK(nil, ids[1:3], gs.OneRow(floats(1, 1, 2)), 2),
			w.Route(nil, ids[3:], gs.OneRow(floats(nan, nan, nan)), 2, gs.DefaultRouter()))
		if err != nil || !slices.Equal(ids, []int64{1, 2, 0, 0, 1}) {
			t.Errorf("chose %v (%v)", ids, err)
		}
	})
}

// The race detector runs this too.
func TestBatchCallsFromEightGoroutines(t *testing.T) {
	defer gs.SetNumThreads(gs.NumThreads())
	const count, vocab = 48, 6000
	values, rows := normalRows(t, count, vocab)
	var drafts gs.Speculations
	for i := range rows {
		rows[i].History, rows[i].Config.PresencePenalty = []int64{1, 2}, 0.5
		drafts = append(drafts, gs.Speculation{Row: rows[i], Draft: gs.Draft{Tokens: []int64{3}, After: []gs.Position{{Logits: rows[0].Logits}}}})
	}
	work := func() ([]int64, []float32) {
		ids, probs := make([]int64, 6*count), make([]float32, len(values))
		verdicts := gs.Verdicts{Tokens: ids[:2*count], Accepted: ids[2*count : 3*count], NextOffsets: make([]uint64, count)}
		matrix := gs.Matrix{Values: gs.Float32(values), Rows: count, Width: vocab}
		if err := errors.Join(gs.Verify(verdicts, drafts, gs.Block), gs.SampleBatch(ids[3*count:4*count], rows),
			gs.RouteBatch(nil, ids[4*count:], matrix, 2, gs.DefaultRouter()), gs.ProbsBatch(probs, rows)); err != nil {
			t.Error(err)
		}
		return ids, probs
	}
	wantIDs, wantProbs := work()
	var group sync.WaitGroup
	for threads := range 8 {
		group.Go(func() {
			gs.SetNumThreads(1 + threads)
			if ids, probs := work(); !slices.Equal(ids, wantIDs) || !slices.Equal(probs, wantProbs) {
				t.Error("a concurrent call gave other results")
			}
		})
	}
	group.Wait()
}

func TestADraftOfNoProbabilityIsRejectedWhateverItsRatio(t *testing.T) {
	target, drafter := gs.Float32([]float32{0, -1e9}), gs.Float32([]float32{0, -math.MaxFloat32})
	row := gs.Row{Logits: target, Config: gs.DefaultConfig()}
	draft := gs.Draft{Tokens: []int64{1}, After: []gs.Position{{Logits: target}}, From: []gs.Position{{Logits: drafter}}, Config: row.Config}
	for _, method := range []gs.Method{gs.Chain, gs.Block} {
		v := gs.Verdicts{Tokens: make([]int64, 2), Accepted: make([]int64, 1), NextOffsets: make([]uint64, 1)}
		if err := gs.Verify(v, gs.Speculations{{Row: row, Draft: draft}}, method); err != nil || !slices.Equal(v.Tokens, []int64{0, -1}) {
			t.Errorf("method %d emitted %v (%v)", method, v.Tokens, err)
		}
	}
}
