"""What is wanted of each response: the study's goals and limits, and the options that add to or replace them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import ValidationError

from analysis.response import ResponseAnalysis
from doeplan.api.options import Assignments, Names, assigned, meant, names_in, pairs_in
from studyspec.errors import DoeplanError, Problem
from studyspec.responses import Response
from studyspec.schema import problems_of

DOUBTFUL_WEIGHT = 0.01


@dataclass(frozen=True, kw_only=True)
class GoalOptions:
    maximize: Names | None = None
    minimize: Names | None = None
    target: Assignments | None = None
    low: Assignments | None = None
    high: Assignments | None = None
    weight: Assignments | None = None

    def named(self) -> list[str]:
        """The responses, as typed."""
        words = [*names_in(self.maximize, "--maximize"), *names_in(self.minimize, "--minimize")]
        for key in ("target", "low", "high", "weight"):
            words += [word for word, _ in pairs_in(getattr(self, key), f"--{key}")]
        return list({word.casefold(): word for word in words}.values())

    def applied(self, stated: Mapping[str, Response]) -> dict[str, Response]:
        changes: dict[str, dict[str, Any]] = {name: {} for name in stated}
        numbers = {
            key: assigned(getattr(self, key), f"--{key}", stated, "response")
            for key in ("target", "low", "high", "weight")
        }
        goals = [(name, "target") for name in numbers["target"]]
        for goal in ("maximize", "minimize"):
            goals += [
                (meant(word, f"--{goal}", stated, "response"), goal)
                for word in names_in(getattr(self, goal), f"--{goal}")
            ]
        for name, goal in goals:
            if changes[name].setdefault("goal", goal) != goal:
                raise DoeplanError(f"{name} has two goals, --{changes[name]['goal']} and --{goal}. Give it one.")
            changes[name]["target"] = None
        for key, values in numbers.items():
            for name, value in values.items():
                changes[name][key] = _number(value, f"--{key} {name}", stated[name].unit)
        wanted = {name: _changed(name, stated[name], own) if own else stated[name] for name, own in changes.items()}
        if idle := [name for name in numbers["weight"] if wanted[name].goal is None]:
            raise DoeplanError(f"--weight {idle[0]}: it has no goal to weigh. Add --maximize, --minimize or --target.")
        return wanted


def in_shares(wanted: Response, response: ResponseAnalysis) -> Response:
    """Successes are predicted as a share of the trials, so limits above 1 are counts and must be divided by them."""
    given = {key: value for key in ("low", "high", "target") if (value := getattr(wanted, key)) is not None}
    family = response.fit.distribution
    if family.link != "logit" or family.mean_factor > 1 or max(given.values(), default=0) <= 1:
        return wanted
    trials = np.unique(1 if response.data.results.trials is None else response.data.results.trials)
    if len(trials) > 1 or max(given.values()) > trials[0]:
        raise DoeplanError(
            f"{response.name} is predicted as a share. Give its limits and target from 0 to 1, as in 0.9."
        )
    return wanted.model_copy(update={key: value / float(trials[0]) for key, value in given.items()})


def doubtful(wanted: Mapping[str, Response], responses: Mapping[str, ResponseAnalysis]) -> list[str]:
    """Responses whose chance effects, stretched from 0 to 1, would pull as hard as the others' real ones."""
    aimed = [name for name, spec in wanted.items() if spec.goal]
    unclear = [name for name in aimed if responses[name].terms and not responses[name].verdict.acting]
    if not any(responses[name].verdict.acting for name in aimed):
        return []
    return [name for name in unclear if (wanted[name].low, wanted[name].high, wanted[name].weight) == (None, None, 1)]


def _number(given: str | float, option: str, unit: str | None) -> float:
    try:
        value = float(given.removesuffix(unit or "") if isinstance(given, str) else given)
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not math.isfinite(value):
        raise DoeplanError(f'{option} takes a number, with a point for decimals, not "{given!s:.60}".')
    return value


def _changed(name: str, stated: Response, changes: Mapping[str, Any]) -> Response:
    try:
        return Response.model_validate(stated.model_dump() | dict(changes))
    except ValidationError as error:
        problems = [Problem(problem.place, f"--{problem.message}") for problem in problems_of(error)]
        raise DoeplanError(f"The goal and limits of {name} do not agree:", problems) from None
