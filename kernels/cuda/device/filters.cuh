// The kept set of the view, as gosampler/filters.go and nucleus.go find it.
#pragma once

#include "selection.cuh"

struct Kept {
    Token floor;
    Token minimum;  // what min_tokens_to_keep protects; no rule here removes the first token
    double share;   // below 1 while top-p over the whole row is pending

    INLINE void tighten(Token to) { floor = max(floor, min(to, minimum)); }
    INLINE double target(double total) const { return fmax(share * total, 0x1p-60); }
};

INLINE bool has_top_k() { return row.settings.top_k > 0 && row.settings.top_k < row.logits.width; }

INLINE bool leaves_top_p_pending() {
    const Settings &s = row.settings;
    return s.top_p < 1 && (s.order == ORDER_JOINT || !(has_top_k() || (s.order == ORDER_VLLM && s.min_p > 0)));
}

// The temperature at which the filters judge.
INLINE double first_temperature() {
    return row.settings.temperature == 0 || row.settings.order == ORDER_LLAMA ? 1 : row.settings.temperature;
}

// Finds the boundary of top-p among the tokens from base up, looking at the likeliest first.
OUTLINE Kept apply_top_p(Kept kept, Token base) {
    double target = kept.target(mass_from(base));
    Token boundary = NO_TOKEN;
    for (int depth = 6; boundary == NO_TOKEN; depth *= 2) {
        Token floor = is_listed(base) || depth > 24 ? base : max(base, view.floor_at(-depth));
        if (!is_listed(floor)) gather(floor);
        boundary = find_boundary(floor, true, target, 0);
        if (floor == base) break;
    }
    kept.tighten(boundary == NO_TOKEN ? base : boundary);
    kept.share = 1;
    return kept;
}

INLINE Kept resolved(Kept kept) { return kept.share < 1 ? apply_top_p(kept, view.everything()) : kept; }

OUTLINE Kept filter() {
    const Settings &s = row.settings;
    if (s.temperature == 0) return {first_token(), NO_TOKEN, 1};
    Kept kept = {view.everything(), NO_TOKEN, 1};
    int min_tokens = min(s.min_tokens, (i64)view.values.width);
    if (min_tokens > 1) kept.minimum = floor_of_first(min_tokens, view.everything());
    Token min_p = s.min_p > 0 ? view.floor_at(fmin(portable_ln(s.min_p), 0.0) * (1 + 5e-7)) : 0;
    if (s.order == ORDER_VLLM) kept.tighten(min_p);
    if (has_top_k()) kept.tighten(with_ties(floor_of_first(max((int)s.top_k, min_tokens), view.everything())));
    if (s.top_p < 1) {
        kept.share = s.top_p - 4e-6 * s.top_p * (1 - s.top_p);
        if (!leaves_top_p_pending()) kept = apply_top_p(kept, kept.floor);
    }
    kept.tighten(min_p);
    if (s.order == ORDER_LLAMA) {
        kept = resolved(kept);
        temper(s.temperature);
    }
    return kept;
}

INLINE double logprob(const View &of, Token floor, i64 id, double log_mass) {
    Token token = of.token(id);
    return token >= floor ? of.score(value_of(token)) - log_mass : (double)-INF;
}
