"""How a tensor is shown to Go, and how a host array becomes one without waiting."""

import struct

import numpy as np
import torch
from torch import Tensor

from .._arrays import Array

# The kinds of kernels/cuda/call.h, from F32 on.
_DTYPES = (
    torch.float32, torch.float16, torch.bfloat16, torch.float64, torch.bool, torch.int8,
    torch.uint8, torch.int16, torch.uint16, torch.int32, torch.uint32, torch.int64, torch.uint64,
)  # fmt: skip
_KINDS = {dtype: (kind, dtype.itemsize) for kind, dtype in enumerate(_DTYPES, 2)}
FLOATS, INTEGERS = _DTYPES[:4], _DTYPES[5:]

_pack = struct.Struct("Q8q").pack  # as in pybind/cuda_arrays.go
_ONES = ((1, 1, 1), (1, 1), (1,), ())
_ZEROS = ((0, 0, 0), (0, 0), (0,), ())


def layout(tensor: Tensor) -> tuple[bytes, Tensor]:
    """Return the description of a tensor as three axes, and what keeps its memory alive."""
    if tensor.ndim > 3:
        tensor = tensor.flatten(0, -3)
    shape, strides, axes = tensor.shape, tensor.stride(), tensor.ndim
    if axes == 2:
        shape, strides, axes = (shape[0], 1, shape[1]), (strides[0], 0, strides[1]), 3  # type: ignore[assignment]
    kind = _KINDS[tensor.dtype]
    return _pack(tensor.data_ptr(), *kind, *_ONES[axes], *shape, *_ZEROS[axes], *strides), tensor


def with_dense_rows(tensor: Tensor) -> Tensor:
    if tensor.is_neg():
        tensor = tensor.resolve_neg()
    return tensor if tensor.stride(-1) == 1 else tensor.detach().contiguous()


def upload(array: Array, device: torch.device) -> Tensor:
    """Copy by way of pinned memory, which torch holds on to until the stream has got there."""
    pinned = torch.empty(array.shape, dtype=getattr(torch, array.dtype.name), pin_memory=True)
    np.copyto(pinned.numpy(), array)
    return pinned.to(device, non_blocking=True)


def is_capturing(device: torch.device) -> bool:
    with torch.cuda.device(device):
        return torch.cuda.is_current_stream_capturing()
