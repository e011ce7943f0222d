// The one argument of the kernels, as the launcher and the device code both see it.
#pragma once

typedef long long i64;
typedef unsigned long long u64;

enum {
    THREADS = 512,  // of every thread block
    WARPS = THREADS / 32,
    BLOCK = 256,  // tokens that share one maximum and one leading clock
    WRITE_TILE = 8 * THREADS,
    HEADER_BYTES = 256,
    UPLOAD_WORDS = 500,  // a launch takes 4 KB of arguments
};

enum { ABSENT, IMMEDIATE, F32, F16, BF16, F64, BOOL, I8, U8, I16, U16, I32, U32, I64, U64 };

// Dense rows of width elements. Row i starts at data + i/inner*outer_stride + i%inner*inner_stride.
// A per-row number is a row of one; an IMMEDIATE is data itself, for every row.
typedef struct {
    u64 data;
    i64 outer_stride, inner_stride;
    int inner, width;
    i64 kind;
} Array;

enum { ORDER_HF, ORDER_JOINT, ORDER_VLLM, ORDER_LLAMA };

typedef struct {
    i64 id;
    double amount;
} Bias;

typedef struct {
    // The first OVERRIDES fields, which an Array may replace.
    double temperature;
    i64 top_k;
    double top_p, min_p;
    i64 min_tokens;
    double repetition, presence, frequency;
    i64 window;
    u64 seed;

    i64 seeded, order;
    u64 suppress;  // the address of i64 ids
    i64 suppress_count;
    u64 bias;  // the address of Biases with distinct ids
    i64 bias_count;
} Settings;

enum { OVERRIDES = 10 };

typedef struct {
    Array logits, mask;
    Settings shared;
    u64 per_row;  // the address of Settings for each row, or 0
    i64 as_probs;
} Model;

// A row of a Sampler. Its ids are a row of the history.
typedef struct {
    i64 length, prompt_length;
    u64 offset, floor, stream;
} Text;

enum {
    OP_SAMPLE,
    OP_LOGPROBS,
    OP_GRADIENTS,
    OP_FILTER_LOGITS,
    OP_PROBS,
    OP_LOG_SOFTMAX,
    OP_PENALTIES,
    OP_VERIFY,
    OP_TOPK,
};

enum { METHOD_CHAIN, METHOD_BLOCK, METHOD_COUPLED };

// A slot is the scratch memory of one distribution. Its header comes first, and these say where the
// other parts start.
typedef struct {
    i64 marks, tops, sums, edited, counts, size;
} Slot;

typedef struct {
    i64 op;
    Model target, drafter;
    Array overrides[OVERRIDES];
    Array rows, history, history_ends, prompt_length, counts, offset, stream, given_tokens;
    Array drafts, draft_lengths, parents;
    i64 source_rows, places, method, top_count;

    // The addresses of dense results, or 0.
    u64 texts, tokens, values, raw_logprobs, top_ids, top_values, kept, accepted, next_offsets, nodes;

    // Each row of a launch has slots_per_row slots, each read by parts thread blocks, and then room
    // for a residual. The tag is random, even and not 0.
    u64 scratch, entropy, tag;
    i64 row_bytes, first_row, slots_per_row, parts, in_graph;
    Slot slot;
} Call;

enum { STAGE_STEER = 1, STAGE_PICK = 2, STAGE_WEIGH = 4 };
enum { SCORING_NONE = -1, SCORING_SOFTMAX, SCORING_SIGMOID };

typedef struct {
    Array scores, bias;
    i64 rows, k, stages, scoring, groups, kept_groups, renormalize;
    double scale;
    u64 indices, values;
    u64 steered;  // width + groups floats for each row, or 0 if the scores themselves choose
} Routing;

typedef struct {
    u64 destination;
    i64 count;
    u64 words[UPLOAD_WORDS];
} Upload;
