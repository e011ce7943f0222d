package tests

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"

	gs "gosampler/gosampler"
)

func pickOne[T any](random *rand.Rand, values ...T) T { return values[random.IntN(len(values))] }

func longRow(random *rand.Rand) ([]float32, *gs.Row) {
	values := make([]float32, 16384+random.IntN(9000))
	kind, spread := random.IntN(7), pickOne(random, 0.1, 1, 3)
	for i := range values {
		x, place := random.NormFloat64()*spread, float64(i)/float64(len(values))
		values[i] = float32([...]float64{
			x,
			math.Round(x),
			x - math.Log(float64(i+1)),
			place * spread,
			1,
			[]float64{x, math.Inf(-1)}[min(random.IntN(20), 1)],
			// A few stretches of high values mislead a guess from a part of the row.
			x/100 + 4*math.Floor(math.Sin(place*805)+0.02),
		}[kind])
	}
	row := &gs.Row{Logits: gs.Float32(values), Config: gs.DefaultConfig(), Offset: gs.Some(0)}
	c := &row.Config
	c.Seed, c.Temperature = gs.Some(random.Uint64()), pickOne(random, 0.7, 1, 3)
	c.TopK, c.TopP = pickOne(random, 0, 0, 0, 50, 300, 2000, 15000), pickOne(random, 1, 0, 0.01, 0.2, 0.5, 0.9, 0.999)
	c.MinP, c.MinTokensToKeep = pickOne(random, 0, 0, 0.01), pickOne(random, 1, 1, 1, 500)
	c.FilterOrder = pickOne(random, gs.OrderHF, gs.OrderJoint, gs.OrderVLLM, gs.OrderLlamaCpp)
	if share := pickOne(random, 1, 1, 0.5, 0.02); share < 1 {
		for range values {
			row.Allowed = append(row.Allowed, random.Float64() < share)
		}
	}
	if random.IntN(4) == 0 {
		c.PresencePenalty = 2
		for range 5000 {
			row.History = append(row.History, random.Int64N(int64(len(values))))
		}
	}
	return values, row
}

// On long rows a draw goes by guesses and estimates, none of which may show in its result.
func TestLongRowsMatchReference(t *testing.T) {
	var w gs.Workspace
	trials := uint64(250)
	if testing.Short() {
		trials = 10
	}
	for trial := range trials {
		values, row := longRow(rand.New(rand.NewPCG(trial, 8)))
		logits, filtered := widen(penalized(values, row), identity), make([]float32, len(values))
		if err := w.FilterLogits(filtered, row); err != nil {
			t.Fatal(err)
		}
		surely, maybe := reference(logits, &row.Config, -1e-5), reference(logits, &row.Config, 1e-5)
		plain := *row
		plain.Allowed = make([]bool, len(values))
		plain.Config.TopK, plain.Config.TopP, plain.Config.MinP = 0, 1, 0
		for id, x := range filtered {
			if plain.Allowed[id] = x > negInf; x > negInf && maybe[id] == 0 || x == negInf && surely[id] > 0 {
				t.Fatalf("trial %d, token %d: filtered to %v, reference %v to %v", trial, id, x, surely[id], maybe[id])
			}
		}
		for stream := range uint64(40) {
			row.Stream, plain.Stream = stream, stream
			got, err := w.Sample(row)
			if want, plainErr := w.Sample(&plain); errors.Join(err, plainErr) != nil || got != want {
				t.Fatalf("trial %d, stream %d: drew %d (%v), want %d (%v)", trial, stream, got, err, want, plainErr)
			}
		}
	}
}
