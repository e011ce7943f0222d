//go:build cuda

package cuda

import (
	"crypto/rand"
	"encoding/binary"
	"fmt"
	"math"
)

const (
	// A batch whose scratch would pass this is served in several launches.
	scratchBudget = 256 << 20
	// One warp chooses among so few scores.
	shortWidth, shortK = 2048, 32
	maxRows            = math.MaxInt32
)

func ceilDiv(a, b int) int { return (a + b - 1) / b }

// refuse returns why so many rows are not launched, which is no error for none.
func refuse(rows int) error {
	if rows == 0 {
		return nil
	}
	return fmt.Errorf("the number of rows on a GPU must be at most %d, got %d", maxRows, rows)
}

// Serve launches j.Call for so many rows.
func (j *Job) Serve(rows int) error {
	if rows == 0 || rows*j.Call.Places > maxRows {
		return refuse(rows * j.Call.Places)
	}
	perLaunch := j.plan(rows)
	if ready, err := j.start(); !ready {
		return err
	}
	return j.serve(rows, perLaunch)
}

// plan lays out the scratch, and returns the number of rows in a launch.
func (j *Job) plan(rows int) int {
	c := &j.Call
	width, residual := int(c.Target.Logits.Width), 0
	c.slotsPerRow = c.Places
	if c.Drafter.Logits.Given() && c.Method != methodCoupled {
		c.slotsPerRow, residual = 2*c.Places-1, aligned(4*width)
		width = max(width, int(c.Drafter.Logits.Width))
	}
	blocks := ceilDiv(width, blockSize)
	// Small batches split each row, so that every multiprocessor reads and every warp has a block.
	c.parts = max(min(j.device.processors/(rows*c.slotsPerRow), ceilDiv(blocks, warps), threads), 1)

	penalizes := j.penalty || c.Overrides[overrideRepetition].Given() ||
		c.Overrides[overridePresence].Given() || c.Overrides[overrideFrequency].Given()
	hasPast := c.History.Given() || c.Op == Verify
	edits := j.edits || c.Target.Mask.Given() || c.Drafter.Mask.Given() || penalizes && (hasPast || c.Target.AsProbs != 0)
	c.slot.size = headerBytes
	place := func(needed bool, bytes int) (start int) {
		if start = c.slot.size; needed {
			c.slot.size += aligned(bytes)
		}
		return start
	}
	c.slot.marks = place(c.parts > 1, 8*c.parts)
	c.slot.tops, c.slot.sums = place(true, 4*blocks), place(true, 4*blocks)
	c.slot.edited, c.slot.counts = place(edits && c.Op != Penalties, 4*width), place(penalizes && hasPast, 4*width)
	c.rowBytes = c.slotsPerRow*c.slot.size + residual

	perLaunch := min(max(scratchBudget/c.rowBytes, 1), rows)
	c.scratch = j.reserve(perLaunch * c.rowBytes)
	var random [16]byte
	rand.Read(random[:])
	c.entropy, c.tag = binary.LittleEndian.Uint64(random[:]), binary.LittleEndian.Uint64(random[8:])&^1|2
	if j.InGraph {
		c.inGraph = 1
	}
	return perLaunch
}

func (j *Job) serve(rows, perLaunch int) (err error) {
	c := &j.Call
	for c.firstRow = 0; err == nil && c.firstRow < rows; c.firstRow += perLaunch {
		count := min(perLaunch, rows-c.firstRow)
		if err = launch(j, serve, count*c.slotsPerRow*c.parts, c); err != nil {
			break
		}
		switch c.Op {
		case Gradients, FilterLogits, Probs, LogSoftmax:
			err = launch(j, writeRows, count*ceilDiv(int(c.Target.Logits.Width), writeTile), c)
		case Verify:
			err = launch(j, judge, count, c)
		}
	}
	return err
}

// Choose launches j.Routing. Long rows take their top k from the sampler's selection.
func (j *Job) Choose() error {
	r, c := &j.Routing, &j.Call
	if r.Rows == 0 || r.Rows > maxRows {
		return refuse(r.Rows)
	}
	choosing, width := r.Scores, int(r.Scores.Width)
	if r.Bias.Given() || r.KeptGroups < r.Groups {
		r.steered = j.reserve(4 * (width + r.Groups) * r.Rows)
		choosing = Array{Data: r.steered, OuterStride: int64(4 * (width + r.Groups)), Inner: 1, Width: r.Scores.Width, Kind: Float32}
	}
	short, perLaunch := width <= shortWidth && r.K <= shortK, 0
	if !short {
		c.Op, c.SourceRows, c.Places, c.TopCount, c.TopIDs = topK, r.Rows, 1, r.K, r.Indices
		c.Target = Model{Logits: choosing, shared: Settings{Temperature: 1, TopP: 1, MinTokens: 1, Repetition: 1}}
		if r.Scoring == NoScoring {
			c.TopValues = r.Values
		}
		perLaunch = j.plan(r.Rows)
	}
	ready, err := j.start()
	if !ready {
		return err
	}
	if short {
		return j.route(stageSteer | stagePick | stageWeigh)
	}
	if r.steered != 0 {
		err = j.route(stageSteer)
	}
	if err == nil {
		err = j.serve(r.Rows, perLaunch)
	}
	if err == nil && r.Scoring != NoScoring {
		err = j.route(stageWeigh)
	}
	return err
}

func (j *Job) route(stages int) error {
	j.Routing.stages = stages
	return launch(j, route, ceilDiv(j.Routing.Rows, warps), &j.Routing)
}
