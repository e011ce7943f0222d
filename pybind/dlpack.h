// The layouts of DLPack 1 that dlpack.c uses, and what it offers to module.c.
#pragma once

#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include "call.h"

typedef struct {
    void *data;
    int32_t device_type, device_id, ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} dl_tensor;

typedef struct dl_managed {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct dl_managed *);
    uint64_t flags;
    dl_tensor tensor;
} dl_managed;

typedef struct {
    uint32_t major, minor;
    void *older, *allocate, *export_managed;
    int (*import_managed)(dl_managed *, void **object);
    int (*borrow)(void *object, dl_tensor *);
} dl_exchange;

enum { GS_MAX_AXES = 4 };

typedef struct {
    ssize_t shape[GS_MAX_AXES], strides[GS_MAX_AXES];
} gs_axes;

// The type whose instances gs_unpack_tensor reads, or NULL.
extern PyTypeObject *gs_tensor_type;

// Returns 0, or -1 with an exception set.
int gs_unpack_tensor(PyObject *object, gs_arg *arg, gs_axes *axes);

extern PyMethodDef gs_dlpack_methods[];
