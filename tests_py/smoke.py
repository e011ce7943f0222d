"""Checks an installed wheel. It needs only numpy."""

import os
import pickle
import platform
import sys

import numpy as np

import gosampler as gs

logits = ((np.arange(4 * 5000) * 7919 % 1009) / 128).reshape(4, -1).astype(np.float32)
config = gs.SamplerConfig(temperature=0.8, top_k=50, top_p=0.9, repetition_penalty=1.2, seed=1)
info = gs.info()
assert info["simd"] != "scalar" and info["cuda_built"] == (sys.platform == "linux"), info

# The same on every machine.
tokens = gs.sample(logits, config, offset=0).tolist()
assert tokens == [2295, 4358, 1864, 2430], tokens
assert gs.sample(logits.astype(np.float16), config, offset=0).tolist() == tokens
assert pickle.loads(pickle.dumps(gs.Sampler(config)))(logits).tolist() == tokens
assert gs.topk(logits, 9)[1].tolist() == np.argsort(-logits, kind="stable")[:, :9].tolist()
weights = np.exp(logits.astype(np.float64))
np.testing.assert_allclose(gs.probs(logits), weights / weights.sum(-1, keepdims=True), 1e-5)
assert "top_k 50" in str(gs.explain(logits[0], config))

if sys.platform == "linux":
    if (child := os.fork()) == 0:
        os._exit(gs.sample(logits, config, offset=0).tolist() != tokens)
    assert os.waitpid(child, 0)[1] == 0

print(f"passed: Python {platform.python_version()}, numpy {np.__version__}, {info['simd']}")
