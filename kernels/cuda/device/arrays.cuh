// Reading the caller's arrays, whatever their dtype.
#pragma once

#include <cuda_fp16.h>

#include "numbers.cuh"

INLINE float widen(int kind, u32 bits) {
    if (kind == F32) return __uint_as_float(bits);
    return kind == BF16 ? __uint_as_float(bits << 16) : __half2float(__ushort_as_half(bits));
}

// A Line is one row of an Array.
struct Line {
    const void *data;
    int kind, width;

    template <class T>
    INLINE T at(i64 i) const { return ((const T *)data)[i]; }

    // These two are for F32, F16 and BF16.
    INLINE u32 bits(int i) const { return kind == F32 ? at<u32>(i) : at<unsigned short>(i); }
    INLINE float value(int i) const { return widen(kind, bits(i)); }

    INLINE i64 integer(i64 i) const {
        switch (kind) {
            case I64:
            case U64: return at<i64>(i);
            case I32: return at<int>(i);
            case U32: return at<u32>(i);
            case I16: return at<short>(i);
            case U16: return at<unsigned short>(i);
            case I8: return at<signed char>(i);
            default: return at<unsigned char>(i);
        }
    }

    INLINE double real(int i) const { return kind == F64 ? at<double>(i) : kind < F64 ? (double)value(i) : (double)integer(i); }
};

INLINE Line line_of(const Array &array, u32 row) {
    u32 outer = array.inner > 1 ? row / array.inner : row, inner = row - outer * array.inner;
    return {(const void *)(array.data + outer * array.outer_stride + inner * array.inner_stride), (int)array.kind, array.width};
}

// Returns a row's number, which must not be negative.
OUTLINE u64 counter_of(const Array &array, i64 row, u64 absent, bool &bad) {
    if (array.kind <= IMMEDIATE) return array.kind == ABSENT ? absent : array.data;
    i64 number = line_of(array, row).integer(0);
    if (number < 0 && array.kind != U64) bad = true;
    return number;
}

constexpr int PER_LANE = BLOCK / 32;

INLINE int blocks_in(int width) { return (width + BLOCK - 1) / BLOCK; }
INLINE int lane_id(int block, int j) { return block * BLOCK + j * 32 + lane(); }

// A lane's share of a block, not yet widened so that the loads can stay in flight.
struct Share {
    u32 bits[PER_LANE];
};

// Past the end of the line it repeats the last value.
INLINE Share fetch(const Line &line, int block) {
    Share share;
    if (line.kind == F32) {
#pragma unroll
        for (int j = 0; j < PER_LANE; j++) share.bits[j] = line.at<u32>(min(lane_id(block, j), line.width - 1));
    } else {
#pragma unroll
        for (int j = 0; j < PER_LANE; j++) share.bits[j] = line.at<unsigned short>(min(lane_id(block, j), line.width - 1));
    }
    return share;
}
