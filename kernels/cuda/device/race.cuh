// The draw, with the clocks of gosampler/race.go. Any way of pruning gives the same winner.
#pragma once

#include "filters.cuh"

struct Runner {
    double result;
    Token token;
};

struct Ahead {
    INLINE Runner operator()(Runner a, Runner b) const {
        return a.result > b.result || (a.result == b.result && id_of(a.token) < id_of(b.token)) ? a : b;
    }
};

INLINE double own_uniform(Noise noise, int id, u64 lead) { return (u32)id % BLOCK == lead % BLOCK ? 0 : uniform(noise.bits(id)); }

// Returns the token's result, or -inf if it cannot pass the mark.
OUTLINE double run(Noise noise, int id, u64 lead, double score, double mark) {
    double first = uniform(lead), own = own_uniform(noise, id, lead);
    if (score + luck_bound(first * (1. / BLOCK) + own) <= mark) return -INF;
    return score - portable_ln(-portable_ln(1 - first) / BLOCK - portable_ln(1 - own));
}

// No token with this score or less in the block can have a higher result.
INLINE double result_bound(u64 lead, double score) { return score + luck_bound(uniform(lead) * (1. / BLOCK)); }

// Returns a number just below the favourite's result. -ln(1 - u) is at most u/(1 - u).
INLINE double favourite_mark(Noise noise) {
    int id = id_of(first_token());
    u64 lead = noise.bits(~(id / BLOCK));
    double first = uniform(lead), own = own_uniform(noise, id, lead);
    return -logf((float)first / (float)(1 - first) / BLOCK + (float)own / (float)(1 - own)) - 0.01f;
}

OUTLINE Token race(Noise noise, Token floor) {
    Runner best = {-4, 0};  // no clock is slow enough to put the favourite behind this
    auto enter = [&](Token token, float value) {
        u64 lead = noise.bits(~(id_of(token) / BLOCK));
        double score = view.tempering.score(view.logit(value));
        if (result_bound(lead, score) > best.result) best = Ahead()(best, {run(noise, id_of(token), lead, score, best.result), token});
    };
    if (is_listed(floor)) {
        scan_list(floor, enter);
        return reduce(best, Ahead()).token;
    }
    auto bound = [=](int block) {
        return result_bound(noise.bits(~block), view.tempering.score(view.logit(value_of_rank(view.summary.tops[block]))));
    };
    best.result = fmax(best.result, favourite_mark(noise));
    double highest = best.result;
    for (int block = thread(); block < view.blocks(); block += THREADS) {
        if (view.opens(block, floor)) highest = fmax(highest, bound(block));
    }
    // The most hopeful blocks go first, and set a mark that rules most of the others out.
    double above = reduce(highest, Larger()) - 3, below = INF;
#pragma unroll 1
    for (int round = 0; round < 2 && below > best.result; round++) {
        double mark = fmax(above, best.result);
        scan_blocks(floor, [&](int block) { double hope = bound(block); return mark < hope && hope <= below; }, enter);
        best = reduce(best, Ahead());
        below = mark, above = -INF;
    }
    return best.token;
}

struct Bounds {
    double lo, hi;
};

// Bounds the very sum that mass_from makes over the whole row.
INLINE Bounds estimate_mass() {
    if (!view.summary.sums) return {1, MAX_DOUBLE};
    double sum = 0;
    for (int block = thread(); block < view.blocks(); block += THREADS) {
        if (!view.opens(block, view.everything())) continue;
        float top = value_of_rank(view.summary.tops[block]);
        sum += (double)view.summary.sums[block] * (view.summary.as_probs ? 1 : exp2_or_zero(view.tempering.exponent(top)));
    }
    sum = reduce(sum, Sum()) / (view.summary.as_probs ? view.max : 1);
    return sum < INF ? Bounds{sum * (1 - 2e-4), sum * (1 + 2e-4)} : Bounds{1, MAX_DOUBLE};
}

// A winner outside a pending top-p takes all tokens below it out too, and the same clocks run again.
OUTLINE Token draw(Noise noise, Kept kept) {
    Bounds total = kept.share < 1 ? estimate_mass() : Bounds{0, 0};
    for (;;) {
        Token winner = race(noise, kept.floor);
        if (kept.share == 1 || winner >= kept.minimum) return winner;
        double above = mass_from(winner + 1);
        if (kept.target(total.lo) <= above && above < kept.target(total.hi)) total.lo = total.hi = mass_from(view.everything());
        if (above < kept.target(total.lo)) return winner;
        kept.floor = winner + 1;
    }
}
