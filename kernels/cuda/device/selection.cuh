// Finding a rank or a share of the mass without sorting, and sorting the few tokens asked for.
#pragma once

#include "view.cuh"

// So few candidates are compared each with each.
constexpr int FEW = 128;
constexpr int BIN_BITS = 9;
static_assert(1 << BIN_BITS == THREADS, "each thread sums one bin");

__shared__ struct {
    u32 bins[3][THREADS];  // three limbs of a weight, since 64-bit atomics are slow here
    Token few[FEW];
    u64 few_weights[FEW];
    int count;
    // The range of tokens that holds the boundary, and the mass above it.
    Token lo, hi;
    Mass above;
} selection;

INLINE void add_to_bin(int bin, u64 weight) {
    u32 low = weight, high = weight >> 32;
    if (low) high += atomicAdd(&selection.bins[0][bin], low) > ~low;
    if (high && atomicAdd(&selection.bins[1][bin], high) > ~high) atomicAdd(&selection.bins[2][bin], 1u);
}

INLINE Mass bin_mass(int bin) {
    return {((u64)selection.bins[2][bin] << 42) + ((u64)selection.bins[1][bin] << 10), selection.bins[0][bin]};
}

// Radix selection. Going down from the first token to lo, it returns the one at which the count or
// the mass reaches a positive target, or NO_TOKEN. It may return any floor whose total lies between
// target and enough.
OUTLINE Token find_boundary(Token lo, bool by_mass, double target, double enough) {
    Token hi = floor_of(view.max) | ID_BITS;
    Mass before = {0, 0};
    while (lo <= hi) {
        int shift = max(64 - __clzll(hi - lo) - BIN_BITS, 0);
        for (auto &limbs : selection.bins) limbs[thread()] = 0;
        if (thread() == 0) selection.count = 0;
        __syncthreads();
        if (thread() == 0) selection.lo = NO_TOKEN;
        int place = 0;
        scan(lo, [&](Token token, float value) {
            if (token > hi) return;
            u64 weight = by_mass ? view.weight(value) : WHOLE_WEIGHT;
            add_to_bin((token - lo) >> shift, weight);
            if (place < FEW && (place = atomicAdd(&selection.count, 1)) < FEW) {
                selection.few[place] = token, selection.few_weights[place] = weight;
            }
        });
        __syncthreads();

        Mass own = {0, 0}, through = {0, 0};
        Token from = 0, to = 0;
        if (selection.count > FEW) {
            int bin = THREADS - 1 - thread();
            through = running_sum(own = bin_mass(bin));
            from = lo + ((Token)bin << shift), to = min(hi, from + (1ull << shift) - 1);
        } else if (thread() < selection.count) {
            u64 weights = 0;
            from = to = selection.few[thread()];
            for (int i = 0; i < selection.count; i++) weights += selection.few[i] >= from ? selection.few_weights[i] : 0;
            own = mass_of(selection.few_weights[thread()]);
            through = own + mass_of(weights - selection.few_weights[thread()]);
        }
        through = through + before;
        if ((through - own).value() < target && target <= through.value()) {
            selection.lo = from, selection.hi = through.value() <= enough ? from : to, selection.above = through - own;
        }
        __syncthreads();
        lo = selection.lo, hi = selection.hi, before = selection.above;
        if (lo == hi || lo == NO_TOKEN) return lo;
    }
    return NO_TOKEN;
}

// Returns the floor of the first k tokens, or least if there are fewer from there up.
OUTLINE Token floor_of_first(int k, Token least) {
    // Each of the k groups of blocks with the highest tops holds a token that reaches its top.
    int blocks = view.blocks(), group = (blocks + LIST_CAPACITY - 1) / LIST_CAPACITY, groups = (blocks + group - 1) / group;
    Token floor = least;
    if (k < groups) {
        __syncthreads();
        for (int g = thread(); g < groups; g += THREADS) {
            u32 top = 0;
            for (int b = g * group; b < min(g * group + group, blocks); b++) top = max(top, view.summary.tops[b]);
            list.tokens[g] = ranked_token(top, g);
        }
        if (thread() == 0) list.count = groups, list.floor = 0;
        Token bound = find_boundary(least, false, k, k + k / 4);
        if (bound != NO_TOKEN) floor = with_ties(bound);
    }
    gather(floor);
    Token boundary = find_boundary(floor, false, k, k);
    return boundary == NO_TOKEN ? least : boundary;
}

constexpr int SORTED_CAPACITY = 1024;

__shared__ struct {
    Token tokens[SORTED_CAPACITY];
    int count;
} sorted;

// A bitonic network whose comparisons all point one way, so that it suits any count.
INLINE void sort_falling(Token *tokens, int count) {
    for (int size = 2; size / 2 < count; size *= 2) {
        for (int distance = size / 2; distance; distance /= 2) {
            for (int pair = thread();; pair += THREADS) {
                int a = 2 * pair - (pair & (distance - 1)), b = a ^ (distance == size / 2 ? size - 1 : distance);
                if (a >= count) break;
                if (b < count && tokens[a] < tokens[b]) {
                    Token larger = tokens[b];
                    tokens[b] = tokens[a], tokens[a] = larger;
                }
            }
            __syncthreads();
        }
    }
}

// Writes the first k tokens from least up to dst in order, as Tokens, and returns how many there are.
OUTLINE int write_first_tokens(Token *dst, int k, Token least) {
    Token floor = floor_of_first(k, least), *tokens = k <= SORTED_CAPACITY ? sorted.tokens : dst;
    alone([] { sorted.count = 0; });
    scan(floor, [=](Token token, float) { tokens[atomicAdd(&sorted.count, 1)] = token; });
    __syncthreads();
    int count = sorted.count;
    sort_falling(tokens, count);
    for (int i = thread(); i < count; i += THREADS) dst[i] = tokens[i];
    return count;
}
