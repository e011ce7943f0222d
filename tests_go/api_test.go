package tests

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	gs "gosampler/gosampler"
)

func normalRows(t *testing.T, count, vocab int) ([]float32, gs.Rows) {
	random := rand.New(rand.NewPCG(3, 3))
	values := make([]float32, count*vocab)
	for i := range values {
		values[i] = float32(3 * random.NormFloat64())
	}
	whole := gs.Row{Logits: gs.Float32(values), Config: gs.DefaultConfig(), Offset: gs.Some(4)}
	whole.Config.TopP, whole.Config.Seed = 0.9, gs.Some(1)
	rows, err := gs.SplitRows(whole, vocab)
	if err != nil {
		t.Fatal(err)
	}
	return values, rows
}

func TestBatchEqualsSingleRowsOnAnyThreads(t *testing.T) {
	defer gs.SetNumThreads(gs.NumThreads())
	values, rows := normalRows(t, 200, 6000)
	values[150*6000], values[20*6000+5999] = float32(math.NaN()), float32(math.NaN())
	var w gs.Workspace
	want := make([]int64, len(rows))
	for i := range rows {
		token, _ := w.Sample(&rows[i])
		want[i] = int64(token)
	}
	for _, threads := range []int{1, 2, 7} {
		gs.SetNumThreads(threads)
		got := make([]int64, len(rows))
		var invalid *gs.InvalidRowError
		if err := gs.SampleBatch(got, rows); !errors.As(err, &invalid) || invalid.Row != 20 || !errors.Is(err, gs.ErrNaN) {
			t.Errorf("%d threads: error %v", threads, err)
		}
		if !slices.Equal(got, want) || got[150] != -1 {
			t.Errorf("%d threads give other tokens", threads)
		}
	}
}

func TestOutputMayOverlapInput(t *testing.T) {
	values, rows := normalRows(t, 4, 700)
	slices.Reverse(rows)
	want := make([]float32, len(values))
	if err := errors.Join(gs.FilterLogitsBatch(want, rows), gs.FilterLogitsBatch(values, rows)); err != nil || !slices.Equal(values, want) {
		t.Errorf("overlapping output differs (%v)", err)
	}
}

func TestBadRowIsNamedAndNothingIsWritten(t *testing.T) {
	for field, spoil := range map[string]func(*gs.Row){
		"temperature":        func(r *gs.Row) { r.Config.Temperature = math.NaN() },
		"top_k":              func(r *gs.Row) { r.Config.TopK = -2 },
		"top_p":              func(r *gs.Row) { r.Config.TopP = 1.5 },
		"repetition_penalty": func(r *gs.Row) { r.Config.RepetitionPenalty = 0 },
		"filter_order":       func(r *gs.Row) { r.Config.FilterOrder = 99 },
		"logit_bias":         func(r *gs.Row) { r.Config.LogitBias = []gs.TokenBias{{ID: 1, Amount: math.Inf(1)}} },
		"mask":               func(r *gs.Row) { r.Mask = make([]uint32, 2) },
		"vocabulary":         func(r *gs.Row) { r.Logits = gs.Float32(nil) },
		"offset":             func(r *gs.Row) { r.Offset = gs.Optional{} },
	} {
		_, rows := normalRows(t, 3, 10)
		spoil(&rows[2])
		tokens := []int64{-7, -7, -7}
		err := gs.SampleBatch(tokens, rows)
		if err == nil || !strings.Contains(err.Error(), field) || !strings.Contains(err.Error(), "row 2") || slices.Max(tokens) != -7 {
			t.Errorf("%s: got %v and %v", field, err, tokens)
		}
	}
}

func TestNaNInAnyPlaceIsFound(t *testing.T) {
	eachTier(t, func(t *testing.T) {
		var w gs.Workspace
		floats, halves := make([]float32, 600), make([]uint16, 600)
		for id := range floats {
			halves[id] = 0x7fff | uint16(id/64%2)<<15
			floats[id] = math.Float32frombits(uint32(halves[id]) << 16)
			for _, logits := range []gs.Logits{gs.Float32(floats), gs.Float16(halves), gs.BFloat16(halves)} {
				row := gs.Row{Logits: logits, Config: gs.DefaultConfig()}
				row.Config.Temperature = float64(id % 2)
				if token, err := w.Sample(&row); token != -1 || err != gs.ErrNaN {
					t.Fatalf("NaN at %d gave %d, %v", id, token, err)
				}
			}
			floats[id], halves[id] = 0, 0
		}
	})
}

func TestWarmWorkspaceAllocatesNothing(t *testing.T) {
	eachTier(t, func(t *testing.T) {
		_, rows := normalRows(t, 1, 5000)
		row, dst := &rows[0], make([]float32, 5000)
		row.History, row.Allowed = []int64{1, 2, 2}, slices.Repeat([]bool{true, false}, 2500)
		row.Config.PresencePenalty, row.Config.LogitBias = 0.5, []gs.TokenBias{{ID: 4, Amount: 1}}
		c := &row.Config
		c.DryMultiplier, c.DryAllowedLength, c.DrySequenceBreakers = 1, 1, [][]int64{{5}, {1, 7}}
		c.TopNSigma, c.XTCProbability, c.DynatempRange, c.AdaptiveTarget, row.Drifts = 3, 1, 0.5, 0.2, make([]float64, 2)
		var w gs.Workspace
		for _, row.Config.TopK = range []int{0, 40} {
			if n := testing.AllocsPerRun(5, func() { w.Sample(row); w.FilterLogits(dst, row); w.Probs(dst, row) }); n != 0 {
				t.Errorf("%v allocations", n)
			}
		}
	})
}

func TestChoicesAllocateNothingAndWeightsAreOptional(t *testing.T) {
	values, _ := normalRows(t, 8, 2000)
	router := gs.Router{Scoring: gs.Sigmoid, Bias: values[:40], NumGroups: 4, TopKGroups: 2, Scale: 1}
	short, long := gs.Matrix{Values: gs.Float32(values), Rows: 8, Width: 40, Stride: 2000}, gs.OneRow(gs.Float32(values))
	weights, ids, bare := make([]float32, 24), make([]int64, 24), make([]int64, 24)
	var w gs.Workspace
	allocations := testing.AllocsPerRun(5, func() {
		if err := errors.Join(w.Argmax(ids[:1], long), w.TopK(weights, ids, long, 24), w.TopKSoftmax(weights, ids, short, 3),
			w.Route(weights, ids, short, 3, router), w.Route(nil, bare, short, 3, router)); err != nil {
			t.Fatal(err)
		}
	})
	if allocations != 0 || !slices.Equal(ids, bare) {
		t.Errorf("%v allocations; %v and %v", allocations, ids, bare)
	}
	if short.Rows = 9; w.TopK(nil, make([]int64, 9), short, 1) == nil || w.TopK(nil, nil, long, 0) == nil {
		t.Error("a bad shape or k passed")
	}
}

func TestPenaltyPast(t *testing.T) {
	config, past := gs.DefaultConfig(), make([]int64, 300)
	if all, bounded := config.PenaltyPast(past, false), config.PenaltyPast(past, true); len(all) != 300 || len(bounded) != 128 {
		t.Errorf("lengths %d and %d", len(all), len(bounded))
	}
	config.PenaltyWindow = 2
	if got := config.PenaltyPast([]int64{1, 2, 3, -1}, true); !slices.Equal(got, []int64{2, 3, -1}) {
		t.Errorf("got %v", got)
	}
}
