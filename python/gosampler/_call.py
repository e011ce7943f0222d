"""The one path from the public functions to Go."""

from math import prod
from typing import Any

import numpy as np

from . import _native, _per_row, _runtime
from ._arrays import Array, Wrap, read_logits
from ._output import close_out, open_out
from ._runtime import SAMPLE, SAMPLE_DETAILED
from ._settings import Configs, pack_settings

# The inputs in the positions of pybind/arguments.go, the shape of the batch, the vocabulary size,
# how to wrap a result, and the owner of memory that the inputs point to. A plain tuple is fastest.
Batch = tuple[tuple[Any, ...], _per_row.Shape, int, Wrap | None, object]

SETTINGS_POSITION, LOGITS_POSITION = 1, 3  # among the inputs
_INT64 = np.dtype(np.int64)
_ZERO = np.int64(0)


def describe(
    logits: Any,
    config: Configs,
    fields: dict[str, Any],
    history: Any = None,
    prompt_length: Any = 0,
    mask: Any = None,
    rows: Any = None,
    offset: Any = None,
    stream: Any = None,
    as_probs: bool = False,
    counts: Any = None,
    name: str = "logits",
    row_axes: int = 1,
    drifts: Array | None = None,
) -> Batch:
    """Check and lay out a call's inputs. One row spans the last row_axes of the logits."""
    array, shape, format, wrap = read_logits(name, logits, as_probs)
    lead = shape[:-row_axes]
    if rows is not None:
        rows = _per_row.row_indices(rows, prod(lead))
        lead = rows.shape
    settings, own_seeds, owner = pack_settings(config, fields, lead)
    history_ends = None
    if history is not None:
        history, history_ends = _per_row.history(history, lead)
    if type(prompt_length) is not int or prompt_length:
        prompt_length = _per_row.counter("prompt_length", prompt_length, lead)
    if counts is not None:
        counts = _per_row.counts(counts, lead)
    if mask is not None:
        mask = _per_row.mask(mask, lead + shape[-row_axes:-1])
    if offset is not None:
        offset = _per_row.counter("offset", offset, lead)
    if stream is not None:
        stream = _per_row.counter("stream", stream, lead)
    elif own_seeds:
        stream = 0
    inputs = (
        _runtime.thread_limit, settings, prod(lead), array, format, rows,
        history, history_ends, prompt_length, counts, mask, offset, stream, None, drifts,
    )  # fmt: skip
    return inputs, lead, shape[-1], wrap, owner


def describe_texts(logits: Any, mask: Any, settings: bytes, texts: Array, row_axes: int) -> Batch:
    """Describe one step of a Sampler, from what read_logits returned."""
    array, shape, format, wrap = logits
    if mask is not None:
        mask = _per_row.mask(mask, shape[:-1])
    inputs = (
        _runtime.thread_limit, settings, len(texts), array, format, None,
        None, None, None, None, mask, None, None, texts, None,
    )  # fmt: skip
    return inputs, shape[:-row_axes], shape[-1], wrap, None


def draw(batch: Batch) -> Any:
    inputs, lead, _, wrap, _ = batch
    if not lead and not wrap:
        return _ZERO + _native.call(SAMPLE, *inputs)  # several times faster than np.int64(token)
    tokens = np.empty(lead, _INT64)
    _native.call(SAMPLE, *inputs, None, tokens)
    return wrap(tokens) if wrap else tokens


def draw_flagged(batch: Batch) -> Array:
    """Return the tokens as numpy, with -1 for an invalid row."""
    tokens = np.empty(batch[1], _INT64)
    _native.call(SAMPLE_DETAILED, *batch[0], None, tokens)
    return tokens


def write(op: int, batch: Batch, out: Any = None, tokens: Array | None = None) -> Any:
    """Run an operation that gives a float32 for each logit."""
    inputs, lead, vocab, wrap, _ = batch
    direct = None if out is None else open_out(out, (*lead, vocab))
    result = np.empty((*lead, vocab), np.float32) if direct is None else direct
    _native.call(op, *inputs, result, tokens)
    if out is not None:
        return close_out(out, result if direct is None else None)
    return wrap(result) if wrap else result


def present(result: Array, wrap: Wrap | None) -> Any:
    """Return a result as the caller's kind of array; for numpy, a 0-d one as a scalar."""
    return wrap(result) if wrap else result if result.ndim else result[()]


def present_all(results: tuple[Array | None, ...], wrap: Wrap | None) -> list[Any]:
    return [None if result is None else present(result, wrap) for result in results]
