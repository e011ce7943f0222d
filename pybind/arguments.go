//go:build pybind

package main

// #include "call.h"
import "C"

import (
	"unsafe"

	"gosampler/gosampler"
)

type argument C.gs_arg

// arguments names the positions of _native.call, and is the Batch that they describe.
type arguments struct {
	op, threads, settings, count, logits, format, rows                      argument
	history, historyEnds, promptLength, counts, mask, offset, stream, texts argument
	drifts                                                                  argument
	out, tokens, rawLogprobs, topIDs, topLogprobs, kept                     argument
}

// The formats, as in python/gosampler/_arrays.py.
const (
	formatFloat16  = 1
	formatBFloat16 = 2
	flagProbs      = 4
)

func (a *argument) given() bool { return a.kind != C.GS_NONE }

// whole returns all of a contiguous array.
func whole[T any](a *argument) []T {
	if !a.given() {
		return nil
	}
	size := uintptr(a.itemsize)
	for _, extent := range unsafe.Slice(a.shape, a.ndim) {
		size *= uintptr(extent)
	}
	return unsafe.Slice((*T)(a.data), size/unsafe.Sizeof(*new(T)))
}

// rowOf returns row i of an array [..., n] whose last axis is contiguous. One row serves every i.
func rowOf[T any](a *argument, i int) []T {
	if !a.given() {
		return nil
	}
	shape, strides, data := unsafe.Slice(a.shape, a.ndim), unsafe.Slice(a.strides, a.ndim), a.data
	last := len(shape) - 1
	for axis := last - 1; axis >= 0; axis-- {
		data = unsafe.Add(data, i%int(shape[axis])*int(strides[axis]))
		i /= int(shape[axis])
	}
	return unsafe.Slice((*T)(data), uintptr(shape[last]*a.itemsize)/unsafe.Sizeof(*new(T)))
}

// at returns entry i of a per-row uint64 array, the scalar in its place, or else absent.
func (a *argument) at(i int, absent uint64) uint64 {
	switch a.kind {
	case C.GS_INT:
		return uint64(a.scalar)
	case C.GS_ARRAY:
		return whole[uint64](a)[i]
	}
	return absent
}

// configs returns records that python/gosampler/_record.py has packed in Go's own layout. Their
// slices point into memory that Python owns.
func (a *argument) configs() []gosampler.SamplerConfig { return whole[gosampler.SamplerConfig](a) }

// config returns that of row i. One config serves every i.
func (a *argument) config(i int) *gosampler.SamplerConfig {
	configs := a.configs()
	return &configs[min(i, len(configs)-1)]
}

func (a *arguments) Len() int { return int(a.count.scalar) }

func (a *arguments) Source(i int) int { return int(a.rows.at(i, uint64(i))) }

func (a *arguments) Row(i int, row *gosampler.Row) { a.describe(i, a.position(a.Source(i), i), row) }

func (a *arguments) position(logits, mask int) gosampler.Position {
	return masked(logitsOf(&a.logits, &a.format, logits), &a.mask, mask)
}

// masked pairs logits with row i of a mask, which may be absent.
func masked(logits gosampler.Logits, mask *argument, i int) gosampler.Position {
	if mask.given() && mask.itemsize == 1 {
		return gosampler.Position{Logits: logits, Allowed: rowOf[bool](mask, i)}
	}
	return gosampler.Position{Logits: logits, Mask: rowOf[uint32](mask, i)}
}

func (a *arguments) describe(i int, p gosampler.Position, row *gosampler.Row) {
	row.Config = *a.settings.config(i)
	row.Logits, row.Mask, row.Allowed = p.Logits, p.Mask, p.Allowed
	row.History = rowOf[int64](&a.history, i)
	if a.historyEnds.given() {
		row.History = row.History[a.historyEnds.at(i, 0):a.historyEnds.at(i+1, 0)]
	}
	row.PromptLength = int(min(a.promptLength.at(i, 0), gosampler.MaxHistory))
	row.Counts = rowOf[int32](&a.counts, i)
	row.Offset = gosampler.Optional{Value: a.offset.at(i, 0), Set: a.offset.given()}
	row.Stream = a.stream.at(i, uint64(i))
	row.Drifts = rowOf[float64](&a.drifts, i)
	if row.Index = (gosampler.HistoryIndex{}); a.texts.given() {
		whole[text](&a.texts)[i].describe(row)
	}
}

func logitsOf(array, format *argument, i int) gosampler.Logits {
	row := rowOf[byte](array, i)
	return logitsAt(unsafe.Pointer(unsafe.SliceData(row)), len(row)/int(array.itemsize), format)
}

func logitsAt(data unsafe.Pointer, n int, format *argument) (logits gosampler.Logits) {
	switch format.scalar &^ flagProbs {
	case formatFloat16:
		logits = gosampler.Float16(unsafe.Slice((*uint16)(data), n))
	case formatBFloat16:
		logits = gosampler.BFloat16(unsafe.Slice((*uint16)(data), n))
	default:
		logits = gosampler.Float32(unsafe.Slice((*float32)(data), n))
	}
	if format.scalar&flagProbs != 0 {
		return logits.AsProbs()
	}
	return logits
}
