//go:build pybind && cuda

package main

// #include "call.h"
import "C"

import (
	"errors"
	"fmt"
	"slices"
	"sync"

	"gosampler/gosampler"
	"gosampler/kernels/cuda"
)

var (
	chooseOp  = sync.OnceValue(func() C.uint64_t { return C.uint64_t(numbers["choose"]) })
	deviceOps = sync.OnceValue(func() map[int]cuda.Op {
		return map[int]cuda.Op{
			numbers["sample"]: cuda.Sample, numbers["sample_detailed"]: cuda.Sample, numbers["verify"]: cuda.Verify,
			numbers["logprobs"]: cuda.Logprobs, numbers["logprob_gradients"]: cuda.Gradients,
			numbers["filter_logits"]: cuda.FilterLogits, numbers["probs"]: cuda.Probs,
			numbers["log_softmax"]: cuda.LogSoftmax, numbers["apply_penalties"]: cuda.Penalties,
		}
	})
)

var errHostOffset = errors.New("a CUDA graph would replay the same noise under a seed with an offset on the " +
	"host: pass offset as a tensor on the device, and advance it")

// An override is a field of the config that a tensor holds.
type override struct {
	place int
	tensor
}

func (d *onDevice) launch(job *cuda.Job) error {
	c, rows := &job.Call, d.Len()
	op, known := deviceOps()[int(d.arguments.op.scalar)]
	if !known {
		return fmt.Errorf("operation %d has no kernel", d.arguments.op.scalar)
	}
	c.Op, c.Places, c.SourceRows = op, 1, rows
	describeModel(job, &c.Target, &d.logits, &d.format, &d.mask, &d.settings)
	for _, field := range whole[override](&d.overrides) {
		c.Overrides[field.place] = field.column()
	}
	if c.Rows = d.rows.column(job, cuda.Int64); c.Rows.Given() {
		c.SourceRows = int(d.logits.tensor().shape[0] * d.logits.tensor().shape[1])
	}
	c.History, c.HistoryEnds = d.history.matrix(job, cuda.Int64), d.historyEnds.column(job, cuda.Int64)
	c.PromptLength, c.Counts = d.promptLength.column(job, cuda.Uint64), d.counts.matrix(job, cuda.Int32)
	c.Offset, c.Stream = d.offset.column(job, cuda.Uint64), d.stream.column(job, cuda.Uint64)
	c.Texts, c.Values, c.RawLogprobs, c.Kept = d.texts.address(), d.out.address(), d.rawLogprobs.address(), d.kept.address()
	if op == cuda.Logprobs || op == cuda.Gradients {
		c.GivenTokens = d.tokens.column(job, cuda.Int64)
	} else {
		c.Tokens = d.tokens.address()
	}
	if c.TopIDs, c.TopValues = d.topIDs.address(), d.topLogprobs.address(); d.topIDs.given() {
		c.TopCount = int(d.topIDs.tensor().shape[2])
	}
	if op == cuda.Verify {
		d.describeDrafts(job)
	}
	if err := d.validate(job); err != nil {
		return err
	}
	return job.Serve(rows)
}

func describeModel(job *cuda.Job, model *cuda.Model, logits, format, mask, settings *argument) {
	model.Logits, model.Mask = logitsOnDevice(job, logits, format), maskOnDevice(job, mask)
	model.AsProbs = flag(format.scalar&flagProbs != 0)
	configs := settings.configs()
	for i := range configs {
		c := &configs[i]
		cuda.AddSettings(job, cuda.Settings{
			Temperature: c.Temperature, TopK: c.TopK, TopP: c.TopP, MinP: c.MinP, MinTokens: c.MinTokensToKeep,
			Repetition: c.RepetitionPenalty, Presence: c.PresencePenalty, Frequency: c.FrequencyPenalty,
			Window: c.PenaltyWindow, Seed: c.Seed.Value, Seeded: flag(c.Seed.Set), Order: int(c.FilterOrder),
		}, c.SuppressTokens, c.LogitBias)
	}
	job.GiveSettings(model)
}

