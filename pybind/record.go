//go:build pybind

package main

import "gosampler/gosampler"

// record is a SamplerConfig as python/gosampler/_record.py packs it, in Go's own layout. Its slices
// point into memory that Python owns.
type record gosampler.SamplerConfig

func (r *record) unpack(c *gosampler.SamplerConfig) { *c = gosampler.SamplerConfig(*r) }
