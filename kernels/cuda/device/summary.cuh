// The one read of a row: the largest value of each block, and on request about its mass.
#pragma once

#include "edits.cuh"

struct Summary {
    u32 *tops;  // ranks
    // If it is set, each block's sum of probabilities, or of 2^((logit - top) * slope). These need
    // no maximum of the row, so they are not the exact masses, but close enough to decide most draws.
    float *sums;
    float slope;
    bool as_probs;
};

constexpr int BLOCKS_IN_FLIGHT = 4;

// The order of the values does not matter here, so whole aligned blocks are read in wide loads.
INLINE Share fetch_wide(const Line &line, int block, bool halves) {
    if (halves) {
        uint4 a = line.at<uint4>(block * 32 + lane());
        return {{a.x, a.y, a.z, a.w, a.x >> 16, a.y >> 16, a.z >> 16, a.w >> 16}};
    }
    uint4 a = line.at<uint4>(block * 64 + lane()), b = line.at<uint4>(block * 64 + 32 + lane());
    return {{a.x, a.y, a.z, a.w, b.x, b.y, b.z, b.w}};
}

INLINE bool summarize_block(const Summary &summary, const Line &line, int block, const Share &share) {
    float values[PER_LANE], top = NOT_A_NUMBER, sum = 0;
    bool spoiled = false;
#pragma unroll
    for (int j = 0; j < PER_LANE; j++) {
        values[j] = widen(line.kind, share.bits[j]);
        top = fmaxf(top, values[j]);
        spoiled |= !(values[j] >= (summary.as_probs ? 0 : -INF));
    }
    top = warp_reduce(top, Larger());
    if (lane() == 0) summary.tops[block] = rank_of(top);
    if (!summary.sums) return spoiled;
#pragma unroll
    for (int j = 0; j < PER_LANE; j++) {
        float term = summary.as_probs ? fmaxf(values[j], 0) : exp2f((values[j] - top) * summary.slope);
        if (lane_id(block, j) < line.width) sum += term;
    }
    sum = warp_reduce(sum, Sum());
    if (lane() == 0) summary.sums[block] = sum;
    return spoiled;
}

template <int KIND>
OUTLINE bool summarize_as(Summary summary, Line line, Span blocks) {
    line.kind = KIND;  // so that no value branches on it
    bool spoiled = false;
    int wide_blocks = (u64)line.data % 16 ? 0 : line.width / BLOCK;
    for (int first = blocks.lo + warp(); first < blocks.hi; first += BLOCKS_IN_FLIGHT * WARPS) {
        Share shares[BLOCKS_IN_FLIGHT];
        int count = min(BLOCKS_IN_FLIGHT, (blocks.hi - first + WARPS - 1) / WARPS);
        auto fetch_all = [&](auto fetch_one) {
#pragma unroll
            for (int n = 0; n < BLOCKS_IN_FLIGHT; n++) shares[n] = fetch_one(first + min(n, count - 1) * WARPS);
        };
        if (first + (count - 1) * WARPS >= wide_blocks) {
            fetch_all([&](int block) { return fetch(line, block); });
        } else {
            fetch_all([&](int block) { return fetch_wide(line, block, KIND != F32); });
        }
#pragma unroll
        for (int n = 0; n < BLOCKS_IN_FLIGHT; n++) {
            if (n < count) spoiled |= summarize_block(summary, line, first + n * WARPS, shares[n]);
        }
    }
    return spoiled;
}

// Returns whether this thread met a value that makes the row invalid.
INLINE bool summarize(Summary summary, Line line, Span blocks) {
    if (line.kind == F32) return summarize_as<F32>(summary, line, blocks);
    return line.kind == BF16 ? summarize_as<BF16>(summary, line, blocks) : summarize_as<F16>(summary, line, blocks);
}
