import numpy as np
import pytest
import torch

import gosampler as gs
from twins import ROUNDS, SHAPES, agree, logits_of, pick


def scores_of(case, width):
    rng = np.random.default_rng(case)
    dtype = pick(rng, torch.float32, torch.float16, torch.bfloat16)
    scores = logits_of([*SHAPES][case % len(SHAPES)], 3 if width > 300 else 19, width, dtype, case)
    scores[0], scores[1, ::3] = torch.nan, torch.nan
    return rng, scores


@pytest.mark.parametrize("case", range(9 * ROUNDS))
@pytest.mark.parametrize("width", [1, 60, 2048, 9001])
def test_topk_and_argmax(width, case):
    rng, scores = scores_of(case, width)
    agree(gs.topk, scores, pick(rng, 1, 2, 8, 33, 200))
    agree(gs.argmax, scores)


def test_large_k():
    agree(gs.topk, logits_of("tied", 1, 5000), 3500)


# The CPU adds a softmax up in another order, which may move a weight by its last bit.
@pytest.mark.parametrize("case", range(9 * ROUNDS))
@pytest.mark.parametrize("width", [8, 256, 4104])
def test_route(width, case):
    rng, scores = scores_of(case, width)
    groups, kept = pick(rng, (1, 1), (4, 2), (8, 3))
    agree(
        gs.route, scores, min(pick(rng, 2, 8), width // groups * kept), tolerance=2e-7,
        scoring=pick(rng, "softmax", "sigmoid"), num_groups=groups, topk_groups=kept,
        bias=pick(rng, None, torch.tensor(rng.random(width)), rng.random(width).tolist()),
        renormalize=pick(rng, True, False), scale=pick(rng, 1.0, 2.5),
    )  # fmt: skip
    agree(gs.topk_softmax, scores, pick(rng, 2, 40), tolerance=2e-7)


def test_leading_axes_and_strides():
    scores = logits_of("normal", 48, 70).view(2, 3, 8, 70)
    agree(lambda x: gs.topk(x[:, 1:, ::2, 3:], 4), scores)
    agree(lambda x: gs.route(x[0, 0, :1].expand(5, -1), 2), scores, tolerance=2e-7)
    agree(lambda x: gs.argmax(x[0, 0, 0]), scores)
    agree(lambda x: gs.topk(x[:0], 3), scores)


def test_bad_arguments_raise():
    with pytest.raises(ValueError, match="num_groups"):
        gs.route(torch.zeros(2, 8).cuda(), 2, num_groups=3)
    with pytest.raises(ValueError, match="bias"):
        gs.route(torch.zeros(2, 8).cuda(), 2, bias=torch.zeros(7).cuda())
    with pytest.raises(ValueError, match="bias"):
        gs.route(torch.zeros(2, 8).cuda(), 2, bias=torch.zeros(()).cuda())
