package tests

import (
	"math"
	"math/rand/v2"
	"reflect"

	gs "gosampler/gosampler"
)

// choices turns a fuzzer's bytes into inputs, alike on every architecture. Each decision takes one
// byte, and is the plainest once they run out. Long arrays come from a generator that they seed.
type choices struct {
	data []byte
	bulk *rand.Rand
}

func newChoices(data []byte) *choices {
	c := &choices{data: data}
	c.bulk = rand.New(rand.NewPCG(c.bits(2), 0))
	return c
}

func (c *choices) bits(bytes int) (bits uint64) {
	for ; bytes > 0 && len(c.data) > 0; bytes-- {
		bits, c.data = bits<<8|uint64(c.data[0]), c.data[1:]
	}
	return bits
}

func (c *choices) below(n int) int  { return int(c.bits(1)) % n }
func (c *choices) oneIn(n int) bool { return c.below(n) == n-1 }

func pick[T any](c *choices, values ...T) T { return values[c.below(len(values))] }

func (c *choices) integer() int64 {
	return pick(c, 0, 1, 2, 3, 5, 40, 255, 256, 257, 2000, int64(c.bits(1)), -1, -2,
		1<<24, 1<<31-1, 1<<31, 1<<32+1, math.MaxInt64, math.MaxInt64-1<<22, math.MinInt64)
}

func (c *choices) real() float64 {
	switch c.below(8) {
	case 0, 1, 2:
		return float64(c.bits(1)) / 255
	case 3:
		return float64(int8(c.bits(1))) / 8
	case 4:
		return math.Float64frombits(c.bits(8))
	case 5:
		return float64(math.Float32frombits(uint32(c.bits(4))))
	}
	return pick(c, 0, 1, 0.999, 1-0x1p-53, 1e-7, 1e-38, 1e-45, 5e-324, 1e30, math.MaxFloat32, -math.MaxFloat32,
		math.MaxFloat64, math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.NaN())
}

// fill gives any value to anything, so that a new field is covered as soon as it exists.
func (c *choices) fill(v reflect.Value) {
	switch {
	case !v.CanSet():
	case v.CanFloat():
		v.SetFloat(c.real())
	case v.CanInt():
		v.SetInt(c.integer())
	case v.CanUint():
		v.SetUint(uint64(c.integer()))
	case v.Kind() == reflect.Bool:
		v.SetBool(c.oneIn(2))
	case v.Kind() == reflect.Struct:
		for i := range v.NumField() {
			c.fill(v.Field(i))
		}
	case v.Kind() == reflect.Slice:
		n := c.below(5)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		for i := range n {
			c.fill(v.Index(i))
		}
	}
}

// config is seeded, and seldom invalid.
func (c *choices) config() gs.SamplerConfig {
	config := gs.DefaultConfig()
	for range c.below(24) {
		changed := config
		fields := reflect.ValueOf(&changed).Elem()
		if c.fill(fields.Field(c.below(fields.NumField()))); changed.Validate() == nil || c.oneIn(64) {
			config = changed
		}
	}
	config.Seed = gs.Some(c.bulk.Uint64())
	return config
}

func (c *choices) width() int {
	return pick(c, 3, 1, 2, 8, 31, 33, 64, 255, 256, 257, 600, 1024, 1025, 4500, 1+int(c.bits(1)))
}

// bell is roughly normal, and made with no arithmetic that could differ between architectures.
func bell(random *rand.Rand) float32 {
	return float32(random.IntN(1<<20)+random.IntN(1<<20)+random.IntN(1<<20)-3<<19) / (1 << 19)
}

