// Verification, as gosampler/round.go and acceptance.go. Every position is measured at once, and
// then one thread block judges the row.
#pragma once

#include "slot.cuh"

constexpr int RESIDUAL_TRIES = 24;
constexpr double LOG_OF_NOTHING = -0x1.9fe3682cd3be4p6;  // -150 ln 2

INLINE bool judges_by_ratios(const Call &call) { return call.slots_per_row > call.places; }

INLINE int chain_length() {
    int length = 0;
    while (row.drafts.token(length) >= 0) length++;
    return length;
}

// Whether the described slot lies past the end of a chain.
INLINE bool is_unreachable(const Call &call, int slot) {
    return call.parents.kind == ABSENT && row.depth + (slot >= call.places) > chain_length();
}

// The position after the last draft draws its token now, as all do where no ratio is needed.
INLINE bool draws_ahead(const Call &call) { return !judges_by_ratios(call) || row.drafts.token(row.depth) < 0; }

INLINE void measure(const Call &call, i64 i, int slot, Status status) {
    Header &header = header_of(call, i, slot);
    Kept kept = {NO_TOKEN, NO_TOKEN, 1};
    double log_mass = 0, log_prob = 0;
    int token = -1;
    if (status == VALID) kept = filter();
    if (status == VALID && draws_ahead(call)) {
        Noise noise = noise_key().noise(row.depth, call.method == METHOD_COUPLED ? FOR_DRAW : FOR_REPLACEMENT);
        token = id_of(row.settings.temperature == 0 ? kept.floor : draw(noise, kept));
    } else if (status == VALID) {
        kept = resolved(kept);
        log_mass = portable_ln(mass_from(kept.floor));
        log_prob = logprob(view, kept.floor, row.drafts.token(row.depth), log_mass);
        if (slot >= call.places && view.token(row.drafts.token(row.depth)) < kept.floor) status = NO_TOKEN_LEFT;
        if (slot < call.places && log_prob < LOG_OF_NOTHING) log_prob = -INF;
    }
    if (thread() != 0) return;
    if (status == VALID) header.view = view;
    header.status = status, header.kept = kept, header.token = token, header.matched_depth = 0;
    header.log_mass = log_mass, header.log_prob = log_prob;
}

INLINE void restore(const Header &header) {
    alone([&] { view = header.view, list.floor = NO_TOKEN; });
}

// The last accepted node, or -1, and the token after it, or -1 for an invalid row.
struct Outcome {
    int node, token;
};

INLINE double ratio(double log_p, double log_q) {
    return log_p > log_q ? 1 / portable_exp(log_q - log_p) : portable_exp(log_p - log_q);
}

// Both return the replacement at a depth, or -1.
INLINE int replace_exactly(const Call &call, i64 i, int depth) {
    const Header &target = header_of(call, i, depth), &drafter = header_of(call, i, call.places + depth);
    float *residual = (float *)slot_memory(call, i, call.slots_per_row);
    float p_factor = target.reach * portable_exp(-target.log_mass), q_factor = portable_exp(-drafter.log_mass);
    int width = call.target.logits.width;
    for (int id = thread(); id < width; id += THREADS) {
        float p = target.view.probability(target.view.token(id), target.kept.floor, p_factor);
        residual[id] = fmaxf(p - drafter.view.probability(drafter.view.token(id), drafter.kept.floor, q_factor), 0);
    }
    open_alone({residual, F32, width}, true, drafter.view.summary.tops);
    Noise noise = noise_key().noise(depth, FOR_REPLACEMENT + RESIDUAL_TRIES);
    if (view.max < view.least()) {  // only rounding told the two distributions apart
        restore(target);
        return target.reach == 1 ? id_of(race(noise, target.kept.floor)) : -1;
    }
    double mass = mass_from(view.everything()) * view.max;
    bool yields = noise_key().acceptance(depth, 1 + 2 * RESIDUAL_TRIES) * (mass + 1 - target.reach) < mass || target.reach == 1;
    return yields ? id_of(race(noise, view.everything())) : -1;
}

INLINE int replace(const Call &call, i64 i, int depth) {
    const Header &target = header_of(call, i, depth), &drafter = header_of(call, i, call.places + depth);
    restore(target);
#pragma unroll 1
    for (int attempt = 0; attempt < RESIDUAL_TRIES; attempt++) {
        if (noise_key().acceptance(depth, 1 + 2 * attempt) > target.reach) return -1;
        int token = id_of(race(noise_key().noise(depth, FOR_REPLACEMENT + attempt), target.kept.floor));
        double log_p = logprob(view, target.kept.floor, token, target.log_mass);
        double log_q = logprob(drafter.view, drafter.kept.floor, token, drafter.log_mass);
        if (noise_key().acceptance(depth, 2 + 2 * attempt) * target.reach * ratio(log_p, log_q) > 1) return token;
    }
    return replace_exactly(call, i, depth);
}

