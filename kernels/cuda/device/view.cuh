// A summarised row, and the ways to visit its tokens above a floor.
#pragma once

#include "summary.cuh"

enum Status { VALID, SPOILED, NO_TOKEN_LEFT, BAD_ARGUMENT };

struct View {
    Line raw, values;  // before and after the edits
    Summary summary;   // of the values
    bool raw_as_probs;
    bool infinite;  // the row held +inf, and is shown as 0 there and -inf elsewhere
    float max;
    Tempering tempering;

    INLINE int blocks() const { return blocks_in(values.width); }
    INLINE float least() const { return summary.as_probs ? LEAST_FLOAT : -MAX_FLOAT; }
    INLINE Token everything() const { return floor_of(least()); }
    INLINE float shown(float value) const { return !infinite ? value : value == INF ? 0 : -INF; }
    INLINE float logit(float value) const { return summary.as_probs ? log_ratio(value, max) : value; }
    INLINE u64 weight(float value) const { return tempering.weight(logit(value)); }
    INLINE bool opens(int block, Token floor) const { return summary.tops[block] >= floor >> 24; }

    // An id past the end is below every floor.
    INLINE Token token(i64 id) const { return id < values.width ? token_of(shown(values.value(id)), id) : 0; }

    INLINE double score(float value) const {
        return summary.as_probs ? portable_ln((double)value / max) * tempering.inverse : tempering.score(value);
    }

    // The floor of the tokens whose score is at least the given one, which is not above 0.
    INLINE Token floor_at(double score) const {
        double value = tempering.origin + score * tempering.temperature;
        if (summary.as_probs) value = max * portable_exp(value);
        return floor_of(fmaxf(ceil32(value), least()));
    }

    INLINE float probability(Token token, Token floor, float factor) const {
        if (token < floor) return 0;
        float y = tempering.exponent(logit(value_of(token)));
        return y >= MIN_EXPONENT ? portable_exp2(y) * factor : 0;
    }
};

__shared__ View view;

// Every token of the view from floor up, if they fit; else floor is NO_TOKEN.
constexpr int LIST_CAPACITY = 3072;

__shared__ struct {
    Token tokens[LIST_CAPACITY], floor;
    int count;
} list;

// Changes shared state that every thread reads.
template <class Change>
INLINE void alone(Change change) {
    __syncthreads();
    if (thread() == 0) change();
    __syncthreads();
}

INLINE void set_temperature(double temperature) {
    view.tempering = tempering_for(view.summary.as_probs ? 0 : view.max, temperature);
}

OUTLINE void temper(double temperature) {
    alone([=] { set_temperature(temperature); });
}

// Makes a row the view, once all its blocks are summarised. A ranking takes +inf as it is.
OUTLINE void open_view(Line raw, bool raw_as_probs, Line values, Summary summary, double temperature, bool ranks_only) {
    u32 top = 0;
    for (int block = thread(); block < blocks_in(values.width); block += THREADS) top = max(top, summary.tops[block]);
    top = reduce(top, Larger());
    bool infinite = top == rank_of(INF) && !ranks_only;
    if (infinite) {
        for (int block = thread(); block < blocks_in(values.width); block += THREADS) {
            summary.tops[block] = rank_of(summary.tops[block] == top ? 0 : -INF);
        }
        summary.sums = nullptr, summary.as_probs = false;
    }
    if (thread() == 0) {
        view = {raw, values, summary, raw_as_probs, infinite, infinite ? 0 : value_of_rank(top), {}};
        list.floor = NO_TOKEN;
        set_temperature(temperature);
    }
    __syncthreads();
}

// Summarises and opens a row in one thread block, in the place of the tops given.
INLINE void open_alone(Line line, bool as_probs, u32 *tops) {
    Summary summary = {tops, nullptr, 0, as_probs};
    __syncthreads();
    summarize(summary, line, {0, blocks_in(line.width)});
    __syncthreads();
    open_view(line, as_probs, line, summary, 1, false);
}

// Calls visit(token, value) for each token from floor up, in the blocks that are wanted. The warps
// take turns by block, since the likeliest tokens crowd together.
template <class Wanted, class Visit>
INLINE void scan_blocks(Token floor, Wanted wanted, Visit visit) {
    const Line values = view.values;
    for (int first = warp(); first < view.blocks(); first += THREADS) {
        int own = first + lane() * WARPS;
        u32 open = __ballot_sync(ALL_LANES, own < view.blocks() && view.opens(own, floor) && wanted(own));
        if (!open) continue;
        Share next = fetch(values, first + (__ffs(open) - 1) * WARPS);
        while (open) {
            int block = first + (__ffs(open) - 1) * WARPS;
            Share share = next;
            if (open &= open - 1) next = fetch(values, first + (__ffs(open) - 1) * WARPS);
#pragma unroll
            for (int j = 0; j < PER_LANE; j++) {
                float value = view.shown(widen(values.kind, share.bits[j]));
                Token token = token_of(value, lane_id(block, j));
                if (token >= floor && lane_id(block, j) < values.width) visit(token, value);
            }
        }
    }
}

INLINE bool is_listed(Token floor) { return list.floor <= floor; }

template <class Visit>
INLINE void scan_list(Token floor, Visit visit) {
    for (int i = thread(); i < list.count; i += THREADS) {
        if (list.tokens[i] >= floor) visit(list.tokens[i], value_of(list.tokens[i]));
    }
}

template <class Visit>
INLINE void scan(Token floor, Visit visit) {
    if (is_listed(floor)) {
        scan_list(floor, visit);
    } else {
        scan_blocks(floor, [](int) { return true; }, visit);
    }
}

// Lists the tokens from floor up, so that later scans need not open blocks.
OUTLINE void gather(Token floor) {
    alone([] { list.count = 0; });
    bool full = false;
    scan_blocks(floor, [&](int) { return !full; }, [&](Token token, float) {
        if (full) return;
        int place = atomicAdd(&list.count, 1);
        if (!(full = place >= LIST_CAPACITY)) list.tokens[place] = token;
    });
    alone([=] { list.floor = list.count <= LIST_CAPACITY ? floor : NO_TOKEN; });
}

OUTLINE Token first_token() {
    Token best = 0;
    int block = view.blocks();
    for (int b = thread(); b < block; b += THREADS) {
        if (view.opens(b, floor_of(view.max))) block = b;
    }
    block = -reduce(-block, Larger());
    for (int j = 0; j < PER_LANE; j++) best = max(best, view.token(lane_id(block, j)));
    return warp_reduce(best, Larger());
}

// At this depth a weight rounds to nothing.
constexpr double WEIGHTLESS_DEPTH = 38;

OUTLINE double mass_from(Token floor) {
    u64 weights = 0;
    if (!is_listed(floor)) floor = max(floor, view.floor_at(-WEIGHTLESS_DEPTH));
    scan(floor, [&](Token, float value) { weights += view.weight(value); });
    return reduce(mass_of(weights), Sum()).value();
}