func (c *choices) values(n int) []float32 {
	values, kind, scale := make([]float32, n), c.below(8), pick[float32](c, 3, 1, 30, 1e-3, 1e-42, 1e4, 1e38)
	for i := range values {
		x := bell(c.bulk)
		values[i] = scale * [...]float32{x, x, max(x, -x), float32(int(x)), float32(i) / float32(n), 1, x, 0}[kind]
		if kind == 6 && c.bulk.IntN(30) > 0 {
			values[i] = negInf
		} else if kind == 7 {
			values[i] = math.Float32frombits(c.bulk.Uint32N(0x7f800000) | c.bulk.Uint32()<<31)
		}
	}
	for range c.below(4) * c.below(2) * min(n, 1) {
		values[c.bits(2)%uint64(n)] = float32(c.real())
	}
	return values
}

// narrow truncates the values to a format, in place too, and returns them in it.
func narrow(values []float32, format int) gs.Logits {
	if format == 0 {
		return gs.Float32(values)
	}
	halves := make([]uint16, len(values))
	for i, x := range values {
		bits := math.Float32bits(x)
		if x != x {
			bits = 0x7fc00000
		}
		if format == 1 {
			halves[i], values[i] = uint16(bits>>16), math.Float32frombits(bits&^0xffff)
			continue
		}
		sign, size := bits&(1<<31), max(x, -x)
		switch {
		case x != x:
			halves[i] = 0x7e00
		case size >= 65536:
			halves[i], size = 0x7c00, posInf
		case size < 0x1p-14:
			halves[i] = uint16(size * 0x1p24)
			size = float32(halves[i]) * 0x1p-24
		default:
			halves[i], size = uint16((bits&^sign-112<<23)>>13), math.Float32frombits(bits&^sign&^0x1fff)
		}
		halves[i], values[i] = halves[i]|uint16(sign>>16), math.Float32frombits(math.Float32bits(size)|sign)
	}
	return []func([]uint16) gs.Logits{gs.BFloat16, gs.Float16}[format-1](halves)
}

func (c *choices) ids(vocab int) []int64 {
	ids, distinct := make([]int64, pick(c, 0, 1, 5, 40, 700)), pick(c, vocab+1, 2, 5)
	for i := range ids {
		ids[i] = int64(c.bulk.IntN(distinct))
	}
	if len(ids) > 0 && c.oneIn(3) {
		ids[c.below(len(ids))] = c.integer()
	}
	return ids
}

// A position knows which of its tokens cannot be drawn under any config.
type position struct {
	gs.Position
	impossible []bool
}

func (c *choices) position(vocab int, asProbs bool) position {
	values := c.values(vocab)
	if asProbs && !c.oneIn(16) {
		for i, x := range values {
			if values[i] = max(x, -x); x == negInf {
				values[i] = 0
			}
		}
	}
	p := position{gs.Position{Logits: narrow(values, c.below(3))}, make([]bool, vocab)}
	if asProbs {
		p.Logits = p.Logits.AsProbs()
	}
	form, odds := c.below(6), pick(c, 2, 40)
	if form == 4 {
		p.Allowed = make([]bool, vocab)
	} else if form == 5 {
		p.Mask = make([]uint32, (vocab+31)/32)
		p.Mask[len(p.Mask)-1] = math.MaxUint32 << (1 + (vocab-1)%32) // bits past the last token
	}
	for id, x := range values {
		allowed := form < 4 || c.bulk.IntN(odds) == 0
		p.impossible[id] = !allowed || x == negInf || asProbs && x == 0
		if allowed && form == 4 {
			p.Allowed[id] = true
		} else if allowed && form == 5 {
			p.Mask[id/32] |= 1 << (id % 32)
		}
	}
	return p
}

func (c *choices) row(p position) gs.Row {
	row := gs.Row{Logits: p.Logits, Mask: p.Mask, Allowed: p.Allowed, Config: c.config()}
	row.History, row.Offset, row.Stream = c.ids(p.Logits.Len()), gs.Some(c.bits(1)), c.bits(1)
	if c.oneIn(4) {
		row.PromptLength = int(c.integer())
	}
	if c.oneIn(16) {
		row.Offset = gs.Some(uint64(c.integer()))
	}
	return row
}
