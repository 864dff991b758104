"""`predict --confirm`: new runs judged against what the models predicted for their actual settings."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from analysis.profiler.confirmation import LEVEL, Agreement, agreement
from doeplan.api.profile import Profile
from doeplan.api.result import Result
from doeplan.api.sheets import Sheet, SheetSource, load_sheet
from doeplan.findings.decisions.confirmation_sheet import confirmation_study
from doeplan.findings.decisions.prediction import extrapolation, result_cell
from studyspec.errors import DoeplanError
from studyspec.runs import Runs
from studyspec.sections import Section, Value
from studyspec.wording import counted, listing, number, quantity

if TYPE_CHECKING:
    import pandas as pd

TABLE = "New runs against their predictions"


def judge(profile: Profile, source: SheetSource, options: Mapping[str, Any]) -> "Confirmation":
    sheet = _new_runs(profile, source, options)
    if sheet.path and sheet.path.resolve() == (profile.analysis.sheet.path or sheet.path.parent).resolve():
        raise DoeplanError(
            f"--confirm {sheet.name}: the model was fitted to these very runs. Give a sheet of new ones."
        )
    filled = {
        name: sheet.runs.take(np.flatnonzero(results.present))
        for name, results in sheet.runs.results.items()
        if name in profile.fits and results.present.any()
    }
    if not filled:
        raise DoeplanError(
            f"{sheet.name} has no results for {listing(profile.fits, 'or')} yet. Fill them in, and save it."
        )
    agreements = {name: agreement(profile.fits[name], runs.points, runs.results[name]) for name, runs in filled.items()}
    return Confirmation(profile=profile, new=sheet, runs=filled, agreements=agreements)


def _new_runs(profile: Profile, source: SheetSource, options: Mapping[str, Any]) -> Sheet:
    """A table laid out like the first one may have its columns of trials or bounds; a confirmation sheet has not."""
    study = confirmation_study(profile)
    reading: dict[str, Any] = {"study": study, "response": list(study.responses), "decimal": options.get("decimal")}
    if extra := {key: options[key] for key in ("trials", "upper") if options.get(key)}:
        with suppress(DoeplanError):
            return load_sheet(source, **reading, **extra)
    return load_sheet(source, **reading)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Confirmation(Result):
    profile: Profile
    new: Sheet
    runs: Mapping[str, Runs]  # for each response, the new runs that have a result
    agreements: Mapping[str, Agreement]

    @property
    def confirmed(self) -> bool | None:
        """Whether every response agrees with its prediction; None where a model has no intervals to judge by."""
        verdicts = [found.confirmed for found in self.agreements.values()]
        return False if False in verdicts else None if None in verdicts else True

    @property
    def table(self) -> "pd.DataFrame":
        return self.tables()[TABLE]

    @property
    def warnings(self) -> tuple[str, ...]:
        points = np.unique(self.new.runs.points, axis=0)[:20]
        outside = dict.fromkeys(sentence for point in points for sentence in extrapolation(self.profile, point))
        unjudged = [
            f"{name} has no new results, so it is not judged." for name in self.profile.fits if name not in self.runs
        ]
        return (*outside, *unjudged, *(problem.message for problem in self.new.problems[:10]))

    def sections(self) -> list[Section]:
        text = [self._verdict(name) for name in self.agreements]
        if self.confirmed is False:
            text.append(
                "Check the settings, materials and measurement of these runs. If they hold, the model is missing "
                "something here, such as curvature or a change since the study: add runs with doeplan augment."
            )
        return [
            Section(title="Confirmation", text=text),
            *([Section(title="Take care", text=self.warnings)] if self.warnings else []),
            Section(
                title=TABLE,
                columns=("Response", "Run", "Result", "Predicted", "One run from", "One run to", "Remark"),
                rows=[row for name in self.agreements for row in self._rows(name)],
                hint="Each run is judged at its own settings. One in twenty falls outside its 95% interval by chance.",
            ),
        ]

    def _verdict(self, name: str) -> str:
        found, unit = self.agreements[name], self.profile.runs.study.responses[name].unit
        if found.confirmed is None:
            return f"{name} cannot be judged: its model gives no interval for a new run."
        outside, count = int((found.p_values < LEVEL).sum()), len(found.p_values)
        detail = f"{outside or 'none'} of {counted(count, 'run')} fell outside the interval"
        if count == 1:
            detail = f"the run fell {'outside' if outside else 'within'} its interval"
        elif found.stray:
            detail += " (further than chance explains)"
        if average := found.average:
            low, high = map(number, average.interval)
            detail += f", and their average is {quantity(average.result, unit)} where {low} to {high} was expected"
        return f"{name} is {'' if found.confirmed else 'NOT '}confirmed: {detail}."

    def _rows(self, name: str) -> Iterator[list[Value]]:
        found, predicted = self.agreements[name], self.agreements[name].predicted
        for row, run in enumerate(self.runs[name].number.tolist()):
            side = "above" if found.low[row] > predicted.mean[row] else "below"
            remark = side if found.p_values[row] < LEVEL else "" if math.isnan(found.p_values[row]) else "within"
            figures = [float(predicted.mean[row]), *predicted.prediction[row].tolist()]
            yield [self.profile.heading(name), run, result_cell(found.low[row], found.high[row]), *figures, remark]

    def _json(self) -> Mapping[str, Any]:
        responses = {}
        for name, found in self.agreements.items():
            runs, predicted = self.runs[name], found.predicted
            columns = zip(
                runs.number,
                runs.results[name].shown(),
                predicted.mean,
                predicted.prediction,
                found.p_values,
                strict=True,
            )
            responses[name] = {
                "confirmed": found.confirmed,
                "average": found.average and vars(found.average),
                "runs": [
                    dict(zip(("run", "result", "mean", "prediction", "p_value"), row, strict=True)) for row in columns
                ],
            }
        return {"confirmed": self.confirmed, "responses": responses, "warnings": self.warnings}
