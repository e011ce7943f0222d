//go:build go1.27 && goexperiment.simd && amd64

package avx512

import (
	"math"
	"slices"

	"gosampler/kernels/scalar"
)

// These constants are loaded where they are used: in variables they would push sums out of the registers.
var (
	roundMagic, minExponent = filled(scalar.RoundMagic), filled(scalar.MinExponent)
	coarseMagic, bothMagics = filled(scalar.CoarseMagic), filled(scalar.CoarseMagic + scalar.FineMagic)
	exp0, exp1, exp2        = filled(1), filled(scalar.Exp1), filled(scalar.Exp2)
	exp3, exp4, exp5        = filled(scalar.Exp3), filled(scalar.Exp4), filled(scalar.Exp5)
)

func filled(x float32) [lanes]float32 { return [lanes]float32(slices.Repeat([]float32{x}, lanes)) }

// powersOfTwo needs exponents of at least MinExponent. It takes two vectors in step, since one
// alone is a long chain of instructions that wait for each other. It is near the inliner's
// budget, and runs at half the speed if it passes that.
func powersOfTwo(y, z floats) (floats, floats) {
	magic := load(&roundMagic)
	m, n := y.Add(magic), z.Add(magic)
	f, g := y.Sub(m.Sub(magic)), z.Sub(n.Sub(magic))
	c1, c2, c3, c4, c5 := load(&exp1), load(&exp2), load(&exp3), load(&exp4), load(&exp5)
	p, q := c5.MulAdd(f, c4), c5.MulAdd(g, c4)
	p, q = p.MulAdd(f, c3), q.MulAdd(g, c3)
	p, q = p.MulAdd(f, c2), q.MulAdd(g, c2)
	p, q = p.MulAdd(f, c1), q.MulAdd(g, c1)
	one := load(&exp0)
	return timesPower(p.MulAdd(f, one), m), timesPower(q.MulAdd(g, one), n)
}

func timesPower(x, rounded floats) floats {
	return fromBits(intBits(x).Add(intBits(rounded).ShiftAllLeft(23)))
}

func weigh(src []float32, curve *scalar.Curve, withDepth bool) (mass, depth scalar.Mass) {
	gain, shift, slope := splat(curve.Gain), splat(curve.Shift), splat(curve.Slope)
	for in := listVectors(src); len(in) > 0; {
		part := in[:min(len(in), perBlock)]
		in = in[len(part):]
		var coarse, fine, depthCoarse, depthFine ints
		for i := 1; i < len(part); i += 2 {
			y := load(&part[i-1]).MulAdd(gain, shift).Mul(slope).Max(load(&minExponent))
			z := load(&part[i]).MulAdd(gain, shift).Mul(slope).Max(load(&minExponent))
			p, q := powersOfTwo(y, z)
			coarse, fine = addTerms(coarse, fine, p, q)
			if withDepth {
				depthCoarse, depthFine = addTerms(depthCoarse, depthFine, floats{}.Sub(y).Mul(p), floats{}.Sub(z).Mul(q))
			}
		}
		if mass = mass.Plus(massOf(coarse, fine, len(part)), 1); withDepth {
			depth = depth.Plus(massOf(depthCoarse, depthFine, len(part)), 1)
		}
	}
	leave()
	return mass, depth
}

// addTerms adds two vectors to the lanes of a Mass, with the magic numbers still in them.
func addTerms(coarse, fine ints, p, q floats) (ints, ints) {
	magic, both := load(&coarseMagic), load(&bothMagics)
	m, n := p.Add(magic), q.Add(magic)
	return coarse.Add(intBits(m).Add(intBits(n))), fine.Add(intBits(p.Add(both.Sub(m))).Add(intBits(q.Add(both.Sub(n)))))
}

// massOf takes the sums of at most a block, which fit 32 bits once the magic numbers are off.
func massOf(coarse, fine ints, vectors int) scalar.Mass {
	count := uint32(vectors * lanes)
	return scalar.Mass{
		Coarse: int64(sumLanes(coarse) - int32(count*scalar.CoarseMagicBits)),
		Fine:   int64(sumLanes(fine) - int32(count*scalar.FineMagicBits)),
	}
}

