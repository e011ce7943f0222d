package gosampler

import (
	"math"
	"slices"

	"gosampler/kernels"
	"gosampler/kernels/scalar"
)

const blockSize = scalar.BlockSize

type (
	block  = scalar.Block
	bitmap = scalar.Bitmap
)

var (
	kernel     = &kernels.Active
	nan        = float32(math.NaN())
	posInf     = float32(math.Inf(1))
	emptyBlock = block(slices.Repeat([]float32{scalar.NegInf}, blockSize))
)

func blockCount(vocab int) int { return (vocab + blockSize - 1) / blockSize }

// A view presents a row as float32 blocks with its edits applied, without copying the row.
type view struct {
	source Logits
	edits  edits

	// tops bounds the values of each block from above. It is exact for a block without edits, and
	// its capacity is padded with -Inf to whole blocks.
	tops []float32
	// masked says that the tops were taken of the allowed tokens only.
	masked bool
	// max is the largest value, and argmax its lowest id.
	max    float32
	argmax int
	// weights says that the values are probabilities rather than logits.
	weights bool
	// infinite says that the row held +Inf, and is shown as 0 there and -Inf elsewhere.
	infinite bool

	// logReference, unless it is 0, makes blocks open as the logarithms of probabilities over it.
	logReference float32

	// flat says that edited holds all blocks, in order.
	flat        bool
	spareBlocks []block
	edited      []block // the blocks that have been edited so far
	slots       []int32 // for each block, 1 + its place in edited, or 0; empty if nothing edits the row
	halfTops    []uint16
	halves      scalar.HalfBlock
	tail        block
	unlogged    block
	span        *[spanBlocks]block // apart, so that it is aligned
	widened     *block             // the first of span
	topBits     []bitmap
	marks       bitmap
}

// attach prepares block for a valid row. It reads only the row's last, partial block.
func (v *view) attach(row *Row) {
	v.source, v.weights = row.Logits, row.Logits.weights
	v.logReference, v.infinite, v.flat, v.masked, v.slots = 0, false, false, false, v.slots[:0]
	if v.widened == nil {
		v.span = new([spanBlocks]block)
		v.widened = &v.span[0]
	}
	if v.edits.load(row); v.edits.any() {
		v.forgetEdited()
	}
	vocab := v.source.Len()
	start := vocab / blockSize * blockSize
	if start == vocab {
		return
	}
	if v.source.format == formatFloat32 {
		copy(v.tail[:], v.source.floats[start:])
	} else {
		copy(v.halves[:], v.source.halves[start:])
		v.widen(&v.tail, &v.halves)
	}
	if padding := v.tail[vocab-start:]; v.weights {
		clear(padding)
	} else {
		copy(padding, emptyBlock[:])
	}
}

// forget drops the references to the caller's memory.
func (v *view) forget() { v.source, v.edits.seen, v.edits.counts = Logits{}, nil, nil }

func (v *view) forgetEdited() {
	blocks := blockCount(v.source.Len())
	v.edited, v.slots = resize(v.edited, blocks)[:0], resize(v.slots, blocks)
	clear(v.slots)
}

// least returns the smallest value that can be drawn.
func (v *view) least() float32 {
	if v.weights {
		return math.SmallestNonzeroFloat32
	}
	return -math.MaxFloat32
}

func (v *view) widen(dst *block, src *scalar.HalfBlock) {
	if v.source.format == formatFloat16 {
		kernel.WidenFloat16(dst, src)
	} else {
		kernel.WidenBFloat16(dst, src)
	}
}

// raw returns block b as the caller gave it. Like block, it holds until the next call of either.
func (v *view) raw(b int) *block { return v.rawIn(v.widened, b) }

// rawIn widens into scratch if it must.
func (v *view) rawIn(scratch *block, b int) *block {
	start := b * blockSize
	switch {
	case start+blockSize <= len(v.source.floats):
		return (*block)(v.source.floats[start:])
	case start+blockSize <= len(v.source.halves):
		v.widen(scratch, (*scalar.HalfBlock)(v.source.halves[start:]))
		return scratch
	}
	return &v.tail
}

func (v *view) changes(b int) bool {
	return len(v.slots) > 0 && (v.logReference != 0 || v.slots[b] > 0 || v.edits.touch(b))
}

// block returns the edited values of block b, which the caller must not change.
func (v *view) block(b int) *block {
	if !v.changes(b) {
		return v.raw(b)
	}
	if e := &v.edits; v.slots[b] == 0 && v.logReference == 0 && !e.shiftsIn(b) {
		kernel.Mask(v.widened, v.raw(b), &e.allowed[b]) // as cheap to redo as to keep
		return v.widened
	}
	return v.own(b)
}

// own returns the edited values of block b in a copy, which lasts and may be changed.
func (v *view) own(b int) *block {
	if len(v.slots) == 0 {
		v.forgetEdited()
	}
	if v.slots[b] == 0 {
		v.edited = v.edited[:len(v.edited)+1]
		v.write(&v.edited[len(v.edited)-1], b)
		v.slots[b] = int32(len(v.edited))
	}
	return &v.edited[v.slots[b]-1]
}

// write puts the edited values of block b in dst.
func (v *view) write(dst *block, b int) {
	if !v.pristine() && v.slots[b] > 0 {
		*dst = v.edited[v.slots[b]-1]
		return
	}
	if v.logReference == 0 {
		v.edits.apply(dst, v.rawIn(dst, b), b)
		return
	}
	src := v.rawIn(&v.unlogged, b)
	kernel.LogRatio(dst[:], src[:], v.logReference)
	for i := 0; v.tops[b] == posInf && i < blockSize; i++ {
		if src[i] == posInf {
			dst[i] = posInf
		}
	}
	v.edits.apply(dst, dst, b)
}

// pristine reports whether the view shows the logits just as they were given.
func (v *view) pristine() bool { return len(v.slots) == 0 }

// value returns the edited value of one token.
func (v *view) value(id int) float32 {
	if v.tops[id/blockSize] == scalar.NegInf {
		return scalar.NegInf
	}
	return v.block(id / blockSize)[id%blockSize]
}

// atLeast marks the values that reach floor. The result holds until the next call of it or of block.
func (v *view) atLeast(values *block, floor float32) *bitmap {
	kernel.AtLeast(&v.marks, values, floor)
	return &v.marks
}

// lowerNaNs turns NaN into -Inf.
func (v *view) lowerNaNs(values *block) {
	if numbers := v.atLeast(values, scalar.NegInf); *numbers != allSet {
		kernel.Mask(values, values, numbers)
	}
}
