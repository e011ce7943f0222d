"""`gosampler.hf` beside transformers."""

import statistics
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
import transformers
from transformers.modeling_outputs import CausalLMOutputWithPast

import rows
from gosampler import hf
from sampling import VOCAB
from timing import print_header, print_row, race

CLASSES: dict[str, list[Any]] = {
    "TopPLogitsWarper": [0.9],
    "TypicalLogitsWarper": [0.9],
    "TopKLogitsWarper": [50],
    "MinPLogitsWarper": [0.05],
    "EtaLogitsWarper": [1e-3],
    "EpsilonLogitsWarper": [3e-4],
    "TopHLogitsWarper": [0.4],
    "TemperatureLogitsWarper": [0.8],
    "NoRepeatNGramLogitsProcessor": [3],
    "SuppressTokensLogitsProcessor": [list(range(0, 900, 10))],
    "SuppressTokensAtBeginLogitsProcessor": [[220, 50256], 2048],
    "RepetitionPenaltyLogitsProcessor": [1.1],
    "SequenceBiasLogitsProcessor": [{(i, i + 1): 1.0 for i in range(100)}],
    "NoBadWordsLogitsProcessor": [[[i] * (1 + i % 3) for i in range(100)]],
    "MinLengthLogitsProcessor": [4096, 50256],
    "MinNewTokensLengthLogitsProcessor": [2000, 100, 50256],
    "InfNanRemoveLogitsProcessor": [],
    "LogitNormalization": [],
}
SETTINGS: dict[str, dict[str, Any]] = {
    "top-k 50, top-p 0.9": {"top_k": 50, "top_p": 0.9},
    "temperature": {"top_k": 0},
}


# The calls that come off worst: the class, batch, V, ids of history and dtype.
HARD_CALLS = [
    ("NoRepeatNGramLogitsProcessor", 1, VOCAB, 131_072, torch.float32),
    ("RepetitionPenaltyLogitsProcessor", 16, 32_000, 512, torch.bfloat16),
    ("SequenceBiasLogitsProcessor", 256, 128, 16, torch.float32),
    ("MinPLogitsWarper", 256, 128, 16, torch.float32),
    ("LogitNormalization", 16, 32_000, 512, torch.bfloat16),
]


def compare_twins(job: str, name: str, ids: Any, scores: list[Any]) -> None:
    twins = {
        module.__name__: getattr(module, name)(*CLASSES[name]) for module in (hf, transformers)
    }
    own, stock = race({key: (partial(twin, ids), scores) for key, twin in twins.items()}).values()
    print_row([job, own, stock, stock / own])


def processors() -> None:
    scores = list(torch.from_numpy(rows.model_like(8, VOCAB))[:, None])
    ids = torch.from_numpy(rows.generated(rows.GPT2)[1])[None]
    title = f"Microseconds per processor call: V = {VOCAB:,}, batch 1, 2,048 ids"
    print_header(title, ["class", "gosampler", "transformers", "ratio"])
    for name in CLASSES:
        compare_twins(name, name, ids, scores)
    torch.manual_seed(0)
    print_header("The same for hard calls", ["call", "gosampler", "transformers", "ratio"])
    for name, batch, vocab, length, dtype in HARD_CALLS:
        job = f"{name}, {batch} x {vocab:,}, {str(dtype).removeprefix('torch.')}, {length:,} ids"
        scores = list(3 * torch.randn(4, batch, vocab, dtype=dtype))
        compare_twins(job, name, torch.randint(vocab, (batch, length)), scores)


class StepClock(transformers.StoppingCriteria):
    """Times each step from the end of the forward pass to the stopping criteria."""

    def __init__(self) -> None:
        self.start = 0.0
        self.steps: list[float] = []

    def forward_done(self, *_: object) -> None:
        self.start = time.perf_counter()

    def __call__(self, input_ids: Any, scores: Any, **kwargs: Any) -> Any:
        self.steps.append(time.perf_counter() - self.start)
        return torch.zeros(len(input_ids), dtype=torch.bool)


def replaying_model(logits: Any, work: Callable[[], object]) -> Any:
    """A model that does some work and returns recorded logits, wider than a small model's."""
    config = transformers.GPT2Config(vocab_size=logits.shape[-1], n_layer=1, n_embd=8, n_head=1)
    model: Any = transformers.GPT2LMHeadModel(config)

    def forward(input_ids: Any, attention_mask: Any = None, **_: Any) -> Any:
        work()
        return CausalLMOutputWithPast(logits=logits[None, input_ids.shape[1] % len(logits), None])

    model.forward, model.generation_config.use_cache = forward, False
    return model


def timed_generation(
    model: Any, ids: Any, settings: dict[str, Any]
) -> dict[str, tuple[float, float]]:
    """For each of the two, the median microseconds of a step's sampling, and tokens per second."""
    calls = {"gosampler": partial(hf.generate, model), "transformers": model.generate}
    options = {"do_sample": True, "temperature": 0.8, "max_new_tokens": 100, "eos_token_id": None}
    clocks = {name: StepClock() for name in calls}
    rates: dict[str, list[float]] = {name: [] for name in calls}
    for _ in range(5):
        for name, call in calls.items():
            with model.register_forward_hook(clocks[name].forward_done):
                start = time.perf_counter()
                output = call(ids, stopping_criteria=[clocks[name]], **options, **settings)
                rates[name].append((output.shape[1] - ids.shape[1]) / (time.perf_counter() - start))
    return {
        n: (statistics.median(clocks[n].steps) * 1e6, statistics.median(rates[n])) for n in calls
    }


def generate() -> None:
    ids = torch.from_numpy(rows.generated(rows.GPT2)[1][None, :16])
    recorded = torch.from_numpy(rows.model_like(8, VOCAB))
    real: Any = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    models = {
        f"recorded logits, V = {VOCAB:,}": replaying_model(recorded, lambda: None),
        "the same, after a distilgpt2 pass": replaying_model(recorded, lambda: real(ids[:, :1])),
        "distilgpt2, V = 50,257": real,
    }
    columns = ["model", "job", "gosampler", "transformers", "ratio", "tokens/s", "stock tokens/s"]
    print_header("generate: microseconds from the forward pass to the stopping criteria", columns)
    for name, model in models.items():
        for job, settings in SETTINGS.items():
            (own, own_rate), (stock, stock_rate) = timed_generation(model, ids, settings).values()
            print_row([name, job, own, stock, stock / own, own_rate, stock_rate])
