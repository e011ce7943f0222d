// Results with a float for each logit, as gosampler/output.go.
#pragma once

#include "sample.cuh"

constexpr double LARGEST_PLAIN_LOGIT = 1 << 14;

// Leaves in the header all that write_tile needs.
INLINE void plan_output(const Call &call, i64 i, Status status) {
    Header &header = header_of(call, i, 0);
    double temperature = row.settings.temperature, mass = 1, slope = 0;
    Kept kept = {NO_TOKEN, NO_TOKEN, 1};
    if (status == VALID) kept = resolved(filter());
    if (status == VALID && call.op != OP_FILTER_LOGITS) mass = mass_from(kept.floor);
    if (thread() != 0) return;
    header.status = status, header.kept = kept, header.token = -1, header.repetition = 1;
    if (status == BAD_ARGUMENT) return;
    header.view = view;
    if (status != VALID) return;
    if (call.op == OP_FILTER_LOGITS && within(temperature, COLDEST, HOTTEST) &&
        (temperature == 1 || fabs(view.tempering.origin) <= LARGEST_PLAIN_LOGIT * temperature)) {
        header.view.tempering = tempering_for(0, temperature);
    }
    if (call.op == OP_GRADIENTS) {
        i64 token = given_token(call, i);
        if (row.penalizes_past()) header.repetition = row.settings.repetition;
        if (token < 0 || temperature == 0 || view.infinite || (float)logprob(view, kept.floor, token, 0) == -INF) {
            header.status = NO_TOKEN_LEFT;
            return;
        }
        header.token = token, slope = fmin(1 / temperature, (double)MAX_FLOAT);
    }
    header.factor = (call.op == OP_GRADIENTS ? -slope : 1) / mass;
    header.offset = call.op == OP_LOG_SOFTMAX ? -portable_ln(mass) : slope;
}

INLINE float invalid_output(int op, const Header &header, int id) {
    if (op == OP_GRADIENTS) return 0;
    if (op != OP_FILTER_LOGITS || header.status == BAD_ARGUMENT) return NOT_A_NUMBER;
    return header.status == SPOILED ? header.view.raw.value(id) : -INF;
}

__shared__ Header planned;

INLINE void write_tile(const Call &call, i64 i, int tile) {
    alone([&] { planned = header_of(call, i, 0); });
    const View &source = planned.view;
    int width = call.target.logits.width;
    bool logits = call.op == OP_FILTER_LOGITS || call.op == OP_LOG_SOFTMAX;
    float *dst = result_row<float>(call.values, i, width);
    for (int id = tile * WRITE_TILE + thread(); id < min(width, (tile + 1) * WRITE_TILE); id += THREADS) {
        if (planned.status != VALID) {
            dst[id] = invalid_output(call.op, planned, id);
            continue;
        }
        Token floor = planned.kept.floor, token = source.opens(id / BLOCK, floor) ? source.token(id) : 0;
        if (logits) {
            dst[id] = token < floor ? -INF : source.tempering.scaled(source.logit(value_of(token))) + planned.offset;
            continue;
        }
        float value = source.probability(token, floor, planned.factor) + (id == planned.token ? planned.offset : 0);
        if (planned.repetition != 1) {
            int seen = ((const int *)(slot_memory(call, i, 0) + call.slot.counts))[id];
            value *= seen == SEEN_POSITIVE ? 1 / planned.repetition : seen == SEEN_OTHER ? planned.repetition : 1;
        }
        dst[id] = value;
    }
}

INLINE void write_penalized(const Call &call, i64 i, int part, bool described) {
    char *memory = slot_memory(call, i, 0);
    float *dst = result_row<float>(call.values, i, row.logits.width);
    bool bad = !described || apply_edits(dst, (int *)(memory + call.slot.counts), ids_in(part_of(call, part))).bad_count;
    if (!arrives_last((u64 *)(memory + call.slot.marks), call.tag, part, call.parts, bad) || !bad) return;
    for (int id = thread(); id < row.logits.width; id += THREADS) dst[id] = NOT_A_NUMBER;
}
