"""Times sampling on a GPU, and prints a Markdown table. It needs only the wheel and torch.

transformers and FlashInfer join in where they are installed. Device time is taken by CUDA events
around calls that were queued while the GPU slept, so it leaves the host out. The inputs rotate
through more memory than the L2 cache holds.
"""

import importlib
import importlib.util
import statistics
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle
from typing import Any

import torch
from torch import Tensor

import gosampler as gs

Sampler = Callable[[Tensor], object]

TEMPERATURE = 0.8
JOBS = {"top-k 50, top-p 0.9": (50, 0.9), "top-p 0.9": (0, 0.9), "temperature": (0, 1.0)}
SLEEP_CYCLES = 100_000_000


def model_like(rows: int, vocab: int, dtype: torch.dtype) -> Tensor:
    """Zipf's law under noise, with a few likely tokens anywhere."""
    logits = 2 * torch.randn(rows, vocab, device="cuda")
    logits -= torch.arange(vocab, device="cuda").log1p()
    likely = torch.randint(vocab, (rows, 5), device="cuda")
    return logits.scatter_(1, likely, 2 + 2 * torch.randn(rows, 5, device="cuda")).to(dtype)


def tuned_torch(top_k: int, top_p: float, logits: Tensor) -> Tensor:
    ids = None
    if top_k:
        logits, ids = logits.topk(min(top_k, logits.shape[1]))
    elif top_p < 1:
        logits, ids = logits.sort(descending=True)
    probs = (logits.float() / TEMPERATURE).softmax(-1)
    if top_p < 1:
        probs = probs * (probs.cumsum(-1) - probs < top_p)
    place = (probs / torch.empty_like(probs).exponential_()).argmax(-1, keepdim=True)
    return place if ids is None else ids.gather(1, place)


def stock_transformers(module: Any, top_k: int, top_p: float, logits: Tensor) -> Tensor:
    scores = module.TemperatureLogitsWarper(TEMPERATURE)(None, logits.float())
    if top_k:
        scores = module.TopKLogitsWarper(top_k)(None, scores)
    if top_p < 1:
        scores = module.TopPLogitsWarper(top_p)(None, scores)
    return torch.multinomial(scores.softmax(-1), 1)


def stock_flashinfer(module: Any, top_k: int, top_p: float, logits: Tensor) -> object:
    probs = module.sampling.softmax(logits, TEMPERATURE)
    if top_k:
        return module.sampling.top_k_top_p_sampling_from_probs(probs, top_k, top_p)
    if top_p < 1:
        return module.sampling.top_p_sampling_from_probs(probs, top_p)
    return module.sampling.sampling_from_probs(probs)


def contenders(top_k: int, top_p: float) -> dict[str, Sampler]:
    config = gs.SamplerConfig(temperature=TEMPERATURE, top_k=top_k, top_p=top_p)
    samplers: dict[str, Sampler] = {
        "gosampler": lambda logits: gs.sample(logits, config),
        "one read": lambda logits: logits.amax(),
        "tuned torch": partial(tuned_torch, top_k, top_p),
    }
    for name, stock in ("transformers", stock_transformers), ("flashinfer", stock_flashinfer):
        if importlib.util.find_spec(name):
            samplers[name] = partial(stock, importlib.import_module(name), top_k, top_p)
    return samplers


def microseconds(sampler: Sampler, inputs: Iterator[Tensor], calls: int) -> tuple[float, float]:
    """Return the medians of the device's and the host's time for a call."""
    device, host = [], []
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))  # type: ignore[no-untyped-call]
    for _ in range(6):
        torch.cuda._sleep(SLEEP_CYCLES)  # type: ignore[no-untyped-call]
        start.record()
        began = time.perf_counter()
        for _ in range(calls):
            sampler(next(inputs))
        host.append(1e6 * (time.perf_counter() - began) / calls)
        end.record()
        torch.cuda.synchronize()
        device.append(1e3 * start.elapsed_time(end) / calls)
    return statistics.median(device[1:]), statistics.median(host[1:])


def run(
    vocab: int = 151_936,
    batches: Sequence[int] = (1, 32, 128),
    calls: int = 20,
    rotated_bytes: int = 200 << 20,
) -> None:
    names = list(contenders(0, 1))
    print(
        f"{torch.cuda.get_device_name()}, torch {torch.__version__}, V = {vocab:,}, microseconds\n"
    )
    print("| job | dtype | batch |", " | ".join(names), "| gosampler, host |")
    print("|---" * (len(names) + 4) + "|")
    for dtype in torch.float32, torch.bfloat16:
        for batch in batches:
            copies = rotated_bytes // (batch * vocab * dtype.itemsize) + 1
            inputs = cycle([model_like(batch, vocab, dtype) for _ in range(copies)])
            for job, filters in JOBS.items():
                times = [microseconds(one, inputs, calls) for one in contenders(*filters).values()]
                cells = [f"{device:.1f}" for device, _ in times] + [f"{times[0][1]:.1f}"]
                print(f"| {job} | {dtype} | {batch} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    run()
