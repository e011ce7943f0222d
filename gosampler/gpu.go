package gosampler

import "slices"

// What a launcher of the GPU kernels needs to know. None of it reads the memory of a row.

var stepsOnGPU = []*step{&temperature, &topK, &topP, &minP, greedySteps[0]}

// HasGPUKernels reports whether kernels/cuda knows every rule that the config turns on.
func (c *SamplerConfig) HasGPUKernels() bool {
	for _, step := range c.steps() {
		if step.on(c) && !slices.Contains(stepsOnGPU, step) {
			return false
		}
	}
	return c.NoRepeatNgramSize == 0 && c.DynatempRange == 0 && !c.usesDry() && !c.learns()
}

// Validate returns the error that a call would, given whether it draws a token.
func (r *Row) Validate(draws bool) error {
	if draws {
		return r.validateDraw()
	}
	return r.validateEdits()
}

// Validate returns the error that [Verify] would, for a row that is valid itself.
func (d *Draft) Validate(row *Row, method Method) error {
	return d.validate(row, method, len(d.Tokens)+1)
}

// Validate returns the error that routing to k of so many experts would.
func (r *Router) Validate(experts, k int) error { return r.validate(experts, k) }
