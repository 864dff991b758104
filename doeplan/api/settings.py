"""Factors' settings and responses' goals as users give them, checked against an analysis."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from pydantic import ValidationError

from analysis.prediction.profile import Profile
from doeplan.api.options.assignments import assigned, meant, pairs_in
from studyspec.arrays import Array
from studyspec.constraints import imbalances
from studyspec.declarations import Assignments, several
from studyspec.errors import DoeplanError, Problem
from studyspec.notices import Notice, Option, Text
from studyspec.projection import project
from studyspec.responses import Response
from studyspec.schema import problems_of
from studyspec.wording import listing, plain

NUMBERS = ("target", "low", "high", "weight")
ROUNDING = 0.0101  # of the total: shares typed as 0.33 three times are meant to make a whole


def noise_factors(profile: Profile, options: Mapping[str, Any]) -> tuple[str, ...]:
    """The study's own, and those that the options add."""
    asked = [meant(word, "noise", profile.factors, "factor") for word in several(options.get("noise", ()))]
    if blended := [name for name in asked if profile.factors[name].mixture]:
        raise refusal("noise", f"{blended[0]} is a mixture component, and cannot vary by itself. Leave it out.")
    return tuple(name for name, own in profile.factors.items() if name in asked or (own.noise and not own.mixture))


def settings_in(profile: Profile, given: Assignments | None, option: str) -> dict[str, float]:
    """In the form that points hold."""
    settings = {}
    study = profile.runs.study
    known = [*profile.factors, *profile.runs.blocks, *study.fixed_parts, *study.covariates]
    for name, value in assigned(given, option, known, "factor").items():
        if part := study.fixed_parts.get(name):
            if number_in(value, option, name, part.unit) != part.amount:
                raise refusal(option, f"{name} was {plain(part.amount)} in every recipe. Leave it out.")
            continue
        if name in study.covariates:
            raise refusal(option, f"{name} is measured, not set, and predictions are at its mean. Leave it out.")
        if name not in profile.factors:
            raise refusal(option, f"predictions average over the blocks. Leave {name} out.")
        try:
            settings[name] = profile.factors[name].parse(value, name)
        except DoeplanError as error:
            raise refusal(option, error.notice) from None
        check_settings(profile, name, np.array([settings[name]]), option)
    return settings


def check_settings(profile: Profile, name: str, values: Array, option: str) -> None:
    """Refuses the first of one factor's settings at which nothing can be predicted."""
    factor, column = profile.factors[name], list(profile.factors).index(name)
    total = profile.region.total
    amounts = "a share lies from 0 to 1. Write 0.2 for 20%." if total == 1 else f"it lies from 0 to {plain(total)}."
    faults = [
        (factor.mixture & ((values < 0) | (values > total)), amounts),
        (
            (values <= 0) if factor.transform == "log" else (values < 0) & bool(factor.transform),
            f"its {factor.transform} is not defined. Raise it.",
        ),
        (
            ~(np.abs(values - factor.bounds[0]) <= 1e6 * np.ptp(factor.bounds)),
            "that is a million ranges from the runs. Check its unit.",
        ),
    ]
    for wrong, fault in faults:
        if wrong.any():
            raise refusal(option, f"{name}={plain(values[wrong][0])}: {fault}")
    for response in profile.responses if factor.categorical else ():
        if len(untried := np.setdiff1d(values, profile.points_of(response)[:, column])):
            template = (
                "{name}={level}: no run at that level has {response}. "
                "Choose another level, or name the other responses with {option.response}."
            )
            level = factor.shown(untried[0])
            raise refusal(option, Notice("untried-level", template, name=name, level=level, response=response))


def complete_settings(profile: Profile, columns: dict[str, Array], option: str) -> list[str]:
    """Adds to `columns` the settings that follow from those given, and returns a remark on each that it took."""
    return [*_complete_equations(profile, columns), *_complete_mixture(profile, columns, option)]


def _complete_equations(profile: Profile, columns: dict[str, Array]) -> list[str]:
    """Solves the equations for the factors left out, where there is one for each."""
    region, names = profile.region, list(profile.factors)
    missing = [name for name in names if name not in columns and any(name in e.excess.names for e in region.equations)]
    if not columns or len(missing) != len(region.equations) or any(profile.factors[name].levels for name in missing):
        return []
    middles = dict(zip(names, (region.low + region.high) / 2, strict=True))
    start = np.column_stack(np.broadcast_arrays(*(middles | columns).values()))
    unsolved = partial(imbalances, equations=region.equations)
    points = project(unsolved, start, np.isin(names, missing), region.low, region.high)
    if not missing or not all(rule.holds(points).all() for rule in region.equations):
        return []
    solved = {name: np.array([float(f"{at:.10g}") for at in points[:, names.index(name)]]) for name in missing}
    columns.update(solved)
    rules = listing(f'"{rule.text}"' for rule in region.equations)
    return [f"{name} {_taken(values, 'is worked out')}, from {rules}." for name, values in solved.items()]


