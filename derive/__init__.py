"""Derive the dimension d of a statistical model, for which I_m ≈ d ln m, and confirm it at high precision.

The names in `__all__` are the public interface. The modules beneath are not.
"""

from importlib import import_module

TYPE_CHECKING = False  # `typing` takes as long to import as Python takes to start
if TYPE_CHECKING:
    from typing import Any

    from derive.api.checking import check
    from derive.api.commands import bounds, dimension, run, verify
    from derive.api.model import Model, load
    from derive.api.writing import latex
    from derive.errors import InputError
    from derive.results import (
        Bounds,
        Check,
        Dimension,
        Hypothesis,
        Judgement,
        Review,
        Row,
        Run,
        Step,
        Verification,
        WideLimit,
    )
    from numeric.approximation import Approximation

__all__ = [
    "Approximation",
    "Bounds",
    "Check",
    "Dimension",
    "Hypothesis",
    "InputError",
    "Judgement",
    "Model",
    "Review",
    "Row",
    "Run",
    "Step",
    "Verification",
    "WideLimit",
    "bounds",
    "check",
    "dimension",
    "latex",
    "load",
    "run",
    "verify",
]
_HOMES = (
    "derive.errors",
    "derive.api.model",
    "derive.api.commands",
    "derive.results",
    "derive.api.checking",
    "derive.api.writing",
)


def __getattr__(name: str) -> "Any":
    # On first use, so that `derive --help` need not load SymPy.
    if name in __all__:
        return next(getattr(home, name) for home in map(import_module, _HOMES) if hasattr(home, name))
    raise AttributeError(f"module 'derive' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
