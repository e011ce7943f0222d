"""Makes torch.compile run this package's code as it is, outside the graph.

Its tracer would turn numpy calls into torch's, and lose the memory that Go reads and writes. A
decorator would cost time in every call and import torch, so the tracer is told once, when it loads.
"""

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

_RULES = "torch._dynamo.trace_rules"


def _exempt_package(rules: ModuleType) -> None:
    # This is not public in torch, and its loss must not break torch's import.
    if hasattr(rules, "add"):
        rules.add(__package__)


class _RulesFinder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != _RULES or not (spec := PathFinder.find_spec(name, path)):
            return None
        loader: Any = spec.loader
        execute = loader.exec_module

        def execute_and_exempt(rules: ModuleType) -> None:
            execute(rules)
            _exempt_package(rules)

        loader.exec_module = execute_and_exempt
        return spec


def _adopt_generated_constructors() -> None:
    """The tracer goes by file, and the `__init__` of a dataclass has none."""
    file = os.path.join(os.path.dirname(__file__), "<dataclass>")
    for name, module in list(sys.modules.items()):
        for value in vars(module).values() if name.startswith(f"{__package__}.") else ():
            if isinstance(value, type) and {"__dataclass_fields__", "__init__"} <= set(vars(value)):
                constructor = vars(value)["__init__"]
                if constructor.__code__.co_filename == "<string>":
                    constructor.__code__ = constructor.__code__.replace(co_filename=file)


def exempt_from_tracing() -> None:
    _adopt_generated_constructors()
    if _RULES in sys.modules:
        _exempt_package(sys.modules[_RULES])
    else:
        sys.meta_path.insert(0, _RulesFinder())
