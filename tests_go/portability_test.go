package tests

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	gs "gosampler/gosampler"
	"gosampler/kernels"
)

// emulated.mk sets these.
var (
	expectedTier = flag.String("tier", "", "the kernel tier that this CPU must get")
	recordPath   = flag.String("record", "", "a file to write the results of the fuzzers' seeds to")
	replayPath   = flag.String("replay", "", "such a file, from another CPU")
)

func TestTheCPUGetsItsTier(t *testing.T) {
	if *expectedTier == "" {
		t.Skip("needs -tier, as in `make test-emulated`")
	}
	if got, err := gs.SIMD(); got != *expectedTier || got != kernels.Tiers[0].Name || err != nil {
		t.Fatalf("got %s (%v), want %s", got, err, *expectedTier)
	}
}

// This covers every config field and the bits of every float, where the recorded tokens cannot.
func TestResultsEqualAnotherCPUs(t *testing.T) {
	if *recordPath == "" && *replayPath == "" {
		t.Skip("needs -record or -replay, as in `make test-emulated`")
	}
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(scenarios)) {
		for seed, data := range seedInputs() {
			for _, note := range scenarios[name].run(t, data) {
				lines = append(lines, fmt.Sprint(name, " seed#", seed, " ", note))
			}
		}
	}
	if *recordPath != "" {
		if err := os.WriteFile(*recordPath, []byte(strings.Join(lines, "\n")), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	recorded, err := os.ReadFile(*replayPath)
	want := strings.Split(string(recorded), "\n")
	if err != nil || len(want) != len(lines) {
		t.Fatalf("%d results, %d recorded (%v)", len(lines), len(want), err)
	}
	for i := range want {
		if lines[i] != want[i] {
			t.Errorf("got %s, recorded %s", lines[i], want[i])
		}
	}
}

// goldenRow must never change: the digests below are of what released versions drew from it.
func goldenRow(random *rand.Rand, vocab int) gs.Row {
	values, spread := make([]float32, vocab), float32(1+random.IntN(6))
	for i := range values {
		values[i] = spread * bell(random)
	}
	one := func(values ...float64) float64 { return values[random.IntN(len(values))] }
	row := gs.Row{Logits: narrow(values, random.IntN(3)), Config: gs.DefaultConfig(), Offset: gs.Some(random.Uint64() >> 2), Stream: random.Uint64()}
	c := &row.Config
	c.Seed, c.FilterOrder = gs.Some(random.Uint64()), []gs.FilterOrder{gs.OrderHF, gs.OrderJoint}[random.IntN(2)]
	c.Temperature, c.TopK, c.TopP, c.MinP = one(1, 0.7, 1.3, 2, 0), int(one(0, 0, 40, 2000)), one(1, 0.5, 0.9, 0.999), one(0, 0, 0.02)
	c.TopH, c.TypicalP, c.EpsilonCutoff, c.EtaCutoff = one(0, 0, 0, 0.6), one(1, 1, 1, 0.8), one(0, 0, 0, 3e-4), one(0, 0, 0, 1e-3)
	c.RepetitionPenalty, c.PresencePenalty, c.FrequencyPenalty = one(1, 1.2), one(0, 0.4), one(0, 0.3)
	for range 200 {
		row.History = append(row.History, random.Int64N(int64(vocab)))
	}
	if random.IntN(5) == 0 {
		for i, x := range values {
			values[i] = x * x
		}
		row.Logits, c.RepetitionPenalty = gs.Float32(values).AsProbs(), 1
	}
	return row
}

func goldenVocab(random *rand.Rand) int { return []int{50, 1000, 9001}[random.IntN(3)] }

func goldenSample(random *rand.Rand) ([]int64, error) {
	rows := slices.Repeat(gs.Rows{goldenRow(random, goldenVocab(random))}, 4)
	for i := range rows {
		rows[i].Stream += uint64(i)
	}
	tokens := make([]int64, len(rows))
	return tokens, gs.SampleBatch(tokens, rows)
}

func goldenVerify(random *rand.Rand) ([]int64, error) {
	row := goldenRow(random, goldenVocab(random))
	draft, at := gs.Draft{Config: gs.DefaultConfig()}, gs.Position{Logits: row.Logits}
	draft.Config.Temperature, draft.Config.Seed = 0.8, row.Config.Seed
	for j := range uint64(3) {
		token, _ := new(gs.Workspace).Sample(&gs.Row{Logits: row.Logits, Config: draft.Config, Offset: gs.Some(row.Offset.Value + j), Stream: row.Stream})
		draft.Tokens, draft.After, draft.From = append(draft.Tokens, int64(token)), append(draft.After, at), append(draft.From, at)
	}
	if random.IntN(4) == 0 {
		draft.From = nil
	}
	v := gs.Verdicts{Tokens: make([]int64, 4), Accepted: make([]int64, 1), NextOffsets: make([]uint64, 1)}
	return v.Tokens, gs.Verify(v, gs.Speculations{{Row: row, Draft: draft}}, gs.Method(random.IntN(3)))
}

func goldenRoute(random *rand.Rand) ([]int64, error) {
	const rows = 3
	width, k := 64<<random.IntN(3), 1+random.IntN(8)
	values := make([]float32, (rows+1)*width)
	for i := range values {
		values[i] = bell(random)
	}
	router := gs.Router{Scoring: gs.Scoring(random.IntN(2)), NumGroups: 1, TopKGroups: 1, Scale: 1}
	if random.IntN(2) == 0 {
		router.Bias, router.NumGroups, router.TopKGroups = values[rows*width:], 8, 3
	}
	ids := make([]int64, rows*k)
	return ids, gs.RouteBatch(nil, ids, gs.Matrix{Values: narrow(values[:rows*width], random.IntN(3)), Rows: rows, Width: width}, k, router)
}

func TestSeedsGiveTheRecordedTokens(t *testing.T) {
	for _, golden := range []struct {
		name   string
		draw   func(*rand.Rand) ([]int64, error)
		digest uint64
	}{
		{"sample", goldenSample, 0x9c61d6549f9a65e},
		{"verify", goldenVerify, 0xd901cd99097f4364},
		{"route", goldenRoute, 0x72e3580aec129035},
	} {
		var drawn []int64
		for seed := range uint64(300) {
			ids, err := golden.draw(rand.New(rand.NewPCG(seed, 0)))
			if err != nil {
				t.Fatalf("%s, seed %d: %v", golden.name, seed, err)
			}
			drawn = append(drawn, ids...)
		}
		if got := gs.ConceptHash(fmt.Append(nil, drawn)); got != golden.digest {
			t.Errorf("%s: the digest is %#x, want %#x", golden.name, got, golden.digest)
		}
	}
}
