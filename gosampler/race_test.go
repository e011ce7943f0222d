package gosampler

import (
	"math"
	"math/rand/v2"
	"testing"

	"gosampler/kernels/scalar"
)

// These tests reach inside; all others are in tests_go.

func filtered(t *testing.T, values []float32) *Workspace {
	w, row := new(Workspace), Row{Logits: Float32(values), Config: DefaultConfig()}
	if err := w.view.load(&row); err != nil {
		t.Fatal(err)
	}
	w.filter(&row)
	return w
}

func TestExtremeRandomBits(t *testing.T) {
	const mixesToOnes = 0xcf9a04affa6badc0
	for origin, bits := range map[uint64]uint64{0: 0, mixesToOnes: math.MaxUint64} {
		forced := noise{origin: origin}
		if u := uniform(forced.bits(9)); forced.bits(9) != bits || u <= 0 || u >= 1 {
			t.Fatalf("bits %x give %v", forced.bits(9), u)
		}
		if token := filtered(t, []float32{0, scalar.NegInf, -60}).draw(forced); token != 0 {
			t.Errorf("bits %x drew %d", bits, token)
		}
	}
}

// The bounds may skip only tokens that lose when every clock is computed.
func TestRaceEqualsBruteForce(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	for trial := range uint64(600) {
		values := make([]float32, 1+random.IntN(3000))
		for i := range values {
			values[i] = float32(random.NormFloat64() * float64(trial%5))
		}
		noise := seededNoise(trial, 0, 0, forDraw)
		want, best := -1, math.Inf(-1)
		for id, x := range values {
			lead := noise.lead(id / blockSize)
			clock := -math.Log1p(-lead.uniform) / blockSize
			if id%blockSize != lead.place {
				clock -= math.Log1p(-uniform(noise.bits(id)))
			}
			if result := float64(x) - math.Log(clock); result > best {
				want, best = id, result
			}
		}
		if got := filtered(t, values).draw(noise); got != want {
			t.Fatalf("trial %d drew %d, want %d", trial, got, want)
		}
	}
}

func TestPortableMath(t *testing.T) {
	for x := 1e-300; x < 1e300; x *= 1.37 {
		for _, x := range []float64{x, 1 - min(x, 0.5)} {
			if got, want := ln(x), math.Log(x); math.Abs(got-want) > 1e-15*math.Abs(want) {
				t.Fatalf("ln(%v) = %v, want %v", x, got, want)
			}
		}
		if got, want := exp(-x), math.Exp(-x); math.Abs(got-want) > 1e-13*want+1e-320 {
			t.Fatalf("exp(%v) = %v, want %v", -x, got, want)
		}
	}
}