func (d *onDevice) describeDrafts(job *cuda.Job) {
	c := &job.Call
	c.Places, c.Method = int(d.places.scalar), int(d.method.scalar)
	c.Drafts, c.Parents = d.drafts.matrix(job, cuda.Int64), d.parents.matrix(job, cuda.Int64)
	c.DraftLengths = d.draftLengths.column(job, cuda.Uint64)
	if d.draftLogits.given() {
		describeModel(job, &c.Drafter, &d.draftLogits, &d.draftFormat, &d.draftMask, &d.draftSettings)
	}
	c.Accepted, c.NextOffsets, c.Nodes = d.accepted.address(), d.nextOffsets.address(), d.nodes.address()
}

func unreadPosition(model *cuda.Model, format *argument) gosampler.Position {
	logits := logitsAt(nowhere, int(model.Logits.Width), format)
	if model.Mask.Kind == cuda.Bool {
		return gosampler.Position{Logits: logits, Allowed: unread[bool](&model.Mask)}
	}
	return gosampler.Position{Logits: logits, Mask: unread[uint32](&model.Mask)}
}

// validate puts what the host knows of the rows through the checks of the CPU path.
func (d *onDevice) validate(job *cuda.Job) error {
	c, position := &job.Call, unreadPosition(&job.Call.Target, &d.format)
	draws := c.Op == cuda.Sample || c.Op == cuda.Verify
	hostOffset := d.offset.kind == C.GS_INT || d.offset.kind == C.GS_ARRAY
	distinct := max(len(d.settings.configs()), len(d.draftSettings.configs()))
	if d.parents.kind == C.GS_ARRAY || d.offset.kind == C.GS_ARRAY {
		distinct = d.Len()
	}
	row := gosampler.Row{
		Logits: position.Logits, Mask: position.Mask, Allowed: position.Allowed,
		History: unread[int64](&c.History), Counts: unread[int32](&c.Counts),
	}
	for i := range distinct {
		row.Config = *d.settings.config(i)
		row.Offset = gosampler.Optional{Value: d.offset.at(i, 0), Set: d.offset.given() || d.texts.given()}
		err := row.Validate(draws)
		if err == nil && c.Op == cuda.Verify {
			err = d.validateDraft(job, i, &row, position)
		}
		if err == nil && draws && job.InGraph && hostOffset && row.Config.Seed.Set && row.Config.Temperature != 0 {
			err = errHostOffset
		}
		if err != nil && distinct > 1 {
			return fmt.Errorf("row %d: %w", i, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (d *onDevice) validateDraft(job *cuda.Job, i int, row *gosampler.Row, target gosampler.Position) error {
	n := job.Call.Places - 1
	draft := gosampler.Draft{Tokens: make([]int64, n), After: slices.Repeat([]gosampler.Position{target}, n)}
	if d.parents.kind == C.GS_ARRAY {
		draft.Parents = rowOf[int64](&d.parents, i)
	}
	if d.draftLogits.given() {
		draft.Config = *d.draftSettings.config(i)
		draft.From = slices.Repeat([]gosampler.Position{unreadPosition(&job.Call.Drafter, &d.draftFormat)}, n)
	}
	return draft.Validate(row, gosampler.Method(d.method.scalar))
}

func (c *choosing) launch(job *cuda.Job) error {
	scores, r := c.scores.tensor(), &job.Routing
	r.Scores, r.Rows, r.K = scores.matrix(), int(scores.shape[0]*scores.shape[1]), int(c.k.scalar)
	r.Indices, r.Values, r.Bias = c.indices.address(), c.values.address(), c.bias.matrix(job, cuda.Float32)
	r.Scoring, r.Groups, r.KeptGroups, r.Scale = cuda.NoScoring, 1, 1, 1
	if c.router.given() {
		router := whole[routerRecord](&c.router)[0].with(unread[float32](&r.Bias))
		if err := router.Validate(int(r.Scores.Width), r.K); err != nil {
			return err
		}
		r.Scoring, r.Groups, r.KeptGroups = int(router.Scoring), router.NumGroups, router.TopKGroups
		r.Renormalize, r.Scale = flag(router.Renormalize), router.Scale
	}
	return job.Choose()
}
