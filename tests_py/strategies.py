"""Hypothesis strategies for any array, layout and setting."""

import dataclasses

import ml_dtypes
import numpy as np
import torch
from hypothesis import strategies as st

import gosampler as gs

REFUSAL = ValueError, TypeError
EDGES = [0, -0.0, 1, 1e-45, 5e-324, 1e-7, 0.999, 65504, 3e38, -3e38, 1e300, np.inf, -np.inf, np.nan]
DTYPES = [np.float32] * 3 + [np.float16, ml_dtypes.bfloat16, np.float64, ">f4", np.int8, np.uint64]

reals = st.one_of(st.floats(0, 1), st.floats(-4, 4), st.sampled_from(EDGES), st.floats())
integers = st.one_of(
    st.integers(-2, 6),
    st.integers(0, 600),
    st.sampled_from([2**24, 2**31, 2**32 + 1, 2**63 - 1, 2**63, 2**64 - 1, 2**70, -(2**63)]),
)
widths = st.one_of(st.integers(1, 40), st.sampled_from([255, 256, 257, 1024, 1025, 3000]))
generators = st.integers(0, 2**32).map(np.random.default_rng)
words = st.sampled_from(["hf", "joint", "vllm", "llama.cpp", "chain", "block", "sigmoid", ""])


@st.composite
def values(draw, shape, dtypes=DTYPES):
    random, dtype = draw(generators), np.dtype(draw(st.sampled_from(dtypes)))
    kind = draw(st.sampled_from(["normal", "positive", "tied", "sparse", "bits"]))
    x = random.standard_normal(shape) * draw(st.sampled_from([3, 1, 1e-42, 1e4, 1e37]))
    x = {
        "positive": np.abs(x),
        "tied": np.abs(np.round(x)),
        "sparse": np.where(random.random(shape) < 0.2, x, -np.inf),
    }.get(kind, x)
    x = np.array(x)
    for edge in draw(st.lists(st.sampled_from(EDGES), max_size=2 if x.size else 0)):
        x.flat[random.integers(x.size)] = edge
    if kind == "bits":
        return np.frombuffer(random.bytes(x.size * dtype.itemsize), dtype).reshape(shape).copy()
    with np.errstate(all="ignore"):
        return x.astype(dtype)


def as_tensor(x):
    if x.dtype == ml_dtypes.bfloat16:
        return torch.from_numpy(x.view(np.int16)).view(torch.bfloat16)
    return torch.from_numpy(x)


@st.composite
def layouts(draw, x):
    """The same values in other memory, as numpy or torch."""
    for axis in range(x.ndim):
        if (step := draw(st.sampled_from([1, 1, 1, 2, -1]))) != 1:
            index = (*[slice(None)] * axis, slice(None, None, step))
            x = np.flip(x, axis).copy()[index] if step < 0 else x.repeat(step, axis)[index]
    form = draw(st.sampled_from(["numpy", "torch", "torch", "columns", "unaligned"]))
    if form == "columns":
        return x.T.copy().T
    if form == "unaligned" and x.size:
        return np.frombuffer(b" " + x.tobytes(), x.dtype, offset=1).reshape(x.shape)
    if form == "torch" and x.dtype.isnative and min(x.strides, default=0) >= 0:
        return as_tensor(x)
    return x


shapes = st.lists(st.integers(0, 4), max_size=3).map(tuple)
arrays = shapes.flatmap(lambda shape: values(shape, [*DTYPES, bool, np.int32, np.int64]))
scalars = st.one_of(st.none(), st.booleans(), integers, reals, words)
anything = st.one_of(
    scalars,
    arrays.flatmap(layouts),
    st.lists(integers, max_size=4),
    st.lists(st.one_of(reals, st.none()), max_size=4),
    st.lists(st.lists(integers, max_size=3), max_size=4),
    st.dictionaries(integers, reals, max_size=3),
)

FIELDS = {field.name: field.default for field in dataclasses.fields(gs.SamplerConfig)}
_BY_TYPE = {
    float: reals,
    int: integers,
    str: words,
    bool: st.booleans(),
    tuple: st.lists(integers, max_size=4) | st.lists(st.lists(integers, max_size=3), max_size=3),
}


@st.composite
def configs(draw, stateless=True):
    """A seeded config. Fields go by the type of their default, so a new one needs nothing here."""
    config = gs.SamplerConfig()
    for name in draw(st.lists(st.sampled_from(sorted(FIELDS)), max_size=14)):
        other = st.dictionaries(integers, reals, max_size=3) | integers | reals
        value = draw(_BY_TYPE.get(type(FIELDS[name]), other))
        try:
            changed = config.replace(**{name: value})
            if stateless:
                gs.sample_detailed([0.0], changed, offset=0)
        except REFUSAL as error:
            assert name in str(error)
        else:
            config = changed
    return config.replace(seed=draw(st.integers(0, 2**64 - 1)))


@st.composite
def masks(draw, shape):
    """Which tokens are allowed, and the argument that says so."""
    form = draw(st.sampled_from([None, None, "bool", "shared", "packed"]))
    allowed = draw(generators).random(shape[-1:] if form == "shared" else shape) < 0.6
    if form is None:
        return np.ones(shape, bool), None
    mask = allowed
    if form == "packed":
        padding = [(0, 0)] * (len(shape) - 1) + [(0, -shape[-1] % 32)]
        mask = np.pad(allowed, padding, constant_values=True)
        mask = np.packbits(mask, -1, bitorder="little").view(np.int32)
    return np.broadcast_to(allowed, shape), draw(layouts(mask))


def histories(rows):
    ids = st.lists(st.integers(-1, 5) | st.sampled_from([300, 2**63 - 1, -(2**63)]), max_size=12)
    return ids | st.lists(ids, min_size=rows, max_size=rows)
