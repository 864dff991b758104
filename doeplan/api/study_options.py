"""A study from options, alone or on top of a study file."""

import re
from collections.abc import Mapping
from typing import Any, TypedDict

from doeplan.api.options import Names, given_options, names_in
from doeplan.api.studies import StudySource, load_study
from studyspec.errors import DoeplanError, resolve
from studyspec.options import DesignOptions
from studyspec.study import Study, parse_study

_NUMBER = re.compile(r"[-+]?((0|[1-9]\d*)(\.\d+)?|\.\d+)([eE][-+]?\d+)?")  # not 007, which is a label
_FACTOR_FORMS = "as in Temperature=140..180, Feed=10,12,15 or Supplier=North,South"


class StudyOptions(TypedDict, total=False):
    """What `design` and `compare` share. Each is added to the study file, or replaces what it says."""

    factor: Names
    response: Names
    constraint: Names
    hard_to_change: Names
    mixture: Names
    noise: Names
    effect: float
    noise_sd: float
    baseline: float
    name: str
    seed: int
    type: str
    model: str
    criterion: str
    effort: float
    replicates: int
    replicate_runs: int
    center_points: int
    blocks: int | Names
    block_name: str
    block_size: int
    whole_plots: int
    variance_ratio: float
    resolution: int
    generators: Names
    alpha: str | float
    inscribed: bool
    run_cost: float


def study_from(source: StudySource | None, options: Mapping[str, Any]) -> Study:
    given = given_options(options, [*StudyOptions.__annotations__, *DesignOptions.model_fields])
    if source is None and not given.get("factor"):
        raise DoeplanError(f"Name a study file, or give each factor with --factor, {_FACTOR_FORMS}.")
    if source is not None and not given:
        return load_study(source)
    study = {} if source is None else load_study(source).to_dict()
    factors = _merged(study.get("factors", {}), [_factor(text) for text in _texts(given, "factor")], "factor")
    for flag in ("hard_to_change", "mixture", "noise"):
        for name in _texts(given, flag):
            factors[resolve(name, factors, "factor")][flag] = True
    named = [_response(text) for text in _texts(given, "response")]
    stated = {} if named and study.get("responses") == {"Response": {}} else study.get("responses", {})
    sizes = {key: given[key] for key in ("effect", "noise_sd", "baseline") if key in given}
    responses = _merged(stated, named, "response") or {"Response": {}}
    design = {key: _design_value(key, value) for key, value in given.items() if key in DesignOptions.model_fields}
    changes = {key: given[key] for key in ("name", "seed") if key in given} | {
        "constraints": [*study.get("constraints", []), *_texts(given, "constraint")],
        "factors": factors,
        "responses": {name: response | sizes for name, response in responses.items()},
        "design": study.get("design", {}) | design,
    }
    return parse_study(study | changes, "The study that these options describe")


def _texts(given: Mapping[str, Any], key: str) -> list[str]:
    return names_in(given.get(key), f"--{key.replace('_', '-')}")


def _merged(stated: dict[str, Any], named: list[tuple[str, dict[str, Any]]], kind: str) -> dict[str, Any]:
    merged = dict(stated)
    for name, table in named:
        if name in merged:
            raise DoeplanError(f'The {kind} "{name:.60}" is given twice. Give it once, in the file or with --{kind}.')
        merged[name] = table
    return merged


def _heading(text: str) -> tuple[str, dict[str, Any]]:
    """ "Temperature (°C)" as a name and its unit."""
    name, bracket, unit = text.strip().rpartition(" (")
    return (name.strip(), {"unit": unit[:-1]}) if bracket and unit.endswith(")") else (text.strip(), {})


def _factor(text: str) -> tuple[str, dict[str, Any]]:
    heading, _, settings = text.partition("=")
    name, table = _heading(heading)
    parts = [part.strip() for part in settings.split(".." if ".." in settings else ",")]
    numbers = [float(part) for part in parts if _NUMBER.fullmatch(part)]
    if not name or len(parts) < 2 or (".." in settings and not len(numbers) == len(parts) == 2):
        raise DoeplanError(f'--factor "{text:.80}" cannot be read. Write it {_FACTOR_FORMS}; decimals take a point.')
    if ".." in settings:
        return name, table | {"low": numbers[0], "high": numbers[1]}
    words = [part for part in parts if not _NUMBER.fullmatch(part)]
    if len(numbers) > len(words) and (typos := [word for word in words if word[:1].isdigit() and not word.isdigit()]):
        raise DoeplanError(
            f'--factor "{text:.80}": "{typos[0]:.20}" is not a number, as the other levels are. Correct it, or list '
            "the levels as quoted labels in a study file."
        )
    return name, table | {"levels": numbers if len(numbers) == len(parts) else parts}


def _response(text: str) -> tuple[str, dict[str, Any]]:
    heading, _, goal = (part.strip() for part in text.partition("="))
    name, table = _heading(heading)
    if _NUMBER.fullmatch(goal):
        return name, table | {"goal": "target", "target": float(goal)}
    return name, table | ({"goal": {"max": "maximize", "min": "minimize"}.get(goal.lower(), goal)} if goal else {})


def _design_value(key: str, value: Any) -> Any:
    """Keys that take more than one type arrive from the command line as text."""
    if not isinstance(value, str):
        return value
    if key == "blocks":
        return int(value) if re.fullmatch(r" *-?\d{1,9} *", value) else value.split(",")
    if key == "alpha" and _NUMBER.fullmatch(value):
        return float(value)
    return [value] if key == "generators" else value
