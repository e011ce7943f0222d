package gosampler

import (
	"errors"
	"fmt"
	"math"

	"gosampler/kernels/scalar"
)

// Details receives the results of [SampleDetailed], row after row. Each slice but Tokens may be nil.
type Details struct {
	Tokens []int64
	// Logprobs is of each token under the distribution that it was drawn from.
	Logprobs []float32
	// RawLogprobs is of each token under the softmax of the logits as given.
	RawLogprobs []float32
	// TopIDs and TopLogprobs hold, for each row, equally many of the likeliest tokens of that same
	// softmax, lowest id first on a tie. Past the last finite logit they hold -1 and -Inf.
	TopIDs      []int64
	TopLogprobs []float32
	// Kept holds each row's kept set in the form of Row.Mask.
	Kept []uint32
}

// SampleDetailed draws the tokens of [SampleBatch], and reports invalid rows as that does. Their
// log-probabilities are NaN, their top ids -1 and their kept sets empty.
func SampleDetailed(dst Details, batch Batch) error {
	return job{batch: batch, serve: serveDetails, check: checkDetails, draws: true, weighs: true, details: dst}.run()
}

func maskWords(vocab int) int { return (vocab + 31) / 32 }

func checkDetails(_ *Workspace, j *job, vocab int) error {
	d, rows := &j.details, j.batch.Len()
	fits := func(length, each int) bool { return length == 0 || length == rows*each }
	if len(d.Tokens) != rows || !fits(len(d.Logprobs), 1) || !fits(len(d.RawLogprobs), 1) ||
		len(d.TopIDs)%rows != 0 || len(d.TopLogprobs) != len(d.TopIDs) || !fits(len(d.Kept), maskWords(vocab)) {
		return errors.New("the slices of Details do not fit the batch")
	}
	return nil
}

func serveDetails(w *Workspace, j *job, i int) error {
	all, rows, row := &j.details, len(j.details.Tokens), &w.row
	d := Details{
		share(all.Tokens, i, rows), share(all.Logprobs, i, rows), share(all.RawLogprobs, i, rows),
		share(all.TopIDs, i, rows), share(all.TopLogprobs, i, rows), share(all.Kept, i, rows),
	}
	clear(d.Kept)
	fill(d.TopIDs, -1)
	if err := w.view.load(row); err != nil {
		d.Tokens[0] = -1
		fill(d.Logprobs, nan)
		fill(d.RawLogprobs, nan)
		fill(d.TopLogprobs, nan)
		return err
	}
	if w.filter(row); len(d.Logprobs)+len(d.Kept) > 0 {
		w.resolveTopP()
	}
	token := int64(w.draw(w.noiseFor(row)))
	w.learn(row, int(token))
	if d.Tokens[0] = token; len(d.Logprobs) > 0 {
		d.Logprobs[0] = float32(w.logprob(token, ln(w.keptMass())))
	}
	if len(d.Kept) > 0 {
		for b := range w.view.blocksAtLeast(w.kept.value) {
			kept := w.keptBits(b, w.kept)
			copy(d.Kept[b*blockSize/32:], reinterpret[uint32](kept[:]))
		}
	}
	if len(d.RawLogprobs)+len(d.TopIDs) > 0 {
		w.describeRaw(&d, row.Logits, token)
	}
	return nil
}

func (w *Workspace) describeRaw(d *Details, logits Logits, token int64) {
	plain := Row{Logits: logits, Config: DefaultConfig()}
	if !w.view.pristine() {
		w.view.load(&plain) // valid, since the edited row was
		w.start(1, 1)
	}
	w.kept, w.pendingTopP = w.everything(), false
	w.temper(1)
	logMass := ln(w.keptMass())
	fill(d.RawLogprobs, float32(w.logprob(token, logMass)))
	if len(d.TopIDs) == 0 {
		return
	}
	fill(d.TopLogprobs, scalar.NegInf)
	for place, top := range w.topTokens(len(d.TopIDs)) {
		d.TopIDs[place], d.TopLogprobs[place] = int64(rankedID(top)), float32(w.scoreOf(rankedValue(top))-logMass)
	}
}

// keeps reports whether the filtered row can draw a token, which may lie past its end.
func (w *Workspace) keeps(token int64) bool {
	if token >= int64(w.view.source.Len()) {
		return false
	}
	place := cut{w.view.value(int(token)), int(token)}
	return w.kept.keeps(place) && (!w.pendingTopP || w.inNucleus(place))
}

// logprob needs the logarithm of the row's kept mass.
func (w *Workspace) logprob(token int64, logMass float64) float64 {
	if !w.keeps(token) {
		return math.Inf(-1)
	}
	return w.scoreOf(w.view.value(int(token))) - logMass
}

// Logprobs scores one given token in each row, under the distribution that [SampleBatch] draws from.
// A token that is not kept gets -Inf. A negative token is padding: it gets 0, and its row is not
// read. Invalid rows get NaN and are reported as in [SampleBatch].
func Logprobs(dst []float32, tokens []int64, batch Batch) error {
	if len(dst) != batch.Len() {
		return mustBe("the length of dst", fmt.Sprint(batch.Len()), len(dst))
	}
	return job{batch: batch, serve: serveLogprob, check: checkTokens, vet: (*Row).validateScoring, weighs: true, tokens: tokens, values: dst}.run()
}

func checkTokens(_ *Workspace, j *job, vocab int) error {
	if len(j.tokens) != j.batch.Len() {
		return mustBe("the number of tokens", fmt.Sprint(j.batch.Len()), len(j.tokens))
	}
	for _, token := range j.tokens {
		if token >= int64(vocab) {
			return mustBe("each of tokens", fmt.Sprint("below ", vocab), token)
		}
	}
	return nil
}

func serveLogprob(w *Workspace, j *job, i int) error {
	if j.values[i] = 0; j.tokens[i] < 0 {
		return nil
	}
	if err := w.view.load(&w.row); err != nil {
		j.values[i] = nan
		return err
	}
	w.filterFully(&w.row)
	j.values[i] = float32(w.logprob(j.tokens[i], ln(w.keptMass())))
	return nil
}

// LogprobGradients writes the gradient of each result of [Logprobs] with respect to its row's
// logits, with the kept set held fixed. It is 0 where that result is not finite, or is a constant.
func LogprobGradients(dst []float32, tokens []int64, batch Batch) error {
	return job{
		batch: batch, serve: serveGradient, check: checkTokens, vet: (*Row).validateGradient,
		writes: true, rereads: true, tokens: tokens, values: dst,
	}.run()
}

func serveGradient(w *Workspace, j *job, i int) error {
	row, token := &w.row, j.tokens[i]
	dst, temperature := share(j.values, i, len(j.tokens)), row.Config.Temperature
	if token < 0 || temperature == 0 {
		clear(dst)
		return nil
	}
	if err := w.view.load(row); err != nil || w.view.infinite {
		clear(dst)
		return err
	}
	if w.filterFully(row); float32(w.logprob(token, 0)) == scalar.NegInf {
		clear(dst)
		return nil
	}
	slope := min(1/temperature, math.MaxFloat32)
	w.writeWeights(dst, -slope/w.keptMass())
	dst[token] += float32(slope)
	if e := &w.view.edits; row.Config.RepetitionPenalty != 1 {
		for b := range e.seen {
			if !anySet(e.seen, b) {
				continue
			}
			raw := w.view.raw(b)
			for i := range setBits(e.seen[b][:]) {
				dst[b*blockSize+i] *= e.repetitionSlope(b*blockSize+i, raw[i])
			}
		}
	}
	return nil
}
