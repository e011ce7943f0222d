//go:build pybind

package main

// #include "call.h"
import "C"

import (
	"unsafe"

	"gosampler/gosampler"
)

func init() { register("choose", (*choosing).run) }

// choosing names the positions of "choose". The scores have one or two axes and no negative stride.
type choosing struct{ op, threads, scores, format, k, indices, values, router, bias argument }

// routerRecord is a Router as python/gosampler/_routing.py packs it.
type routerRecord struct {
	scoring                            gosampler.Scoring
	numGroups, topKGroups, renormalize int
	scale                              float64
}

func (r routerRecord) with(bias []float32) gosampler.Router {
	return gosampler.Router{
		Scoring: r.scoring, Bias: bias, NumGroups: r.numGroups, TopKGroups: r.topKGroups,
		Renormalize: r.renormalize != 0, Scale: r.scale,
	}
}

func (c *choosing) run(*C.gs_call) error {
	shape, strides := unsafe.Slice(c.scores.shape, c.scores.ndim), unsafe.Slice(c.scores.strides, c.scores.ndim)
	scores := gosampler.Matrix{Rows: 1, Width: int(shape[len(shape)-1])}
	if len(shape) == 2 {
		scores.Rows = int(shape[0])
	}
	if scores.Rows > 1 {
		scores.Stride = int(strides[0] / c.scores.itemsize)
	}
	scores.Values = logitsAt(c.scores.data, (scores.Rows-1)*scores.Stride+scores.Width, &c.format)
	values, indices, k := whole[float32](&c.values), whole[int64](&c.indices), int(c.k.scalar)
	if !c.router.given() {
		return gosampler.TopKBatch(values, indices, scores, k)
	}
	router := whole[routerRecord](&c.router)[0].with(whole[float32](&c.bias))
	return gosampler.RouteBatch(values, indices, scores, k, router)
}
