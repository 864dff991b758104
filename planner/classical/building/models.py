"""The model that a classical design is planned for."""

from collections.abc import Iterator, Sequence

import numpy as np

from planner.blocking import NEGLIGIBLE, low_order_model, overlaps
from planner.layout import noise_terms
from planner.verification import lost_terms
from studyspec.arrays import Array, IntArray
from studyspec.model import Model
from studyspec.study import Study


def asked_model(study: Study) -> Model | None:
    """What the study insists on: its model, and the control-by-noise interactions. None if it has neither."""
    noise = noise_terms(study)
    if study.design.model is None and not noise:
        return None
    model = study.model(study.design.model or "main")
    return model.with_terms(dict.fromkeys([*model.terms, *noise]))


def asked_interactions(study: Study) -> list[tuple[int, ...]]:
    """The interactions of `asked_model`, each as its factors' columns."""
    model, column = asked_model(study), {name: at for at, name in enumerate(study.factors)}
    terms = [tuple(dict.fromkeys(column[name] for name in term)) for term in (model.terms if model else ())]
    return list(dict.fromkeys(term for term in terms if len(term) > 1))


def planned_model(study: Study, richest: str, base: Array, points: Array, groupings: Sequence[IntArray]) -> Model:
    """The study's model, or else the largest usual one that can be estimated with a run to spare for the error.

    `base` is the design without added centre points, which show curvature but no one factor's square.
    """
    asked = asked_model(study)
    if asked is not None and study.design.model is not None:
        return asked
    least = asked or study.model("main")
    room = len(points) - sum(len(np.unique(labels)) - 1 for labels in groupings)
    for model in _usual_models(study, richest, base):
        if groupings and model.width <= len(points):
            lost = {term for term, share in overlaps(model, points, groupings[0]).items() if share > 1 - NEGLIGIBLE}
            model = model.with_terms(term for term in model.terms if term not in lost)
        model = model.with_terms(dict.fromkeys([*model.terms, *least.terms]))
        if model.width < room + bool(study.components) and not lost_terms(model, points, groupings):
            return model
    return least


def _usual_models(study: Study, richest: str, base: Array) -> Iterator[Model]:
    if richest == "main":
        return
    if study.components:
        yield study.model(richest)
        return
    full = low_order_model(study, base)
    without_squares = full.with_terms(term for term in full.terms if len(set(term)) == len(term))
    if richest == "quadratic" and full.width > without_squares.width:
        yield full
        yield full.with_terms(term for term in full.terms if len(set(term)) == 1)
    yield without_squares
