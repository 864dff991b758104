"""Plan an experiment, run it from an Excel sheet, and learn what matters and which settings to use.

Each command is a function of the same name. Names load on first use, so importing doeplan is instant.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from doeplan._shadowing import claim_package_names

claim_package_names()

if TYPE_CHECKING:
    from doeplan.api.analyze import Analysis, analyze
    from doeplan.api.augment import augment
    from doeplan.api.compare import Comparison, compare
    from doeplan.api.confirmation import Confirmation
    from doeplan.api.design import Design, design
    from doeplan.api.evaluate import Evaluation, evaluate
    from doeplan.api.example import example
    from doeplan.api.optimize import Optimum, optimize
    from doeplan.api.predict import Prediction, predict
    from doeplan.api.read import Reading, read
    from doeplan.api.serve import serve
    from studyspec.errors import DoeplanError

__all__ = [
    "Analysis", "Comparison", "Confirmation", "Design", "DoeplanError", "Evaluation", "Optimum",
    "Prediction", "Reading",
    "analyze", "augment", "compare", "design", "evaluate", "example", "optimize", "predict", "read", "serve",
]  # fmt: skip

_MODULES = {
    "Analysis": "doeplan.api.analyze",
    "Comparison": "doeplan.api.compare",
    "Confirmation": "doeplan.api.confirmation",
    "Design": "doeplan.api.design",
    "DoeplanError": "studyspec.errors",
    "Evaluation": "doeplan.api.evaluate",
    "Optimum": "doeplan.api.optimize",
    "Prediction": "doeplan.api.predict",
    "Reading": "doeplan.api.read",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'doeplan' has no attribute {name!r}")
    return getattr(import_module(_MODULES.get(name, f"doeplan.api.{name}")), name)


def __dir__() -> list[str]:
    return __all__
