//go:build pybind

package main

// #include "call.h"
import "C"

import "gosampler/gosampler"

func init() {
	register("verify", (*verification).run)
	register("extend_drafter", (*drafting).extend)
	register("draft", (*drafting).draft)
	registerNumber("max_draft_len", func() int { return gosampler.MAX_DRAFT_LEN })
	register("hash_texts", (*hashing).texts)
	register("hash_vector", (*hashing).vector)
	register("spread_concept", (*hashing).spread)
}

// verification names the positions of "verify", and is the DraftBatch that they describe. Its
// logits and masks have places rows for each row of the batch.
type verification struct {
	arguments
	places, method, drafts, parents, draftLogits, draftFormat, draftMask, draftSettings argument
	accepted, nextOffsets, nodes                                                        argument
}

func (v *verification) Row(i int, row *gosampler.Row) {
	first := i * int(v.places.scalar)
	v.describe(i, v.position(first, first), row)
}

func (v *verification) Draft(i int, draft *gosampler.Draft) {
	n := int(v.places.scalar) - 1
	*draft = gosampler.Draft{
		Tokens: rowOf[int64](&v.drafts, i), Parents: rowOf[int64](&v.parents, i),
		After: make([]gosampler.Position, n), HistoryHasRoom: v.texts.given(),
	}
	for node := range n {
		place := i*(n+1) + node + 1
		draft.After[node] = v.position(place, place)
	}
	if v.draftLogits.given() {
		draft.Config = *v.draftSettings.config(i)
		draft.From = make([]gosampler.Position, n)
		for node := range n {
			draft.From[node] = masked(logitsOf(&v.draftLogits, &v.draftFormat, i*n+node), &v.draftMask, i*n+node)
		}
	}
}

func (v *verification) run(*C.gs_call) error {
	verdicts := gosampler.Verdicts{
		Tokens: whole[int64](&v.tokens), Accepted: whole[int64](&v.accepted), NextOffsets: whole[uint64](&v.nextOffsets),
		Nodes: whole[int64](&v.nodes), Logprobs: whole[float32](&v.out), RawLogprobs: whole[float32](&v.rawLogprobs),
	}
	method := gosampler.Method(v.method.scalar)
	if err := gosampler.Verify(verdicts, v, method); isFatal(err) {
		return err
	}
	texts := whole[text](&v.texts)
	advance(texts, verdicts.Tokens)
	for i := range texts {
		if texts[i].offset = verdicts.NextOffsets[i]; method == gosampler.Block {
			texts[i].floor = texts[i].offset
		}
	}
	return nil
}

// drafting names the positions of the NgramDrafter's operations.
type drafting struct{ op, threads, memory, capacity, ids, minMatch argument }

func (d *drafting) drafter() gosampler.NgramDrafter {
	return gosampler.NgramDrafterIn(whole[int32](&d.memory), int(d.capacity.scalar))
}

// extend gives the size that the memory needs if it is absent.
func (d *drafting) extend(call *C.gs_call) error {
	if !d.memory.given() {
		call.number = C.int64_t(gosampler.NgramDrafterSize(int(d.capacity.scalar)))
		return nil
	}
	drafter := d.drafter()
	return drafter.Extend(whole[int64](&d.ids)...)
}

func (d *drafting) draft(call *C.gs_call) error {
	drafter := d.drafter()
	call.number = C.int64_t(len(drafter.Draft(whole[int64](&d.ids), int(d.minMatch.scalar))))
	return nil
}

// hashing names the positions of the operations on concepts.
type hashing struct{ op, threads, input, bounds, out argument }

func (h *hashing) texts(*C.gs_call) error {
	hashes := whole[uint64](&h.out)
	for i := range hashes {
		hashes[i] = gosampler.ConceptHash(whole[byte](&h.input)[h.bounds.at(i, 0):h.bounds.at(i+1, 0)])
	}
	return nil
}

func (h *hashing) vector(*C.gs_call) error {
	whole[uint64](&h.out)[0] = gosampler.ConceptVectorHash([10]float32(whole[float32](&h.input)))
	return nil
}

func (h *hashing) spread(call *C.gs_call) error {
	call.number = C.int64_t(gosampler.SpreadConcept(uint64(h.input.scalar), int(h.bounds.scalar)))
	return nil
}
