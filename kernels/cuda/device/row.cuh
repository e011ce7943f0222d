// Everything that decides one distribution, gathered from the Call and checked.
#pragma once

#include "arrays.cuh"
#include "noise.cuh"

// The drafts of one row: a chain, or a tree if it has parents.
struct Drafts {
    Line tokens, parents;
    int length;

    INLINE i64 token(int node) const { return node < length ? tokens.integer(node) : -1; }

    INLINE int parent(int node) const {
        if (parents.kind == ABSENT) return node - 1;
        return node < parents.width ? (int)parents.integer(node) : -1;
    }
};

struct Row {
    Settings settings;
    Line logits, mask, counts, history;
    i64 history_start;
    int history_length, prompt_length;
    Drafts drafts;
    int node, depth;  // the last draft that this position has seen, and how many
    NoiseKey key;
    bool as_probs, bad;

    INLINE bool counts_tokens() const { return settings.presence != 0 || settings.frequency != 0; }
    INLINE bool penalizes() const { return settings.repetition != 1 || counts_tokens(); }
    INLINE bool takes_logs() const { return as_probs && (settings.bias_count || counts_tokens()); }
    INLINE int past_length() const { return history_length + depth; }
    INLINE bool penalizes_past() const { return penalizes() && past_length(); }

    INLINE bool has_edits() const {
        return mask.kind != ABSENT || settings.suppress_count || settings.bias_count || takes_logs() || penalizes_past();
    }

    // The history, then the drafts that lead here.
    INLINE i64 past(int i) const {
        if (i < history_length) return history.integer(history_start + i);
        if (drafts.parents.kind == ABSENT) return drafts.token(i - history_length);
        int ancestor = node;
        for (int place = past_length() - 1; place > i; place--) ancestor = drafts.parent(ancestor);
        return drafts.token(ancestor);
    }
};

__shared__ Row row;

// Makes a graph's unseeded draws differ from replay to replay.
__device__ u64 draws_in_graphs;

INLINE bool within(double x, double lo, double hi) { return lo <= x && x <= hi; }

// As SamplerConfig.Validate, for the values that only the device has seen.
INLINE bool is_valid(const Settings &s, bool as_probs) {
    return within(s.temperature, 0, MAX_DOUBLE) && s.top_k >= -1 && within(s.top_p, 0, 1) && within(s.min_p, 0, 1) &&
           s.min_tokens >= 1 && within(s.repetition, LEAST_FLOAT, MAX_FLOAT) && fabs(s.presence) <= MAX_FLOAT &&
           fabs(s.frequency) <= MAX_FLOAT && s.window >= 0 && (!as_probs || s.repetition == 1);
}

// Copies one word of the settings, and returns false if its override is out of range.
INLINE bool read_setting(const Call &call, const Model &model, i64 i, int word) {
    constexpr int SEED = 9, SEEDED = 10, REALS = 0b11101101;  // a bit for each word that is a double
    const Settings *base = model.per_row ? (const Settings *)model.per_row + i : &model.shared;
    u64 bits = ((const u64 *)base)[word];
    bool fits = true;
    const Array &override = call.overrides[word < OVERRIDES ? word : SEED];
    if (&model == &call.target && word <= SEEDED && override.kind != ABSENT) {
        Line line = line_of(override, i);
        if (REALS >> word & 1) {
            bits = __double_as_longlong(line.real(0));
        } else {
            i64 number = line.integer(0);
            bool is_unsigned = line.kind == U64;
            fits = word < SEED ? number >= 0 || !is_unsigned : number >= -1 || is_unsigned;
            bits = word == SEEDED ? number != -1 || is_unsigned : number;
        }
    }
    ((u64 *)&row.settings)[word] = bits;  // a barrier comes before any read as a double
    return fits;
}

INLINE void read_history(const Call &call, i64 i) {
    row.history = line_of(call.history, i);
    u64 length = row.history.width, prompt_length;
    row.history_start = 0;
    if (call.texts) {
        Text text = ((const Text *)call.texts)[i];
        row.bad |= text.length + call.places > row.history.width;  // replays have used up its room
        length = text.length, prompt_length = text.prompt_length;
        row.key.offset = text.offset, row.key.stream = text.stream;
    } else {
        if (call.history_ends.kind != ABSENT) {
            row.history_start = counter_of(call.history_ends, i, 0, row.bad);
            length = counter_of(call.history_ends, i + 1, 0, row.bad) - row.history_start;
        }
        prompt_length = counter_of(call.prompt_length, i, 0, row.bad);
        row.key.offset = counter_of(call.offset, i, 0, row.bad);
        row.key.stream = counter_of(call.stream, i, i, row.bad);
    }
    row.history_length = length, row.prompt_length = min(prompt_length, length);
}

INLINE void read_drafts(const Call &call, i64 i, int place) {
    row.node = place - 1, row.depth = place;
    row.drafts = {line_of(call.drafts, i), line_of(call.parents, i), 0};
    if (call.op != OP_VERIFY) return;
    u64 length = counter_of(call.draft_lengths, i, call.drafts.width, row.bad);
    row.bad |= length >= (u64)call.places || row.key.offset > (~0ull >> 1) - call.places;
    row.drafts.length = min(length, (u64)call.drafts.width);
    if (call.parents.kind == ABSENT) return;
    for (int node = 0; node < call.parents.width; node++) {
        i64 parent = row.drafts.parents.integer(node);
        row.bad |= parent < (call.parents.kind == U64 ? 0 : -1) || parent >= node;
    }
    row.depth = 0;
    for (int node = row.node; node >= 0 && !row.bad; node = row.drafts.parent(node)) row.depth++;
}

// Fills row for output i. The slots of a verification are the target's places, then the drafter's.
// Returns false if a value on the device is out of range.
OUTLINE bool describe(const Call &call, i64 i, int slot) {
    static_assert(sizeof(Settings) == 8 * WARPS, "one warp reads each word");
    bool drafter = slot >= call.places, fits = true;
    const Model &model = drafter ? call.drafter : call.target;
    if (lane() == 0) fits = read_setting(call, model, i, warp());
    if (thread() == THREADS - 1) {
        int place = drafter ? slot - call.places : slot, places = call.places - drafter;
        row.bad = false, row.as_probs = model.as_probs;
        u64 source = counter_of(call.rows, i, i, row.bad);
        row.bad |= source >= (u64)call.source_rows;
        row.logits = line_of(model.logits, (row.bad ? 0 : source) * places + place);
        row.mask = line_of(model.mask, i * places + place);
        row.counts = line_of(call.counts, i);
        read_history(call, i);
        read_drafts(call, i, place);
        row.key.seed = mix(call.entropy + i + (call.in_graph ? mix(atomicAdd(&draws_in_graphs, 1ull)) : 0));
        fits = !row.bad;
    }
    return __syncthreads_and(fits) && is_valid(row.settings, row.as_probs);
}

INLINE NoiseKey noise_key() { return {row.settings.seeded ? row.settings.seed : row.key.seed, row.key.stream, row.key.offset}; }

// Appends a token to row i of a Sampler. One thread calls it.
INLINE void advance(const Call &call, i64 i, i64 token) {
    if (!call.texts) return;
    Text &text = ((Text *)call.texts)[i];
    ((i64 *)row.history.data)[text.length++] = token;
    text.offset++;
}
