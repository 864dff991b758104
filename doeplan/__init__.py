"""Plan an experiment, run it from an Excel sheet, and learn what matters and which settings to use.

Each command is a function of the same name. Names load on first use, so importing doeplan is instant.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from doeplan._shadowing import claim_package_names
from doeplan._warming import compile_ahead

claim_package_names()
if hasattr(sys, "ps1"):  # a prompt or a notebook, where the study is still to be typed
    compile_ahead()

if TYPE_CHECKING:
    from doeplan.api.analyze import Analysis, analyze
    from doeplan.api.augment import Augmented, augment
    from doeplan.api.compare import Comparison, compare
    from doeplan.api.confirmation import Confirmation
    from doeplan.api.design import Design, design
    from doeplan.api.evaluate import Evaluation, evaluate
    from doeplan.api.example import Example, Examples, example
    from doeplan.api.optimize import Optimum, optimize
    from doeplan.api.predict import Prediction, Predictions, predict
    from doeplan.api.read import Reading, read
    from doeplan.api.result import Result
    from doeplan.api.studies import load_study
    from doeplan.api.window import Window, window
    from doeplan.web.server import Server, serve
    from studyspec.errors import DoeplanError, Problem
    from studyspec.notices import Notice, Remedy
    from studyspec.study import Study

    __version__: str

__all__ = [
    "Analysis", "Augmented", "Comparison", "Confirmation", "Design", "DoeplanError", "Evaluation", "Example",
    "Examples", "Notice", "Optimum", "Prediction", "Predictions", "Problem", "Reading", "Remedy", "Result", "Server",
    "Study", "Window",
    "analyze", "augment", "compare", "design", "evaluate", "example", "load_study", "optimize", "predict", "read",
    "serve", "window",
]  # fmt: skip

_HOMES = {
    "doeplan.api.analyze": ("Analysis", "analyze"),
    "doeplan.api.augment": ("Augmented", "augment"),
    "doeplan.api.compare": ("Comparison", "compare"),
    "doeplan.api.confirmation": ("Confirmation",),
    "doeplan.api.design": ("Design", "design"),
    "doeplan.api.evaluate": ("Evaluation", "evaluate"),
    "doeplan.api.example": ("Example", "Examples", "example"),
    "doeplan.api.optimize": ("Optimum", "optimize"),
    "doeplan.api.predict": ("Prediction", "Predictions", "predict"),
    "doeplan.api.read": ("Reading", "read"),
    "doeplan.api.result": ("Result",),
    "doeplan.api.studies": ("load_study",),
    "doeplan.api.window": ("Window", "window"),
    "doeplan.web.server": ("Server", "serve"),
    "studyspec.errors": ("DoeplanError", "Problem"),
    "studyspec.notices": ("Notice", "Remedy"),
    "studyspec.study": ("Study",),
}


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("doeplan")
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'doeplan' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
