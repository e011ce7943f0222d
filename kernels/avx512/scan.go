//go:build go1.27 && goexperiment.simd && amd64

package avx512

import (
	"math/bits"
	"unsafe"

	"gosampler/kernels/scalar"
)

func summarize(tops []float32, blocks []scalar.Block, findNegative bool) scalar.Flags {
	topBits := unsafe.Slice((*int32)(unsafe.Pointer(unsafe.SliceData(tops))), len(tops))[:len(blocks)]
	var least floats
	var nans nanWatch
	none := splatNegInf()
	for b := range blocks {
		top := none
		quads := (*[perBlock / 4][4][lanes]float32)(unsafe.Pointer(&blocks[b]))
		for i := range quads {
			quad := &quads[i]
			w, x, y, z := load(&quad[0]), load(&quad[1]), load(&quad[2]), load(&quad[3])
			top = top.Max(w.Max(x).Max(y.Max(z)))
			nans = watch(nans, w, x, y, z)
			if findNegative {
				least = least.Min(w.Min(x).Min(y.Min(z)))
			}
		}
		topBits[b] = largestFloatBits(foldMax(top))
	}
	flags := scalar.Flags{NaN: sawNaN(nans), Negative: laneBits(least.Less(floats{})) != 0}
	leave()
	return flags
}

func summarizeAllowed(tops []float32, blocks []scalar.Block, allowed []scalar.Bitmap) scalar.Flags {
	topBits := unsafe.Slice((*int32)(unsafe.Pointer(unsafe.SliceData(tops))), len(tops))[:len(blocks)]
	var nans nanWatch
	none := splatNegInf()
	for b := range blocks {
		top, in, sets := none, vectorsOf(&blocks[b]), laneSetsOf(&allowed[b])
		for i := 0; i < perBlock; i += 4 {
			w, x, y, z := load(&in[i]), load(&in[i+1]), load(&in[i+2]), load(&in[i+3])
			nans = watch(nans, w, x, y, z)
			w, x = choose(sets.at(i), w, none), choose(sets.at(i+1), x, none)
			y, z = choose(sets.at(i+2), y, none), choose(sets.at(i+3), z, none)
			top = top.Max(w.Max(x).Max(y.Max(z)))
		}
		topBits[b] = largestFloatBits(foldMax(top))
	}
	flags := scalar.Flags{NaN: sawNaN(nans)}
	leave()
	return flags
}

func summarizeHalf(tops []uint16, blocks []scalar.HalfBlock, inf uint16) scalar.Flags {
	tops = tops[:len(blocks)]
	var unsignedMax halves
	var keyMax uint16
	sign, ones := splatHalf(0x8000), splatHalf(0xffff)
	for b := range blocks {
		high, low := sign.BitsToInt16(), ones
		quads := (*[perBlock / 8][4][2 * lanes]uint16)(unsafe.Pointer(&blocks[b]))
		for i := range quads {
			quad := &quads[i]
			w, x, y, z := loadHalves(&quad[0]), loadHalves(&quad[1]), loadHalves(&quad[2]), loadHalves(&quad[3])
			high = high.Max(w.BitsToInt16().Max(x.BitsToInt16()).Max(y.BitsToInt16().Max(z.BitsToInt16())))
			low = low.Min(w.Min(x).Min(y.Min(z)))
			unsignedMax = unsignedMax.Max(w.Max(x).Max(y.Max(z)))
		}
		// Keys rise with the value: a positive pattern gains the top bit, a negative one is inverted.
		negative := high.ShiftAllRight(15).ToBits()
		keys := low.Xor(ones).And(negative).Or(high.ToBits().Xor(sign).AndNot(negative))
		key := largestHalf(foldHalfMax(keys))
		keyMax = max(keyMax, key)
		tops[b] = key ^ (0x8000 | uint16(int16(^key)>>15))
	}
	largest := largestHalf(foldHalfMax(unsignedMax))
	leave()
	return scalar.HalfFlags(int16(keyMax^0x8000), largest, inf)
}

func atLeast(dst *scalar.Bitmap, src *scalar.Block, floor float32) {
	const perWord = 64 / lanes
	in := (*[len(dst)][perWord / 4][4][lanes]float32)(unsafe.Pointer(src))
	least := splat(floor)
	for w := range in {
		var word uint64
		for i := range in[w] {
			quad := &in[w][i]
			word |= (uint64(laneBits(load(&quad[0]).GreaterEqual(least))) |
				uint64(laneBits(load(&quad[1]).GreaterEqual(least)))<<lanes |
				uint64(laneBits(load(&quad[2]).GreaterEqual(least)))<<(2*lanes) |
				uint64(laneBits(load(&quad[3]).GreaterEqual(least)))<<(3*lanes)) << (i * 4 * lanes & 63)
		}
		dst[w] = word
	}
	leave()
}

func between(dst, src []float32, lo, hi float32) int {
	out := unsafe.Pointer(unsafe.SliceData(dst[:len(src)+scalar.ListAlign]))
	in := listVectors(src)
	least, most := splat(lo), splat(hi)
	n := 0
	for i := range in {
		x := load(&in[i])
		inside := x.GreaterEqual(least).And(x.LessEqual(most))
		front(x, inside).StoreArray((*[lanes]float32)(unsafe.Add(out, 4*n)))
		n += bits.OnesCount32(uint32(laneBits(inside)))
	}
	for i := 0; i < scalar.ListAlign; i += lanes {
		splatNegInf().StoreArray((*[lanes]float32)(unsafe.Add(out, 4*(n+i))))
	}
	leave()
	return n
}
