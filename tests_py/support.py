"""Array makers, the float64 reference, and the statistics that the tests share."""

import os
import subprocess
import sys
import textwrap

import ml_dtypes
import numpy as np
import torch
from scipy import stats

BACKENDS = {
    "numpy-float32": lambda x: np.array(x, np.float32),
    "numpy-float16": lambda x: np.array(x, np.float16),
    "numpy-bfloat16": lambda x: np.array(x, ml_dtypes.bfloat16),
    "torch-float32": lambda x: torch.tensor(np.array(x, np.float32)),
    "torch-float16": lambda x: torch.tensor(np.array(x, np.float32)).half(),
    "torch-bfloat16": lambda x: torch.tensor(np.array(x, np.float32)).bfloat16(),
}


def normal(*shape, scale=3.0, seed=0):
    return (scale * np.random.default_rng(seed).standard_normal(shape)).astype(np.float32)


def kept(filtered):
    return set(np.flatnonzero(np.asarray(filtered) > -np.inf).tolist())


def softmax(x):
    x = np.asarray(x, np.float64)
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def reference(row, config, slack=0.0):
    """The kept tokens of one row by a float64 sort, with top-p and min-p loosened by slack."""
    row = np.asarray(row, np.float64)
    order = np.argsort(-row, kind="stable")
    order = order[row[order] > -np.inf]
    if config.temperature == 0:
        return {int(order[0])}
    values, floor = row[order], config.min_tokens_to_keep
    temperature = 1 if config.filter_order == "llama.cpp" else config.temperature
    weights = np.exp((values - values[0]) / temperature)
    keep = np.ones(len(order), bool)
    if config.top_k > 0 and max(config.top_k, floor) < len(order):
        keep = values >= values[max(config.top_k, floor) - 1]
    if config.filter_order == "vllm":
        keep[floor:] &= weights[floor:] >= config.min_p * (1 - slack)
    if config.top_p < 1:
        total = weights.sum() if config.filter_order == "joint" else weights[keep].sum()
        keep &= weights.cumsum() - weights < (config.top_p + slack) * total
    keep &= weights >= config.min_p * (1 - slack)
    keep[:floor] = True
    return set(order[keep].tolist())


def assert_matches_reference(filtered, row, config):
    assert reference(row, config, -1e-5) <= kept(filtered) <= reference(row, config, 1e-5)


def p_value(tokens, probs):
    """Chi-square, with the tail pooled by rank into cells that each expect about 20 draws."""
    probs = np.asarray(probs, np.float64)
    counts = np.bincount(np.asarray(tokens), minlength=len(probs))
    if counts[probs == 0].any():
        return 0.0
    order = np.argsort(-probs)[: np.count_nonzero(probs)]
    expected = probs[order] / probs.sum() * counts.sum()
    cells = np.unique(expected[::-1].cumsum()[::-1] // 20, return_inverse=True)[1]
    return stats.chisquare(np.bincount(cells, counts[order]), np.bincount(cells, expected)).pvalue


def run_python(code, check=True, **env):
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(code)],
        env=os.environ | env,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert not check or done.returncode == 0, done.stderr
    return done