def _complete_mixture(profile: Profile, columns: dict[str, Array], option: str) -> list[str]:
    """Gives the one component left out the rest, and spreads a rounding error over the amounts."""
    study = profile.runs.study
    given = [name for name in study.components if name in columns]
    missing = [name for name in study.components if name not in columns]
    total, whole = study.blend_total, plain(study.mixture_total)
    amount = np.sum([columns[name] for name in given], axis=0)
    share = amount / total
    if not given or (len(missing) > 1 and (share < 1 - 1e-9).any()):
        return []
    if (wrong := share > 1 + 1e-9 if missing else np.abs(share - 1) > ROUNDING).any():
        row = int(wrong.argmax())
        fault = f"{listing(given)} add up to {plain(amount[row])}{f' in row {row + 1}' * (len(amount) > 1)}"
        rule = f"{plain(total)} is left beside {listing(study.fixed_parts)}" if study.fixed_parts else ""
        mend = "a share" if total == 1 else "an amount"
        raise refusal(option, f"{fault}, but {rule or f'a mixture adds up to {whole}'}. Correct {mend}.")
    if missing:
        columns.update(dict.fromkeys(missing, rest := (total - amount).round(10).clip(0)))
        return [f"{listing(missing)} {_taken(rest, 'takes the rest')}, so that the components add up to {whole}."]
    off = np.abs(share - 1) > 1e-9
    columns.update({name: np.where(off, columns[name] / share, columns[name]) for name in given})
    scaled = f"so they were scaled to add up to {plain(total)}"
    return [f"The components add up to {plain(amount[off][0])}, {scaled}."] if off.any() else []


def _taken(values: Array, for_a_table: str) -> str:
    return f"= {plain(values[0])} is taken" if len(values) == 1 else for_a_table


def named_responses(options: Mapping[str, Any]) -> list[str]:
    """Those that the options give a goal, a limit or a weight, as typed."""
    words = [str(word) for goal in ("maximize", "minimize") for word in several(options.get(goal, ()))]
    words += [word for key in NUMBERS for word, _ in pairs_in(options.get(key), key)]
    return list({word.casefold(): word for word in words}.values())


def wanted_in(stated: Mapping[str, Response], options: Mapping[str, Any]) -> dict[str, Response]:
    """The `stated` goals and limits, with those of the options in their place."""
    changes: dict[str, dict[str, Any]] = {name: {} for name in stated}
    numbers = {key: assigned(options.get(key), key, stated, "response") for key in NUMBERS}
    goals = [(name, "target") for name in numbers["target"]]
    for goal in ("maximize", "minimize"):
        goals += [(meant(word, goal, stated, "response"), goal) for word in several(options.get(goal, ()))]
    for name, goal in goals:
        if (first := changes[name].setdefault("goal", goal)) != goal:
            template = "{name} has two goals, {goals}. Give it one."
            raise DoeplanError(Notice("two-goals", template, name=name, goals=[Option(first), Option(goal)]))
        changes[name]["target"] = None
    for key, values in numbers.items():
        for name, value in values.items():
            changes[name][key] = number_in(value, key, name, stated[name].unit)
    wanted = {name: _changed(name, stated[name], own) if own else stated[name] for name, own in changes.items()}
    if idle := [name for name in numbers["weight"] if wanted[name].goal is None]:
        template = "{name} has no goal to weigh. Add {option.maximize}, {option.minimize} or {option.target}."
        raise refusal("weight", Notice("weight-without-goal", template, name=idle[0]))
    return wanted


def refusal(option: str, fault: Text) -> DoeplanError:
    return DoeplanError(Notice("bad-value", "{given:heading}: {fault}", given=Option(option), fault=fault))


def number_in(given: str | float, option: str, name: str, unit: str | None) -> float:
    """A finite number, perhaps typed with its unit, that `option` gives for `name`."""
    try:
        value = float(given.removesuffix(unit or "") if isinstance(given, str) else given)
    except (TypeError, ValueError, OverflowError):
        value = math.nan
    if not math.isfinite(value):
        raise refusal(option, f'{name} takes a number, with a point for decimals, not "{given!s:.60}".')
    return value


def _changed(name: str, stated: Response, changes: Mapping[str, Any]) -> Response:
    try:
        return Response.model_validate(stated.model_dump() | dict(changes))
    except ValidationError as error:
        problems: list[Problem] = list(problems_of(error))
        raise DoeplanError(f"The goal and limits of {name} do not agree:", problems) from None
