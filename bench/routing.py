"""Selection and routing beside torch, numpy and transformers, on the same number of threads."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

import gosampler as gs
import rows
from sampling import VOCAB
from timing import print_header, print_row, race


def torch_topk_softmax(scores: Any, k: int) -> Any:
    values, indices = scores.topk(k)
    return values.softmax(-1), indices


def deepseek_routers() -> tuple[Callable[[Any], Any], Callable[[Any], Any]]:
    """Ours, and that of transformers with its projection left out."""
    from transformers.models.deepseek_v3 import modeling_deepseek_v3 as deepseek

    config = deepseek.DeepseekV3Config(hidden_size=256)  # type: ignore[attr-defined]
    router = deepseek.DeepseekV3TopkRouter(config).requires_grad_(False)
    bias: Any = router.e_score_correction_bias
    bias.normal_(std=0.1)

    class SkipProjection(torch.overrides.TorchFunctionMode):
        def __torch_function__(
            self, func: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            return args[0] if func is torch.nn.functional.linear else func(*args, **kwargs or {})

    def stock(scores: Any) -> Any:
        with SkipProjection():
            return router(scores)

    return partial(
        gs.route, k=8, scoring="sigmoid", bias=bias, num_groups=8, topk_groups=4, scale=2.5
    ), stock


def hard_rows() -> list[tuple[str, Any, int]]:
    """The shapes on which selection comes off worst."""
    masked = torch.randn(512, 256).index_fill(1, torch.arange(5, 256), -torch.inf)
    return [
        ("all equal", torch.full((512, 256), 0.1), 8),
        ("5 unmasked", masked, 50),
        ("bfloat16", torch.randn(128, 5000).bfloat16(), 8),
        ("float64", torch.randn(32, 32_000, dtype=torch.float64), 8),
        ("ascending", torch.arange(1000.0).repeat(128, 1), 1000),
    ]


def run() -> None:
    torch.manual_seed(0)
    print_header("Microseconds per call", ["job", "gosampler", "peer", "ratio"])

    def compare(
        job: str, inputs: list[Any], ours: Callable[[Any], Any], peer: Callable[[Any], Any]
    ) -> None:
        own, other = race({"ours": (ours, inputs), "peer": (peer, inputs)}).values()
        print_row([job, own, other, other / own])

    for tokens, experts, k in (
        (4096, 256, 8),
        (4096, 128, 8),
        (4096, 8, 2),
        (4096, 60, 4),
        (4096, 160, 6),
        (1, 256, 8),
    ):
        scores = list(torch.randn(4, tokens, experts))
        job = f"topk_softmax {tokens} x {experts}, k = {k}, against torch"
        compare(job, scores, partial(gs.topk_softmax, k=k), partial(torch_topk_softmax, k=k))
    single: Any = {"ours": (partial(gs.topk_softmax, k=8), [row.numpy() for row in scores])}
    own, other = race(single | {"peer": (partial(torch_topk_softmax, k=8), scores)}).values()
    print_row(["the same row from numpy", own, other, other / own])
    job = "DeepSeek-V3 route 4096 x 256, against transformers"
    compare(job, list(torch.randn(4, 4096, 256)), *deepseek_routers())
    logits = rows.model_like(8, VOCAB)
    for k in 50, 1024:
        job = f"topk of {VOCAB:,}, k = {k}, against torch"
        compare(
            job, list(torch.from_numpy(logits)), partial(gs.topk, k=k), partial(torch.topk, k=k)
        )
    short = [list(torch.randn(4, 4096, width).numpy()) for width in (8, 256)]
    for inputs in list(logits), [logits], *short:
        job = f"argmax of {' x '.join(map(str, inputs[0].shape))}, against numpy"
        compare(job, inputs, gs.argmax, partial(np.argmax, axis=-1))
    for kind, matrix, k in hard_rows():
        job = f"topk of {' x '.join(map(str, matrix.shape))}, {kind}, k = {k}, against torch"
        compare(job, [matrix], partial(gs.topk, k=k), partial(torch.topk, k=k))
