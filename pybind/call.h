// What crosses between the CPython glue and Go.
#pragma once

#include <stdint.h>
#include <sys/types.h>

enum { GS_NONE, GS_INT, GS_ARRAY, GS_DEVICE };

// One positional argument: None, an unsigned integer, a buffer with strides in bytes, or a tuple
// whose first item is a buffer that describes an array on a GPU.
typedef struct {
    int kind, ndim;
    uint64_t scalar;
    void *data;
    ssize_t itemsize, *shape, *strides;
} gs_arg;

enum { GS_MAX_ARGS = 40, GS_MAX_TEXT = 512 };
enum { GS_NUMBER, GS_TEXT, GS_VALUE_ERROR, GS_RUNTIME_ERROR };

typedef struct {
    gs_arg args[GS_MAX_ARGS];
    int outcome;
    int64_t number;
    char text[GS_MAX_TEXT];
} gs_call;

typedef void (*gs_entry)(gs_call *);

// Prepares for forks. Returns 0, or -1 with errno set.
int gs_watch_forks(void);

// Returns the entry into a Go runtime that lives in this process, or NULL and the reason.
// Needs the GIL.
gs_entry gs_live_entry(const char **reason);
