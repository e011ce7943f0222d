// What the threads of a warp or block do together. All of them must make each call.
#pragma once

#include "../call.h"

#define INLINE __device__ __forceinline__
#define OUTLINE __device__ __noinline__

typedef unsigned u32;

constexpr u32 ALL_LANES = 0xffffffff;

INLINE int thread() { return threadIdx.x; }
INLINE int lane() { return threadIdx.x % 32; }
INLINE int warp() { return threadIdx.x / 32; }

__shared__ u64 warp_results[WARPS][2];

template <class T, class Shuffle>
INLINE T by_words(T value, Shuffle shuffle) {
    u32 words[sizeof(T) / 4];
    memcpy(words, &value, sizeof(T));
#pragma unroll
    for (u32 &word : words) word = shuffle(word);
    memcpy(&value, words, sizeof(T));
    return value;
}

// Each lane gets the result over its group of lanes. join must commute.
template <class T, class Join>
INLINE T warp_reduce(T value, Join join, int lanes = 32) {
#pragma unroll
    for (int distance = lanes / 2; distance; distance /= 2) {
        value = join(value, by_words(value, [=](u32 word) { return __shfl_xor_sync(ALL_LANES, word, distance); }));
    }
    return value;
}

template <class T>
INLINE void publish_warp_result(T value, int from_lane) {
    static_assert(sizeof(T) <= sizeof warp_results[0], "");
    __syncthreads();
    if (lane() == from_lane) memcpy(warp_results[warp()], &value, sizeof(T));
    __syncthreads();
}

template <class T>
INLINE T warp_result(int of_warp) {
    T value;
    memcpy(&value, warp_results[of_warp], sizeof(T));
    return value;
}

template <class T, class Join>
INLINE T reduce(T value, Join join) {
    publish_warp_result(warp_reduce(value, join), 0);
    return warp_reduce(warp_result<T>(lane() % WARPS), join, WARPS);
}

struct Larger {
    template <class T>
    INLINE T operator()(T a, T b) const { return a > b ? a : b; }
    INLINE float operator()(float a, float b) const { return fmaxf(a, b); }  // NaN only if both are
};

struct Sum {
    template <class T>
    INLINE T operator()(T a, T b) const { return a + b; }
};

// Returns the sum over this thread and those before it.
template <class T>
INLINE T running_sum(T value) {
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        T earlier = by_words(value, [=](u32 word) { return __shfl_up_sync(ALL_LANES, word, distance); });
        if (lane() >= distance) value = value + earlier;
    }
    publish_warp_result(value, 31);
    for (int earlier = 0; earlier < warp(); earlier++) value = value + warp_result<T>(earlier);
    return value;
}

// Returns true in just one of the blocks that share marks, once all have come, and gives that one
// the flags of all. Nobody waits. The marks may start out dirty, since only this launch knows its
// tag, and they are wiped for a graph's next replay.
INLINE bool arrives_last(u64 *marks, u64 tag, int part, int parts, bool &flag) {
    flag = __syncthreads_or(flag);
    if (parts == 1) return true;
    if (thread() == 0) {
        __threadfence();
        atomicExch(&marks[part], tag | flag);
        __threadfence();
    }
    __syncthreads();
    u64 mark = thread() < parts ? ((volatile u64 *)marks)[thread()] : tag;
    if (!__syncthreads_and((mark & ~1ull) == tag)) return false;
    if (thread() < parts) __threadfence();
    if (!__syncthreads_or(thread() == 0 && atomicExch(marks, 0ull) == mark)) return false;
    if (thread() < parts) atomicExch(&marks[thread()], 0ull);
    flag = __syncthreads_or(mark & 1);
    return true;
}
