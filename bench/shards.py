"""Sampling from vocabulary shards beside gathering them first, on gloo processes over loopback."""

import os
import statistics
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
import torch.distributed as dist

import gosampler as gs
import rows
from gosampler import distributed
from timing import print_header, print_row

VOCAB = 151_936
ROWS = 32
ROUNDS = 5
JOBS: dict[str, dict[str, Any]] = {
    "temperature only": {},
    "top-k 50, top-p 0.9": {"top_k": 50, "top_p": 0.9},
    "top-p 0.9": {"top_p": 0.9},
    "top-k 1,000, top-p 0.9": {"top_k": 1000, "top_p": 0.9},
}
Draw = Callable[..., Any]


def gather_then_sample(shard: Any, config: gs.SamplerConfig, offset: int) -> Any:
    ranks, (batch, width) = dist.get_world_size(), shard.shape
    shards = torch.empty(ranks * batch, width)
    dist.all_gather_into_tensor(shards, shard)
    whole = shards.view(ranks, batch, width).transpose(0, 1).reshape(batch, -1)
    return gs.sample(whole, config, offset=offset)


def traffic(draw: Draw, collective: str, shards: list[Any]) -> tuple[float, str, list[Any]]:
    """The mean bytes that a rank ends up with, the collectives in a call, and the tokens."""
    sizes, tokens = [], []
    for step, shard in enumerate(shards):
        with mock.patch.object(dist, collective, wraps=getattr(dist, collective)) as spy:
            tokens.append(draw(shard, offset=step).tolist())
        sizes.append([call.args[0].nbytes for call in spy.call_args_list])
    counts = f"{statistics.mean(map(len, sizes)):.1f} ({max(map(len, sizes))})"
    return statistics.mean(map(sum, sizes)), counts, tokens


def microseconds(draws: list[Draw], shards: list[Any]) -> list[float]:
    """As timing.race, but with a number of calls on which the ranks agree."""
    times: list[list[float]] = [[] for _ in draws]
    for _ in range(ROUNDS):
        for draw, own in zip(draws, times):
            dist.barrier()
            start = time.perf_counter()
            for step, shard in enumerate(shards):
                draw(shard, offset=step)
            own.append((time.perf_counter() - start) / len(shards))
    return [statistics.median(own) * 1e6 for own in times]


def work(rank: int, ranks: int, folder: Path) -> None:
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    gs.set_num_threads(1)
    dist.init_process_group("gloo", (folder / f"store{ranks}").as_uri(), None, ranks, rank)
    width = VOCAB // ranks
    own = torch.from_numpy(np.load(folder / "rows.npy")[:, rank * width :][:, :width].copy())
    for batch, shards in (1, list(own[:, None])), (ROWS, [own] * 4):
        for job, fields in JOBS.items():
            config = gs.SamplerConfig(temperature=0.8, seed=1, **fields)
            ours = partial(distributed.sample, config=config, vocab_start=rank * width)
            peer = partial(gather_then_sample, config=config)
            size, collectives, tokens = traffic(ours, "all_to_all_single", shards)
            gathered, _, expected = traffic(peer, "all_gather_into_tensor", shards)
            assert tokens == expected
            fast, slow = microseconds([ours, peer], shards)
            if rank == 0:
                counts = str(ranks), str(batch), job, collectives
                print_row([*counts, size, gathered / size, fast, slow, slow / fast])
    dist.destroy_process_group()


def run() -> None:
    columns = "ranks", "batch", "job", "collectives (most)", "bytes", "times fewer"
    times = "us", "gather, then sample", "ratio"
    print_header(f"Vocabulary shards: V = {VOCAB:,}, float32, gloo", [*columns, *times])
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "rows.npy"), rows.model_like(ROWS, VOCAB))
        for ranks in 2, 4:
            torch.multiprocessing.spawn(work, (ranks, Path(folder)), ranks)  # type: ignore[attr-defined,no-untyped-call]
