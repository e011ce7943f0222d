// Bias, penalties and bans. A thread block writes its part of the row with them applied.
#pragma once

#include "row.cuh"

struct Span {
    int lo, hi;
    INLINE bool holds(i64 id) const { return lo <= id && id < hi; }
};

INLINE bool spoils(float value, bool as_probs) { return as_probs ? !(value >= 0) : value != value; }

INLINE bool is_allowed(const Line &mask, int id) {
    if (mask.kind == ABSENT) return true;
    return mask.kind == BOOL ? mask.at<unsigned char>(id) != 0 : mask.at<u32>(id / 32) >> id % 32 & 1;
}

// What probabilities are divided by before their logarithms are taken.
INLINE float log_reference() {
    float top = 0;
    for (int id = thread(); id < row.logits.width; id += THREADS) top = fmaxf(top, row.logits.value(id));
    top = reduce(top, Larger());
    return top > 0 && top < INF ? top : 1;
}

// Returns whether this thread met a value that makes the row invalid.
INLINE bool copy_allowed(float *edited, Span span) {
    const Line logits = row.logits, mask = row.mask;
    float reference = row.takes_logs() ? log_reference() : 0;
    bool spoiled = false;
    for (int block = blocks_in(span.lo) + warp(); block < blocks_in(span.hi); block += WARPS) {
        Share share = fetch(logits, block);
        __syncwarp();  // in place, a lane past the end reads what another one writes
#pragma unroll
        for (int j = 0; j < PER_LANE; j++) {
            int id = lane_id(block, j);
            float value = widen(logits.kind, share.bits[j]);
            spoiled |= spoils(value, row.as_probs);
            if (reference && value != INF) value = log_ratio(value, reference);
            if (id < span.hi) edited[id] = is_allowed(mask, id) ? value : -INF;
        }
    }
    return spoiled;
}

INLINE float penalized(float x, int count) {
    const Settings &s = row.settings;
    x = __float_as_uint(x) >> 31 ? x * (float)s.repetition : x / (float)s.repetition;
    return count > 0 && x - x == 0 ? x - (float)s.frequency * (float)count - (float)s.presence : x;
}

// Returns the position from which the past holds its last window ids that are not padding.
INLINE int window_start() {
    if (row.settings.window == 0 || row.settings.window >= row.past_length()) return 0;
    for (int end = row.past_length(), needed = row.settings.window; end > 0; end -= THREADS) {
        int position = end - 1 - thread();
        int counts = position >= 0 && Span{0, row.logits.width}.holds(row.past(position));
        int found = __syncthreads_count(counts);
        if (found >= needed) return reduce(running_sum(counts) == needed ? position : -1, Larger());
        needed -= found;
    }
    return 0;
}

// What is left in counts for an id in the past, by the sign of its logit.
enum { SEEN_POSITIVE = -1, SEEN_OTHER = -2 };

// counts starts out dirty, and only the entries of ids in the past are touched.
INLINE void penalize_past(float *edited, int *counts, Span span) {
    int start = window_start();
#pragma unroll 1
    for (int pass = 0; pass < 3; pass++) {
        __syncthreads();
        for (int position = start + thread(); position < row.past_length(); position += THREADS) {
            i64 id = row.past(position);
            if (!span.holds(id)) continue;
            if (pass == 0) {
                atomicExch(&counts[id], 0);
            } else if (pass == 1) {
                if (position >= row.prompt_length) atomicAdd(&counts[id], 1);
            } else if (int count = atomicMin(&counts[id], (int)SEEN_POSITIVE); count >= 0) {
                if (!(edited[id] > 0)) atomicMin(&counts[id], (int)SEEN_OTHER);
                edited[id] = penalized(edited[id], count);
            }
        }
    }
}

// Returns whether this thread met a count out of range.
INLINE bool penalize_counted(float *edited, Span span) {
    bool bad = false;
    __syncthreads();
    for (int id = span.lo + thread(); id < span.hi; id += THREADS) {
        i64 count = row.counts.integer(id);
        bad |= count < 0 || count > 1 << 30;
        if (count > 0) edited[id] = penalized(edited[id], count);
    }
    return bad;
}

struct Findings {
    bool spoiled, bad_count;
};

OUTLINE Findings apply_edits(float *edited, int *counts, Span span) {
    const Settings &s = row.settings;
    Findings findings = {copy_allowed(edited, span), false};
    __syncthreads();
    for (i64 i = thread(); i < s.bias_count; i += THREADS) {
        Bias bias = ((const Bias *)s.bias)[i];
        if (!span.holds(bias.id)) continue;
        float value = edited[bias.id], sum = value + (float)bias.amount;
        edited[bias.id] = sum != sum && value == value ? -INF : sum;  // a ban beats +inf
    }
    __syncthreads();
    for (i64 i = thread(); i < s.suppress_count; i += THREADS) {
        i64 id = ((const i64 *)s.suppress)[i];
        if (span.holds(id)) atomicExch(&edited[id], -INF);
    }
    if (row.counts.kind != ABSENT) {
        findings.bad_count = penalize_counted(edited, span);
    } else if (row.penalizes_past()) {
        penalize_past(edited, counts, span);
    }
    __syncthreads();
    return findings;
}
