// The results of one row: its token and details, a given token's score, or its largest values.
#pragma once

#include "slot.cuh"

INLINE void write_kept(u32 *words, Token floor) {
    for (int word = warp(); word * 32 < row.logits.width; word += WARPS) {
        bool open = floor != NO_TOKEN && view.opens(word * 32 / BLOCK, floor);
        u32 bits = open ? __ballot_sync(ALL_LANES, view.token(word * 32 + lane()) >= floor) : 0;
        if (lane() == 0) words[word] = bits;
    }
}

INLINE void write_raw_details(const Call &call, i64 i, int token) {
    bool valid = token >= 0;
    double log_mass = valid ? open_raw() : 0;
    if (thread() == 0) {
        ((float *)call.raw_logprobs)[i] = valid ? (float)logprob(view, view.everything(), token, log_mass) : NOT_A_NUMBER;
    }
    if (!call.top_count) return;
    Token *ids = result_row<Token>(call.top_ids, i, call.top_count);
    float *logprobs = result_row<float>(call.top_values, i, call.top_count);
    int found = valid ? write_first_tokens(ids, call.top_count, view.everything()) : 0;
    for (int place = thread(); place < call.top_count; place += THREADS) {
        logprobs[place] = place < found ? (float)(view.score(value_of(ids[place])) - log_mass) : valid ? -INF : NOT_A_NUMBER;
        ids[place] = place < found ? id_of(ids[place]) : -1;
    }
}

INLINE void finish_sample(const Call &call, i64 i, Status status) {
    Kept kept = {NO_TOKEN, NO_TOKEN, 1};
    int token = -1;
    if (status == VALID) {
        kept = filter();
        if (call.values || call.kept) kept = resolved(kept);
        token = id_of(row.settings.temperature == 0 ? kept.floor : draw(noise_key().noise(0, FOR_DRAW), kept));
    }
    if (thread() == 0) {
        ((i64 *)call.tokens)[i] = token;
        if (token >= 0) advance(call, i, token);
    }
    if (call.values) {
        float drawn = token < 0 ? NOT_A_NUMBER : (float)logprob(view, kept.floor, token, portable_ln(mass_from(kept.floor)));
        if (thread() == 0) ((float *)call.values)[i] = drawn;
    }
    if (call.kept) write_kept(result_row<u32>(call.kept, i, (row.logits.width + 31) / 32), kept.floor);
    if (call.raw_logprobs) write_raw_details(call, i, token);
}

// An unsigned id too large for int64 is out of range, not padding.
INLINE i64 given_token(const Call &call, i64 i) {
    i64 token = line_of(call.given_tokens, i).integer(0);
    return token < 0 && call.given_tokens.kind == U64 ? row.logits.width : token;
}

INLINE void finish_logprob(const Call &call, i64 i, Status status) {
    i64 token = given_token(call, i);
    float result = token < 0 ? 0 : NOT_A_NUMBER;
    if (status == VALID && 0 <= token && token < row.logits.width) {
        Token floor = resolved(filter()).floor;
        result = logprob(view, floor, token, portable_ln(mass_from(floor)));
    }
    if (thread() == 0) ((float *)call.values)[i] = result;
}

INLINE void finish_topk(const Call &call, i64 i) {
    Token *ids = result_row<Token>(call.top_ids, i, call.top_count);
    if (call.top_count > 1) {
        write_first_tokens(ids, call.top_count, 0);
    } else if (Token first = first_token(); thread() == 0) {
        ids[0] = first;
    }
    for (int place = thread(); place < call.top_count; place += THREADS) {
        ids[place] = id_of(ids[place]);
        if (call.top_values) result_row<float>(call.top_values, i, call.top_count)[place] = view.values.value(ids[place]);
    }
}
