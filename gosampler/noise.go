package gosampler

import (
	cryptorand "crypto/rand"
	"math"
	"math/rand/v2"
)

// noise gives random access to a SplitMix64 sequence. Token i owns element i, and block b element ^b.
type noise struct{ origin, stride uint64 }

const goldenGamma = 0x9e3779b97f4a7c15

// The purposes of noise. A drafter may use forDraw, so verification by ratios needs others.
const (
	forDraw = iota
	forAcceptance
	forReplacement // and upwards, one for each try

	forCoin = 1 << 32
)

func mix(z uint64) uint64 {
	z = (z ^ z>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

func seededNoise(seed, stream, offset, purpose uint64) noise {
	var key uint64
	for _, word := range [...]uint64{seed, stream, offset, purpose} {
		key = mix(key + mix(word+goldenGamma) + goldenGamma)
	}
	return noise{key, goldenGamma}
}

// A noiseKey is the source of all noise of one row from its offset on.
type noiseKey struct{ seed, stream, offset uint64 }

func (k noiseKey) noise(steps int, purpose uint64) noise {
	return seededNoise(k.seed, k.stream, k.offset+uint64(steps), purpose)
}

// uniform returns one of the numbers with which verification decides at a step.
func (k noiseKey) uniform(steps, element int) float64 {
	return uniform(k.noise(steps, forAcceptance).bits(element))
}

func (w *Workspace) noiseFor(row *Row) noise { return w.noiseKey(row).noise(0, forDraw) }

func (w *Workspace) noiseKey(row *Row) noiseKey {
	if row.Config.Seed.Set {
		return noiseKey{row.Config.Seed.Value, row.Stream, row.Offset.Value}
	}
	if w.entropy == nil {
		// Go's own generator starts from bytes that forked processes have in common.
		var seed [32]byte
		cryptorand.Read(seed[:])
		w.entropy = rand.NewChaCha8(seed)
	}
	return noiseKey{seed: w.entropy.Uint64()}
}

func (n noise) bits(element int) uint64 { return mix(n.origin + uint64(element)*n.stride) }

// uniform maps the top 52 bits to the open interval (0, 1).
func uniform(bits uint64) float64 { return math.Float64frombits(1023<<52|bits>>12) - (1 - 0x1p-53) }

// exponential maps a uniform u to an Exp(1) variate, which is at least u.
func exponential(u float64) float64 { return -ln(1 - u) }

// luckBound is a cheap number above -ln(clock): the bits of a float64 never overstate its log2.
func luckBound(clock float64) float64 {
	return float64(float64(1023<<52-int64(math.Float64bits(clock)))*(math.Ln2/(1<<52))) + 1e-3
}