func exp(dst, src *scalar.Block, floor float32, curve *scalar.Curve, factor float32) {
	out, in := vectorsOf(dst), vectorsOf(src)
	kept, times := splat(floor), splat(factor)
	gain, shift, slope := splat(curve.Gain), splat(curve.Shift), splat(curve.Slope)
	least := load(&minExponent)
	for i := 0; i < perBlock; i += 2 {
		w, x := load(&in[i]), load(&in[i+1])
		y, z := w.MulAdd(gain, shift).Mul(slope), x.MulAdd(gain, shift).Mul(slope)
		p, q := powersOfTwo(y.Max(least), z.Max(least))
		p.Masked(w.GreaterEqual(kept).And(y.GreaterEqual(least))).Mul(times).StoreArray(&out[i])
		q.Masked(x.GreaterEqual(kept).And(z.GreaterEqual(least))).Mul(times).StoreArray(&out[i+1])
	}
	leave()
}

func scale(dst, src *scalar.Block, floor float32, curve *scalar.Curve) {
	out, in := vectorsOf(dst), vectorsOf(src)
	kept, none := splat(floor), splatNegInf()
	gain, shift, divisor, offset := splat(curve.Gain), splat(curve.Shift), splat(curve.Divisor), splat(curve.Offset)
	for i := range in {
		x := load(&in[i])
		none.IfElse(x.Less(kept), x.MulAdd(gain, shift).Div(divisor).Add(offset)).StoreArray(&out[i])
	}
	leave()
}

func logRatio(dst, src []float32, ref float32) {
	refBase, refShift := scalar.SplitReference(ref)
	out, in := listVectors(dst[:len(src)]), listVectors(src)
	base, shift, none := splat(refBase), splatInt(refShift), splatNegInf()
	centre := intBits(base).ShiftAllRight(1).Sub(splatInt(1 << 21))
	firstNormal, subnormalShift := splatInt(1<<23), splatInt(149<<23)
	two, ln2 := splat(2), splat(math.Ln2)
	c3, c5, c7, c9 := splat(scalar.Log3), splat(scalar.Log5), splat(scalar.Log7), splat(scalar.Log9)
	for i := range in {
		x := load(&in[i])
		raw := intBits(x)
		normal := intBits(raw.ConvertToFloat32()).Sub(subnormalShift).IfElse(firstNormal.Greater(raw), raw)
		e := normal.ShiftAllRight(1).Sub(centre).ShiftAllRight(22)
		near := fromBits(normal.Sub(e.ShiftAllLeft(23)))
		s := near.Sub(base).Div(near.Add(base))
		q := s.Mul(s)
		series := c9.MulAdd(q, c7).MulAdd(q, c5).MulAdd(q, c3).MulAdd(q, two)
		log := e.Sub(shift).ConvertToFloat32().MulAdd(ln2, s.Mul(series))
		log.IfElse(x.Greater(floats{}), none).StoreArray(&out[i])
	}
	leave()
}

func sigmoid(values *scalar.Block) {
	vectors := vectorsOf(values)
	slope, one, least := splat(-math.Log2E), splat(1), load(&minExponent)
	for i := 0; i < perBlock; i += 2 {
		w, x := load(&vectors[i]), load(&vectors[i+1])
		y, z := w.Abs().Mul(slope), x.Abs().Mul(slope)
		p, q := powersOfTwo(y.Max(least), z.Max(least))
		p, q = p.Masked(y.GreaterEqual(least)), q.Masked(z.GreaterEqual(least))
		p.IfElse(w.Less(floats{}), one).Div(one.Add(p)).IfElse(w.Equal(w), w).StoreArray(&vectors[i])
		q.IfElse(x.Less(floats{}), one).Div(one.Add(q)).IfElse(x.Equal(x), x).StoreArray(&vectors[i+1])
	}
	leave()
}
