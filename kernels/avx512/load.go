//go:build go1.27 && goexperiment.simd && amd64

package avx512

import (
	"unsafe"

	"gosampler/kernels/scalar"
)

// allNormal reports whether no float16 is zero, subnormal, infinite or NaN.
func allNormal(src *scalar.HalfBlock) bool {
	in := (*[perBlock / 2][2 * lanes]uint16)(unsafe.Pointer(src))
	// Adding 1 to the exponent leaves its upper four bits clear just for the lowest and the highest.
	const upperBits = 0x7800
	one, upper := splatHalf(0x400), splatHalf(upperBits)
	var cleared halves
	for i := 0; i < len(in); i += 2 {
		cleared = cleared.Max(upper.AndNot(loadHalves(&in[i]).Add(one)).Max(upper.AndNot(loadHalves(&in[i+1]).Add(one))))
	}
	return largestHalf(foldHalfMax(cleared)) != upperBits
}

func widenFloat16(dst *scalar.Block, src *scalar.HalfBlock) {
	out, in := vectorsOf(dst), vectorsOf(src)
	if allNormal(src) { // as logits nearly always are
		fields, rebias := splatInt(^0x70001fff), splatInt((127-15)<<23)
		for i := 0; i < perBlock; i += 2 {
			fromBits(loadExtended(&in[i]).ShiftAllLeft(16).ShiftAllRight(3).And(fields).Add(rebias)).StoreArray(&out[i])
			fromBits(loadExtended(&in[i+1]).ShiftAllLeft(16).ShiftAllRight(3).And(fields).Add(rebias)).StoreArray(&out[i+1])
		}
		leave()
		return
	}
	magnitudeBits, lastFinite, firstNormal := splatInt(0x7fff), splatInt(0x7bff), splatInt(0x400)
	rebias, unit := splatInt((127-15)<<23), splat(0x1p-24)
	for i := range in {
		half := loadExtended(&in[i])
		magnitude := half.And(magnitudeBits)
		wide := magnitude.ShiftAllLeft(13).Add(rebias)
		wide = wide.Add(rebias).IfElse(magnitude.Greater(lastFinite), wide)
		wide = intBits(magnitude.ConvertToFloat32().Mul(unit)).IfElse(firstNormal.Greater(magnitude), wide)
		fromBits(wide.Or(half.Xor(magnitude).ShiftAllLeft(16))).StoreArray(&out[i])
	}
	leave()
}

func widenBFloat16(dst *scalar.Block, src *scalar.HalfBlock) {
	out, in := vectorsOf(dst), vectorsOf(src)
	for i := range in {
		fromBits(loadExtended(&in[i]).ShiftAllLeft(16)).StoreArray(&out[i])
	}
	leave()
}

func packBools(dst []scalar.Bitmap, src [][scalar.BlockSize]uint8) {
	const width = 4 * lanes
	for b := range src {
		in := (*[len(scalar.Bitmap{})][64 / width][width]uint8)(unsafe.Pointer(&src[b]))
		for w := range in {
			var word uint64
			for i := range in[w] {
				word |= nonzeroBytes(&in[w][i]) << (i * width & 63)
			}
			dst[b][w] = word
		}
	}
	leave()
}

func mask(dst, src *scalar.Block, allowed *scalar.Bitmap) {
	out, in, laneSets := vectorsOf(dst), vectorsOf(src), laneSetsOf(allowed)
	none := splatNegInf()
	for i := range in {
		choose(laneSets.at(i), load(&in[i]), none).StoreArray(&out[i])
	}
	leave()
}

func clamp(dst, src *scalar.Block, limit float32) {
	out, in := vectorsOf(dst), vectorsOf(src)
	most := splat(limit)
	least := floats{}.Sub(most)
	for i := range in {
		x := load(&in[i])
		x.Max(least).Min(most).Masked(x.Equal(x)).StoreArray(&out[i])
	}
	leave()
}

func penalize(values *scalar.Block, seen *scalar.Bitmap, counts *[scalar.BlockSize]int32, by *scalar.Penalties) {
	vectors, laneSets := vectorsOf(values), laneSetsOf(seen)
	countVectors := vectorsOf((*scalar.Block)(unsafe.Pointer(counts)))
	repetition, frequency, presence := splat(by.Repetition), splat(by.Frequency), splat(by.Presence)
	for i := range vectors {
		x := load(&vectors[i])
		y := x.Mul(repetition).IfElse(x.Less(floats{}), x.Div(repetition))
		if counts != nil {
			count := intBits(load(&countVectors[i]))
			counted := count.Greater(ints{}).And(y.Sub(y).Equal(floats{}))
			y = y.Sub(frequency.Mul(count.ConvertToFloat32())).Sub(presence).IfElse(counted, y)
		}
		choose(laneSets.at(i), y, x).StoreArray(&vectors[i])
	}
	leave()
}

func add(values, addends *scalar.Block) {
	out, in := vectorsOf(values), vectorsOf(addends)
	for i := range in {
		load(&out[i]).Add(load(&in[i])).StoreArray(&out[i])
	}
	leave()
}
