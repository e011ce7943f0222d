"""The samplers that gosampler is timed against. Each maps `[B, V]` logits to B tokens."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
import transformers

import gosampler as gs
import llama
from rows import Floats

Sampler = Callable[[Any], Any]


@dataclass(frozen=True)
class Job:
    temperature: float = 0.8
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0


def with_transformers(job: Job) -> Sampler:
    """The steps of `model.generate`."""
    if job.temperature == 0:
        return lambda logits: logits.argmax(-1)
    warpers: list[Any] = [transformers.TemperatureLogitsWarper(job.temperature)]
    if job.top_k:
        warpers.append(transformers.TopKLogitsWarper(job.top_k))
    if job.top_p < 1:
        warpers.append(transformers.TopPLogitsWarper(job.top_p))
    if job.min_p:
        warpers.append(transformers.MinPLogitsWarper(job.min_p))

    def sample(scores: Any) -> Any:
        for warper in warpers:
            scores = warper(None, scores)
        return torch.multinomial(scores.softmax(-1), 1)

    return sample


def with_torch(job: Job) -> Sampler:
    """Selects before it sorts, and draws by inverting the cumulative sum."""

    def draw(weights: Any, reach: float) -> Any:
        sums = weights.cumsum(-1)
        last = torch.searchsorted(sums, torch.full((len(sums), 1), reach)) if reach < 1 else None
        total = sums[:, -1:] if last is None else sums.gather(1, last.clamp(max=sums.shape[1] - 1))
        return torch.searchsorted(sums, torch.rand(len(sums), 1) * total)

    def sample(logits: Any) -> Any:
        if job.temperature == 0:
            return logits.argmax(-1)
        if job.top_k:
            values, ids = logits.topk(job.top_k)
            return ids.gather(1, draw((values / job.temperature).softmax(-1), job.top_p))
        probs = (logits / job.temperature).softmax(-1)
        if job.min_p:
            return draw(probs * (probs >= job.min_p * probs.amax(-1, keepdim=True)), 1)
        if job.top_p == 1:
            return draw(probs, 1)
        k = 256
        while (top := probs.topk(min(k, probs.shape[1]))).values.sum(-1).min() < job.top_p:
            k *= 8
        return top.indices.gather(1, draw(top.values, job.top_p))

    return sample


def with_numpy(job: Job) -> Sampler:
    """Partitions or applies a threshold first, and sorts only the survivors."""
    rng = np.random.default_rng(0)

    def sample_row(row: Floats) -> Any:
        ids: Any = None
        top = row.max()
        if job.top_k:
            ids = np.flatnonzero(row >= np.partition(row, -job.top_k)[-job.top_k])
        elif job.min_p:
            ids = np.flatnonzero(row >= top + np.float32(job.temperature * np.log(job.min_p)))
        weights = np.exp(((row if ids is None else row[ids]) - top) / np.float32(job.temperature))
        if job.top_p < 1:
            total = weights.sum()
            heavy = np.flatnonzero(weights >= np.float32((1 - job.top_p) * total / len(weights)))
            order = heavy[np.argsort(-weights[heavy])]
            order = order[: np.searchsorted(weights[order].cumsum(), job.top_p * total) + 1]
            ids, weights = order if ids is None else ids[order], weights[order]
        sums = weights.cumsum()
        place = np.searchsorted(sums, np.float32(rng.random()) * sums[-1])
        return place if ids is None else ids[place]

    if job.temperature == 0:
        return lambda logits: logits.argmax(-1)
    return lambda logits: [sample_row(row) for row in logits]


HAS_LLAMA = llama.FOUND


def with_llama_cpp(job: Job, vocab: int) -> Sampler:
    """In the order of transformers, so that every contender keeps the same tokens."""
    return llama.Chain(gs.SamplerConfig(**asdict(job)), vocab)
