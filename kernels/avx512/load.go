//go:build go1.27 && goexperiment.simd && amd64

package avx512

import (
	"unsafe"

	"gosampler/kernels/scalar"
)

func widenFloat16(dst *scalar.Block, src *scalar.HalfBlock) {
	out, in := vectorsOf(dst), vectorsOf(src)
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
