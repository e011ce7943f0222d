//go:build pybind

// The CPython module gosampler._native: it unpacks arguments, releases the GIL and calls Go.

#include "dlpack.h"

// Go needs subnormals, which torch.set_flush_denormal turns off for the calling thread.
#ifdef __x86_64__
#include <xmmintrin.h>
static void call_in_default_float_mode(gs_entry entry, gs_call *call) {
    const unsigned int callers = _mm_getcsr(), status_flags = 0x3f, standard = 0x1f80;
    const int differs = (callers & ~status_flags) != standard;
    if (differs) _mm_setcsr(standard);
    entry(call);
    if (differs) _mm_setcsr(callers);
}
#else
#include <fenv.h>
static void call_in_default_float_mode(gs_entry entry, gs_call *call) {
    fenv_t callers;
    fegetenv(&callers);
    fesetenv(FE_DFL_ENV);
    entry(call);
    fesetenv(&callers);
}
#endif

// What an argument's description points into. A view with no object needs no release.
typedef struct {
    Py_buffer view;
    gs_axes axes;
} backing;

static int unpack(PyObject *object, gs_arg *arg, backing *back) {
    Py_buffer *view = &back->view;
    if (object == Py_None) {
        arg->kind = GS_NONE;
    } else if (PyLong_CheckExact(object)) {
        arg->kind = GS_INT;
        arg->scalar = PyLong_AsUnsignedLongLong(object);
        if (arg->scalar == UINT64_MAX && PyErr_Occurred()) return -1;
    } else if (Py_TYPE(object) == gs_tensor_type) {
        view->obj = NULL;
        return gs_unpack_tensor(object, arg, &back->axes);
    } else {
        const int kind = PyTuple_CheckExact(object) ? GS_DEVICE : GS_ARRAY;
        if (kind == GS_DEVICE && !(object = PyTuple_GetItem(object, 0))) return -1;
        if (PyObject_GetBuffer(object, view, PyBUF_STRIDES)) return -1;
        *arg = (gs_arg){kind, view->ndim, 0, view->buf, view->itemsize, view->shape, view->strides};
    }
    return 0;
}

static PyObject *run(gs_call *call) {
    const char *reason;
    gs_entry entry = gs_live_entry(&reason);
    if (!entry) {
        return PyErr_Format(PyExc_RuntimeError,
                            "gosampler must load itself again after a fork, and could not (%s); "
                            "use the 'spawn' start method", reason);
    }
    Py_BEGIN_ALLOW_THREADS
    call_in_default_float_mode(entry, call);
    Py_END_ALLOW_THREADS
    if (call->outcome == GS_NUMBER) return PyLong_FromLongLong(call->number);
    if (call->outcome == GS_TEXT) return PyUnicode_FromString(call->text);
    return PyErr_Format(call->outcome == GS_VALUE_ERROR ? PyExc_ValueError : PyExc_RuntimeError, "%s", call->text);
}

static PyObject *call_go(PyObject *module, PyObject *const *objects, Py_ssize_t count) {
    gs_call call;
    backing backs[GS_MAX_ARGS];
    int ready = 0;
    if (count > GS_MAX_ARGS) return PyErr_Format(PyExc_TypeError, "call takes at most %d arguments", GS_MAX_ARGS);
    for (int absent = count; absent < GS_MAX_ARGS; absent++) call.args[absent].kind = GS_NONE;
    while (ready < count && !unpack(objects[ready], &call.args[ready], &backs[ready])) ready++;
    PyObject *result = ready == count ? run(&call) : NULL;
    while (ready--) {
        if (call.args[ready].kind >= GS_ARRAY) PyBuffer_Release(&backs[ready].view);
    }
    return result;
}

// Several times faster than numpy at reading a list of token ids.
static PyObject *pack_ids(PyObject *module, PyObject *list) {
    Py_ssize_t count = PyList_Size(list);
    PyObject *packed = count < 0 ? NULL : PyBytes_FromStringAndSize(NULL, count * sizeof(int64_t));
    if (!packed) return NULL;
    int64_t *ids = (int64_t *)PyBytes_AsString(packed);
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *id = PyList_GetItem(list, i);
        ids[i] = id ? PyLong_AsLongLong(id) : -1;
        if (ids[i] == -1 && PyErr_Occurred()) {
            Py_DECREF(packed);
            return NULL;
        }
    }
    return packed;
}

static PyMethodDef methods[] = {
    {"call", (PyCFunction)(void (*)(void))call_go, METH_FASTCALL, NULL},
    {"pack_ids", pack_ids, METH_O, NULL},
    {NULL},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gosampler._native", NULL, -1, methods};

PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = gs_watch_forks() ? PyErr_SetFromErrno(PyExc_ImportError) : PyModule_Create(&definition);
    if (module && PyModule_AddFunctions(module, gs_dlpack_methods)) Py_CLEAR(module);
    return module;
}
