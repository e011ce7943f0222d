// Reading one distribution with several thread blocks, of which the last one goes on with it.
#pragma once

#include "race.cuh"

// What a later kernel needs to know of a slot.
struct Header {
    View view;
    Kept kept;
    Status status;
    // For writing.
    float factor, offset, repetition;
    // For verifying.
    int token, matched_depth;
    double log_mass, log_prob, reach;
};

static_assert(sizeof(Header) <= HEADER_BYTES, "");

INLINE char *slot_memory(const Call &call, i64 i, int slot) {
    return (char *)call.scratch + (i - call.first_row) * call.row_bytes + slot * call.slot.size;
}

INLINE Header &header_of(const Call &call, i64 i, int slot) { return *(Header *)slot_memory(call, i, slot); }

template <class T>
INLINE T *result_row(u64 results, i64 i, i64 width) { return (T *)results + i * width; }

INLINE Span part_of(const Call &call, int part) {
    int blocks = blocks_in(row.logits.width), parts = call.parts;
    return {blocks * part / parts, blocks * (part + 1) / parts};
}

INLINE Span ids_in(Span blocks) { return {blocks.lo * BLOCK, min(blocks.hi * BLOCK, row.logits.width)}; }

// Whether a draw will want to know the row's mass roughly, and sums can tell it.
INLINE bool wants_sums(bool as_probs) {
    double temperature = row.settings.temperature;
    return leaves_top_p_pending() && row.settings.order != ORDER_LLAMA &&
           (as_probs ? temperature == 1 : within(temperature, COLDEST, HOTTEST));
}

// Reads this block's part of the described row. The block that gets true has the view and a status.
INLINE bool load(const Call &call, char *memory, int part, bool draws, Status &status) {
    Span blocks = part_of(call, part);
    Line values = row.logits;
    bool edits = row.has_edits(), as_probs = row.as_probs && !row.takes_logs(), spoiled = false;
    if (edits) {
        Span ids = ids_in(blocks);
        int *counts = (int *)(memory + call.slot.counts);
        if (call.op == OP_GRADIENTS && row.penalizes_past()) {  // it will read them all
            for (int id = ids.lo + thread(); id < ids.hi; id += THREADS) counts[id] = 0;
        }
        values = {memory + call.slot.edited, F32, values.width};
        spoiled = apply_edits((float *)values.data, counts, ids).spoiled;
    }
    Summary summary = {(u32 *)(memory + call.slot.tops), nullptr, 0, as_probs};
    if (draws && wants_sums(as_probs)) {
        summary.sums = (float *)(memory + call.slot.sums), summary.slope = (float)LOG2E / (float)row.settings.temperature;
    }
    spoiled |= summarize(summary, values, blocks) && !edits;
    if (!arrives_last((u64 *)(memory + call.slot.marks), call.tag, part, call.parts, spoiled)) return false;
    open_view(row.logits, row.as_probs, values, summary, first_temperature(), call.op == OP_TOPK);
    status = spoiled ? SPOILED : view.max < view.least() ? NO_TOKEN_LEFT : VALID;
    return true;
}

// Makes the softmax of the logits as given the view, and returns the logarithm of its mass.
OUTLINE double open_raw() {
    if (view.values.data == view.raw.data) {
        temper(1);
    } else {
        open_alone(view.raw, view.raw_as_probs, view.summary.tops);
    }
    return portable_ln(mass_from(view.everything()));
}
