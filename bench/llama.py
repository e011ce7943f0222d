"""The sampler chain of the real libllama, for the benchmarks and the tests."""

import ctypes
import functools
import os
import subprocess
import tempfile
import weakref
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import gosampler as gs

PREFIX = os.environ.get("LLAMA_PREFIX", "")
FOUND = bool(PREFIX) and Path(PREFIX, "include/llama.h").exists()

# As in llama_glue.c.
_SETTINGS = (
    "temperature", "top_k", "top_p", "min_p", "typical_p", "min_tokens_to_keep",
    "repetition_penalty", "frequency_penalty", "presence_penalty", "penalty_window",
    "dry_multiplier", "dry_base", "dry_allowed_length", "dry_penalty_last_n",
    "top_n_sigma", "xtc_probability", "xtc_threshold", "dynatemp_range", "dynatemp_exponent",
    "mirostat", "mirostat_tau", "mirostat_eta", "adaptive_target", "adaptive_decay",
)  # fmt: skip
_CANDIDATE = np.dtype([("id", np.int32), ("logit", np.float32), ("p", np.float32)])


@functools.cache
def _glue() -> ctypes.CDLL:
    prefix = Path(PREFIX).resolve()
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_name("llama_glue.c"), f"{folder}/glue.so"
        link = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib", "-lllama"]
        subprocess.run(["cc", "-O3", "-shared", "-fPIC", source, "-o", built, *link], check=True)
        glue = ctypes.CDLL(built)
    whole, pointer = ctypes.c_int, ctypes.c_void_p
    glue.load_vocabulary.argtypes, glue.load_vocabulary.restype = [ctypes.c_char_p], pointer
    glue.make_chain.argtypes = [pointer, ctypes.c_bool, pointer, pointer, whole]
    glue.make_chain.restype = pointer
    glue.accept_ids.argtypes = [pointer, pointer, whole]
    glue.sample_rows.argtypes = [pointer, pointer, whole, whole, pointer, pointer, pointer]
    glue.llama_sampler_free.argtypes = [pointer]
    return glue


def load_vocabulary(path: Path) -> int:
    """Return the address of a GGUF file's vocabulary, which lasts as long as the process."""
    if not (address := _glue().load_vocabulary(bytes(path))):
        raise ValueError(f"llama.cpp cannot read {path}")
    return int(address)


class Chain:
    """A config's samplers, in the "llama.cpp" or the "hf" order. Breakers need a vocabulary."""

    def __init__(
        self,
        config: gs.SamplerConfig,
        vocab: int,
        breakers: Sequence[str] = (),
        vocabulary: int | None = None,
    ) -> None:
        settings = (ctypes.c_double * len(_SETTINGS))(*(getattr(config, n) for n in _SETTINGS))
        texts = (ctypes.c_char_p * len(breakers))(*(text.encode() for text in breakers))
        early = config.filter_order != "llama.cpp"
        self._chain = _glue().make_chain(settings, early, vocabulary, texts, len(breakers))
        weakref.finalize(self, _glue().llama_sampler_free, self._chain)
        self._vocab, self._left = vocab, (ctypes.c_int64 * 2)()
        self._candidates = ctypes.create_string_buffer(_CANDIDATE.itemsize * vocab)

    def accept(self, ids: Any) -> None:
        array = np.ascontiguousarray(ids, np.int64)
        _glue().accept_ids(self._chain, array.ctypes.data, len(array))

    def __call__(self, logits: NDArray[np.float32]) -> Any:
        """Draw from each row of contiguous logits. The tokens are not accepted."""
        rows = logits.size // self._vocab
        tokens = (ctypes.c_int64 * rows)()
        _glue().sample_rows(
            self._chain, logits.ctypes.data, rows, self._vocab, self._candidates, tokens, self._left
        )
        return tokens

    def last_logits(self) -> NDArray[np.float32]:
        """Return what the last token was drawn from, with -inf for the removed candidates."""
        start, count = self._left
        left = np.frombuffer(self._candidates.raw, _CANDIDATE)[start : start + count]
        logits = np.full(self._vocab, -np.inf, np.float32)
        logits[left["id"]] = left["logit"]
        return logits
