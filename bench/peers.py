"""The samplers that gosampler is timed against, and their parts.

Each `with_` function gives one that maps `[B, V]` logits to B tokens.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
import transformers

import gosampler as gs
import llama
from rows import Floats
from timing import Contender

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


def draw(weights: Any, reach: float = 1) -> Any:
    """Invert the cumulative sum of torch weights, up to the place where it passes reach."""
    sums = weights.cumsum(-1)
    last = torch.searchsorted(sums, torch.full((len(sums), 1), reach)) if reach < 1 else None
    total = sums[:, -1:] if last is None else sums.gather(1, last.clamp(max=sums.shape[1] - 1))
    return torch.searchsorted(sums, torch.rand(len(sums), 1) * total)


def _likeliest(probs: Any, reach: float) -> Any:
    k = 256
    while (top := probs.topk(min(k, probs.shape[1]))).values.sum(-1).min() < reach:
        k *= 8
    return top


def draw_probs(job: Job, probs: Any) -> Any:
    """Draw from torch probabilities, at temperature 1."""
    if job.top_k:
        values, ids = probs.topk(job.top_k)
        return ids.gather(1, draw(values / values.sum(-1, keepdim=True), job.top_p))
    if job.min_p:
        return draw(probs * (probs >= job.min_p * probs.amax(-1, keepdim=True)))
    if job.top_p == 1:
        return draw(probs)
    top = _likeliest(probs, job.top_p)
    return top.indices.gather(1, draw(top.values, job.top_p))


def with_torch(job: Job) -> Sampler:
    """Selects before it sorts, and draws by inverting the cumulative sum."""

    def sample(logits: Any) -> Any:
        if job.temperature == 0:
            return logits.argmax(-1)
        if job.top_k:
            values, ids = logits.topk(job.top_k)
            return ids.gather(1, draw((values / job.temperature).softmax(-1), job.top_p))
        return draw_probs(job, (logits / job.temperature).softmax(-1))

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


def samplers(job: Job, batches: Sequence[Floats]) -> dict[str, Contender]:
    """The peers that select before they sort, and llama.cpp, each with its kind of input."""
    contenders: dict[str, Contender] = {
        "numpy": (with_numpy(job), batches),
        "torch": (with_torch(job), [torch.from_numpy(batch) for batch in batches]),
    }
    if HAS_LLAMA:
        contenders["llama.cpp"] = with_llama_cpp(job, batches[0].shape[1]), batches
    return contenders


def filtered(job: Job, logits: Any) -> Any:
    """Tempered torch logits, with -inf outside top-k and top-p. It sorts as little as it can."""
    scores = logits.float() if job.temperature == 1 else logits.float() / job.temperature
    if job.top_k:
        values, ids = scores.topk(job.top_k)
        probs = values.softmax(-1)
    elif job.top_p < 1:
        probs, ids = _likeliest(scores.softmax(-1), job.top_p)
        values = scores.gather(-1, ids)
    else:
        return scores
    values = values.masked_fill(probs.cumsum(-1) - probs >= job.top_p, -torch.inf)
    return torch.full_like(scores, -torch.inf).scatter_(-1, ids, values)


def penalized(logits: Any, ids: Any, repetition: float, frequency: float) -> Any:
    """One row of torch logits after two penalties, by counting and then touching the seen ids."""
    counts, scores = torch.bincount(ids), logits.to(torch.float32, copy=True)
    seen = counts.nonzero()[:, 0]
    values = scores[:, seen]
    values = torch.where(values > 0, values / repetition, values * repetition)
    scores[:, seen] = values - frequency * counts[seen]
    return scores


def verified(job: Job, tokens: Any, target: Any, draft: Any) -> Any:
    """Chain verification in torch: softmax both, compare, and draw from the residual."""
    p, q = filtered(job, target).softmax(-1), filtered(job, draft).softmax(-1)
    places = torch.arange(len(tokens))
    rejected = torch.rand(len(tokens)) > p[places, tokens] / q[places, tokens]
    n = int((rejected.cumsum(0) < 1).sum())
    return draw((p[n] - q[n]).clamp(min=0)[None] if n < len(tokens) else p[n:])
