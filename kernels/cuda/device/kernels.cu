// The entry points. Each is launched with THREADS threads to a block.

#include "output.cuh"
#include "route.cuh"
#include "verify.cuh"

#define KERNEL(name, Argument) extern "C" __global__ __launch_bounds__(THREADS, 1) void name(const __grid_constant__ Argument argument)

// parts blocks for each slot of each row.
KERNEL(serve, Call) {
    const Call &call = argument;
    u32 parts = call.parts, slots = call.slots_per_row;
    int part = blockIdx.x % parts, slot = blockIdx.x / parts % slots, op = call.op;
    i64 i = call.first_row + blockIdx.x / parts / slots;
    bool described = describe(call, i, slot);
    if (op == OP_PENALTIES) return write_penalized(call, i, part, described);

    Status status = BAD_ARGUMENT;
    if (!described || (op == OP_VERIFY && is_unreachable(call, slot))) {
        if (part > 0) return;
    } else {
        bool draws = op == OP_SAMPLE ? !call.values : op == OP_VERIFY && draws_ahead(call);
        if (!load(call, slot_memory(call, i, slot), part, draws, status)) return;
    }
    switch (op) {
        case OP_SAMPLE: return finish_sample(call, i, status);
        case OP_LOGPROBS: return finish_logprob(call, i, status);
        case OP_VERIFY: return measure(call, i, slot, status);
        case OP_TOPK: return finish_topk(call, i);
        default: return plan_output(call, i, status);
    }
}

// After serve: one block for each WRITE_TILE of each row.
KERNEL(write_rows, Call) {
    u32 tiles = (argument.target.logits.width + WRITE_TILE - 1) / WRITE_TILE;
    write_tile(argument, argument.first_row + blockIdx.x / tiles, blockIdx.x % tiles);
}

// After serve: one block for each row.
KERNEL(judge, Call) { judge_row(argument, argument.first_row + blockIdx.x); }

// One warp for each row.
KERNEL(route, Routing) {
    i64 i = (i64)blockIdx.x * WARPS + warp();
    if (i < argument.rows) route_row(argument, i);
}

// Host data travels as a kernel's argument: that never waits, and a graph keeps its own copy.
KERNEL(upload, Upload) {
    if (thread() < argument.count) ((u64 *)argument.destination)[thread()] = argument.words[thread()];
}