INLINE Outcome judge_by_ratios(const Call &call, i64 i) {
    int n = chain_length(), depth = 0;
    for (int node = 0; node < n; node++) {
        if (header_of(call, i, call.places + node).status != VALID) return {-1, -1};
    }
    double reach = 1;
    for (; depth < n && reach > 0; depth++) {
        Header &target = header_of(call, i, depth);
        if (target.status != VALID) return {-1, -1};
        if (thread() == 0) target.reach = reach;
        reach = fmin(reach * ratio(target.log_prob, header_of(call, i, call.places + depth).log_prob), 1.0);
        if (call.method == METHOD_CHAIN) reach = ceil(reach - noise_key().acceptance(depth, 0));
    }
    if (reach > noise_key().acceptance(n, 0)) return {n - 1, header_of(call, i, n).token};
    // The last position that yields a replacement wins. The first always does.
    int token = -1;
    while (token < 0 && depth > 0) token = replace(call, i, --depth);
    return {depth - 1, token};
}

// Goes down the tree as long as some child holds the target's draw. Siblings may hold the same
// token, so all nodes that spell the text so far are followed.
INLINE Outcome follow_draws(const Call &call, i64 i) {
    int node = -1;
    for (int depth = 0;; depth++) {
        int token = header_of(call, i, node + 1).token, next = row.drafts.length;
        if (token < 0) return {-1, -1};
        __syncthreads();
        // A child is marked one deeper than its parent, so a mark made now never passes for that.
        for (int child = node + 1 + thread(); child < row.drafts.length; child += THREADS) {
            if (row.drafts.token(child) == token && atomicAdd(&header_of(call, i, row.drafts.parent(child) + 1).matched_depth, 0) == depth &&
                (depth > 0 || row.drafts.parent(child) < 0)) {
                atomicExch(&header_of(call, i, child + 1).matched_depth, depth + 1);
                next = min(next, child);
            }
        }
        next = -reduce(-next, Larger());
        if (next == row.drafts.length) return {node, token};
        node = next;
    }
}

INLINE void write_logprobs(const Call &call, const Header &position, i64 token, i64 result) {
    restore(position);
    Token floor = resolved(position.kept).floor;
    float drawn = logprob(view, floor, token, portable_ln(mass_from(floor)));
    double log_mass = open_raw();
    if (thread() != 0) return;
    ((float *)call.values)[result] = drawn;
    ((float *)call.raw_logprobs)[result] = logprob(view, view.everything(), token, log_mass);
}

INLINE void judge_row(const Call &call, i64 i) {
    Outcome outcome = {-1, -1};
    if (describe(call, i, 0)) outcome = judges_by_ratios(call) ? judge_by_ratios(call, i) : follow_draws(call, i);
    int accepted = 0;
    for (int node = outcome.node; node >= 0 && outcome.token >= 0; node = row.drafts.parent(node)) accepted++;
    int emitted = accepted + (outcome.token >= 0);
    i64 *tokens = result_row<i64>(call.tokens, i, call.places), *nodes = result_row<i64>(call.nodes, i, call.places);
    for (int place = accepted + thread(); place < call.places; place += THREADS) {
        nodes[place] = -1;
        if (place < emitted) continue;
        tokens[place] = -1;
        if (call.values) ((float *)call.values)[i * call.places + place] = ((float *)call.raw_logprobs)[i * call.places + place] = 0;
    }
    i64 token = outcome.token;
    for (int place = emitted - 1, node = outcome.node; place >= 0; place--) {
        if (thread() == 0) tokens[place] = token;
        if (call.values) write_logprobs(call, header_of(call, i, node + 1), token, i * call.places + place);
        if (place == 0) break;
        if (thread() == 0) nodes[place - 1] = node;
        token = row.drafts.token(node), node = row.drafts.parent(node);
    }
    if (thread() != 0) return;
    u64 next_offset = row.key.offset + (emitted && call.method == METHOD_BLOCK ? call.places : emitted);
    ((i64 *)call.accepted)[i] = accepted, ((u64 *)call.next_offsets)[i] = next_offset;
    for (int place = 0; place < emitted; place++) advance(call, i, tokens[place]);
    if (call.texts && call.method == METHOD_BLOCK) ((Text *)call.texts)[i].offset = ((Text *)call.texts)[i].floor = next_offset;
}
