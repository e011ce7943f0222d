//go:build pybind

// DLPack for the module. Its C exchange API reads and makes a torch tensor several times faster
// than a detour through numpy, which matters for a short row.

#include "dlpack.h"

#include <stdlib.h>

enum { DL_CPU = 1, DL_INT = 0, DL_UINT = 1, DL_FLOAT = 2, DL_BFLOAT = 4 };

PyTypeObject *gs_tensor_type;
static const dl_exchange *exchange;

// Returns whether the type offers an exchange API that we can use.
static PyObject *exchange_with(PyObject *module, PyObject *type) {
    PyObject *capsule = PyObject_GetAttrString(type, "__dlpack_c_exchange_api__");
    const dl_exchange *offered = capsule ? PyCapsule_GetPointer(capsule, "dlpack_exchange_api") : NULL;
    Py_XDECREF(capsule);
    PyErr_Clear();
    if (!offered || offered->major != 1 || !offered->borrow) Py_RETURN_FALSE;
    exchange = offered, gs_tensor_type = (PyTypeObject *)Py_NewRef(type);
    Py_RETURN_TRUE;
}

int gs_unpack_tensor(PyObject *object, gs_arg *arg, gs_axes *axes) {
    dl_tensor t;
    if (exchange->borrow(object, &t)) return -1;
    if (t.device_type != DL_CPU || t.ndim > GS_MAX_AXES || (t.ndim && !t.strides)) {
        PyErr_SetString(PyExc_TypeError, "the tensor cannot be read in place");
        return -1;
    }
    for (int axis = 0; axis < t.ndim; axis++) {
        axes->shape[axis] = t.shape[axis], axes->strides[axis] = t.strides[axis] * (t.bits / 8);
    }
    *arg = (gs_arg){GS_ARRAY, t.ndim, 0, (char *)t.data + t.byte_offset, t.bits / 8, axes->shape, axes->strides};
    return 0;
}

// Returns (shape, format) if Go can read the tensor's rows in place, and else None. The formats are
// those of arguments.go.
static PyObject *dense_rows(PyObject *module, PyObject *object) {
    dl_tensor t;
    if (Py_TYPE(object) != gs_tensor_type || exchange->borrow(object, &t)) {
        PyErr_Clear();
        Py_RETURN_NONE;
    }
    int dense = t.device_type == DL_CPU && 0 < t.ndim && t.ndim <= GS_MAX_AXES && t.strides && t.strides[t.ndim - 1] == 1 &&
                (t.code == DL_FLOAT || t.code == DL_BFLOAT) && (t.bits == 32 || t.bits == 16) && t.data &&
                ((uintptr_t)t.data + t.byte_offset) % (t.bits / 8) == 0;
    for (int axis = 0; dense && axis < t.ndim; axis++) dense = t.strides[axis] > 0 && t.shape[axis] > 0;
    if (!dense) Py_RETURN_NONE;
    PyObject *shape = PyTuple_New(t.ndim);
    for (int axis = 0; shape && axis < t.ndim; axis++) {
        PyObject *extent = PyLong_FromLongLong(t.shape[axis]);
        if (!extent || PyTuple_SetItem(shape, axis, extent)) Py_CLEAR(shape);
    }
    return Py_BuildValue("Ni", shape, t.bits == 32 ? 0 : t.code == DL_FLOAT ? 1 : 2);
}

typedef struct {
    dl_managed managed;
    int64_t shape[GS_MAX_AXES], strides[GS_MAX_AXES];
    _Alignas(16) char data[];
} owned_tensor;

static void free_tensor(dl_managed *managed) { free(managed); }

// empty_tensor(shape, itemsize) returns an int64 tensor for 8, and a float32 one for 4.
static PyObject *empty_tensor(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    owned_tensor head = {{1, 0, NULL, free_tensor}};
    const int ndim = PyTuple_Size(arguments[0]), itemsize = PyLong_AsLong(arguments[1]);
    int64_t size = 1;
    for (int axis = ndim - 1; 0 <= axis && axis < GS_MAX_AXES; axis--) {
        head.strides[axis] = size;
        size *= head.shape[axis] = PyLong_AsLongLong(PyTuple_GetItem(arguments[0], axis));
    }
    if (PyErr_Occurred()) return NULL;
    owned_tensor *made = ndim <= GS_MAX_AXES ? malloc(sizeof head + size * itemsize) : NULL;
    if (!made) return PyErr_NoMemory();
    *made = head;
    made->managed.tensor =
        (dl_tensor){made->data, DL_CPU, 0, ndim, itemsize == 8 ? DL_INT : DL_FLOAT, 8 * itemsize, 1, made->shape, made->strides};
    void *object;
    return exchange->import_managed(&made->managed, &object) ? NULL : object;
}

// numpy has no bfloat16, so such a capsule is relabelled uint16. Returns whether it was one.
static PyObject *relabel_bfloat16(PyObject *module, PyObject *capsule) {
    dl_tensor *tensor = PyCapsule_GetPointer(capsule, "dltensor");  // an unversioned one starts with it
    if (!tensor) return NULL;
    if (tensor->code != DL_BFLOAT) Py_RETURN_FALSE;
    tensor->code = DL_UINT;
    Py_RETURN_TRUE;
}

PyMethodDef gs_dlpack_methods[] = {
    {"exchange_with", exchange_with, METH_O, NULL},
    {"dense_rows", dense_rows, METH_O, NULL},
    {"empty_tensor", (PyCFunction)(void (*)(void))empty_tensor, METH_FASTCALL, NULL},
    {"relabel_bfloat16", relabel_bfloat16, METH_O, NULL},
    {NULL},
};
