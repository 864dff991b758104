"""`predict`: what to expect at given settings."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack, cast, overload

import numpy as np

from analysis.prediction.forecast import Forecast
from analysis.prediction.profile import Profile
from doeplan.api.analyze import Analysis, analysis_of, settable_profile
from doeplan.api.command import command
from doeplan.api.confirmation import Confirmation, judge
from doeplan.api.options.analyzing import PredictKeywords
from doeplan.api.result import Result
from doeplan.api.settings import check_settings, complete_settings, noise_factors, settings_in, wanted_in
from doeplan.api.sheets import SheetSource, load_settings
from doeplan.results.prediction import PredictionData, PredictionsData
from doeplan.text.decisions import prediction as wording
from studyspec.arrays import Array
from studyspec.declarations import Assignments
from studyspec.errors import DoeplanError
from studyspec.notices import Notice, Option, Remedy, Text
from studyspec.progress import Progress, silent
from studyspec.sections import Section
from studyspec.wording import counted, listing

if TYPE_CHECKING:
    import pandas as pd


class Prediction(Result, PredictionData):
    """What `predict` returns for one choice of settings: `table`, `chance` and `settings`."""

    def sections(self) -> list[Section]:
        return wording.sections(self)

    def _cautions(self) -> Sequence[Text]:
        return [*wording.extrapolation(self.forecast.extrapolations[0]), *wording.warnings(self)]

    def _brief(self) -> str:
        return listing(self.analysis.responses, most=3)

    def _json(self) -> Mapping[str, Any]:
        return wording.json_rows(self)[0]


class Predictions(Result, PredictionsData):
    """What `predict` returns for a table of settings. `table` has every figure as a DataFrame."""

    def sections(self) -> list[Section]:
        return wording.table_sections(self)

    def _cautions(self) -> Sequence[Text]:
        outside = sum(map(bool, self.forecast.extrapolations))
        said = [f"Extrapolation in {counted(outside, 'row')}. {wording.UNSURE}"] if outside else []
        return [*said, *wording.warnings(self)]

    def _brief(self) -> str:
        return f"{listing(self.analysis.responses, most=3)}, {counted(len(self.forecast.points), 'row')}"

    def _json(self) -> Mapping[str, Any]:
        return {"rows": wording.json_rows(self)}


@overload
def predict(
    source: SheetSource | Analysis,
    *,
    confirm: SheetSource,
    progress: Progress = ...,
    **options: Unpack[PredictKeywords],
) -> Confirmation: ...
@overload
def predict(
    source: SheetSource | Analysis,
    *,
    at_table: SheetSource,
    progress: Progress = ...,
    **options: Unpack[PredictKeywords],
) -> Predictions: ...
@overload
def predict(
    source: SheetSource | Analysis,
    at: Assignments | None = ...,
    *,
    progress: Progress = ...,
    **options: Unpack[PredictKeywords],
) -> Prediction: ...
@overload
def predict(
    source: SheetSource | Analysis, at: "pd.DataFrame", *, progress: Progress = ..., **options: Unpack[PredictKeywords]
) -> Predictions: ...
@command
def predict(
    source: SheetSource | Analysis,
    at: "Assignments | pd.DataFrame | None" = None,
    *,
    at_table: SheetSource | None = None,
    confirm: SheetSource | None = None,
    progress: Progress = silent,
    **options: Unpack[PredictKeywords],
) -> Prediction | Predictions | Confirmation:
    """Say what to expect of each response at given settings, or judge new runs against that.

    A factor without a clear effect may be left out, and then varies over its range.

    Parameters
    ----------
    source : path, DataFrame, dict, Sheet or Analysis
        A filled run sheet or any table of runs; or an analysis, which is used as it is.

    Returns
    -------
    Prediction, Predictions or Confirmation
        `Predictions` for `at_table`, or for a DataFrame as `at`; `Confirmation` for `confirm`.

    Examples
    --------
    >>> runs = {"Heat": [1, 1, 1, 2, 2, 2], "Yield": [60.2, 59.1, 60.9, 70.4, 71.3, 69.8]}
    >>> doeplan.predict(runs, {"Heat": 2}, response="Yield", low={"Yield": 65}).chance > 0.9
    True
    """
    asked = {"at": at, "at_table": at_table, "confirm": confirm}
    given = [name for name, value in asked.items() if value is not None]
    if len(given := given + ["noise"] * (confirm is not None and "noise" in options)) > 1:
        template = "{first} and {second} both say where to predict. Leave out one of them."
        raise DoeplanError(Notice("settings-twice", template, first=Option(given[0]), second=Option(given[1])))
    analysis = analysis_of(source, progress, options)
    profile = settable_profile(analysis)
    if confirm is not None:
        return judge(analysis, confirm, options)
    table = at if hasattr(at, "columns") else at_table
    option = "at" if at_table is None else "at_table"
    if table is None:
        settings = settings_in(profile, cast("Assignments | None", at), option)
        columns = {name: np.array([value]) for name, value in settings.items()}
    else:
        columns = load_settings(cast("SheetSource", table), profile.factors, options.get("decimal"))
        for name, values in columns.items():
            check_settings(profile, name, values, option)
    remarks = complete_settings(profile, columns, option)
    noise, left = noise_factors(profile, options), [name for name in profile.factors if name not in columns]
    needed = {name for response in profile.specs for name in profile.acting_on(response)}
    if missing := [name for name in left if name in needed and name not in noise]:
        raise _missing(profile, missing, columns, tabled=table is not None)
    if averaged := [name for name in left if name in needed]:
        remarks.append(f"The noise from {listing(averaged)} is averaged over, and widens the interval for one run.")
    if unset := [name for name in left if name not in needed and name not in noise and not profile.one_model]:
        remarks.append(f"With no setting given, {listing(unset)} may be anywhere in the range studied.")
    if profile.runs.blocks:
        remarks.append(f"The prediction is the average over {listing(profile.runs.blocks)}; one run is in a new block.")
    count = max(map(len, columns.values()), default=1)
    points = np.column_stack([columns.get(name, np.full(count, np.nan)) for name in profile.factors])
    wanted = wanted_in(profile.specs, options)
    wanted = {name: profile.on_predicted_scale(name, spec) for name, spec in wanted.items()}
    forecast = Forecast(profile=profile, points=points, wanted=wanted)
    return (Prediction if table is None else Predictions)(analysis=analysis, forecast=forecast, remarks=remarks)


def _missing(profile: Profile, missing: list[str], columns: Mapping[str, Array], tabled: bool) -> DoeplanError:
    example, spans = {name: profile.factors[name].shown(values[0]) for name, values in columns.items()}, []
    for name in missing:
        factor = profile.factors[name]
        low, high = map(factor.shown, factor.bounds)
        example[name] = low if factor.categorical else factor.shown(factor.round(np.mean([factor.bounds], 1))[0])
        spans.append(f"{name} ({listing(factor.levels, 'or', 4) if factor.categorical else f'{low} to {high}'})")
    if tabled:
        return DoeplanError(
            f"The prediction depends on {listing(spans)}. Give the table of settings a column for each."
        )
    template = "The prediction depends on {factors}. Give a setting for each, as in: {mend}"
    return DoeplanError(Notice("settings-missing", template, factors=spans, mend=Remedy(at=example)))
