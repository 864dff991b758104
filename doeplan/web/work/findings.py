"""What the workers work out from a study and its results, through the Python API."""

from dataclasses import replace
from typing import Any

from doeplan.api.analyze import Analysis, analyze
from doeplan.api.augment import Augmented, augment
from doeplan.api.compare import compare
from doeplan.api.optimize import Optimum, optimize
from doeplan.api.options.analyzing import GoalOptions, RangeOptions
from doeplan.api.window import Window, window
from doeplan.web.answers import XLSX, Answer
from doeplan.web.pages.rendering import render
from doeplan.web.records.ledger import check_size
from doeplan.web.work.tasks import Options, Snapshot
from studyspec.declarations import declarations, part_of
from studyspec.progress import Progress
from studyspec.study import Study

# The report's scripts are inline, so it runs in an origin of its own, from which it can reach nothing.
REPORT_POLICY = (
    "sandbox allow-scripts allow-downloads allow-modals; default-src 'none'; script-src 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data: blob:; frame-ancestors 'self'"
)
_GOALS = declarations(GoalOptions).keys()


def comparison(study: Study, options: Options, *, progress: Progress) -> Answer:
    return Answer.json(compare(study, progress=progress, **options).to_dict())


def analysis(snapshot: Snapshot, options: Options, *, progress: Progress) -> Answer:
    return Answer.json(analyze(snapshot.ledger.sheet, progress=progress, **options).to_dict())


def best(snapshot: Snapshot, options: Options, progress: Progress) -> Optimum:
    goals = {key: value for key, value in options.items() if key in _GOALS}
    return optimize(analyze(snapshot.ledger.sheet, progress=progress, **model_options(options)), **goals)


def model_options(options: Options) -> dict[str, Any]:
    return {key: value for key, value in options.items() if key not in _GOALS | declarations(RangeOptions).keys()}


def optimum(snapshot: Snapshot, options: Options, *, progress: Progress) -> Answer:
    return Answer.json(best(snapshot, options, progress).to_dict())


def window_of(snapshot: Snapshot, options: Options, progress: Progress) -> Window:
    analysis = analyze(snapshot.ledger.sheet, progress=progress, **model_options(options))
    return window(analysis, **part_of(RangeOptions, options))


def ranges(snapshot: Snapshot, options: Options, *, progress: Progress) -> Answer:
    return Answer.json(window_of(snapshot, options, progress).to_dict())


def window_report(snapshot: Snapshot, options: Options, *, progress: Progress) -> Answer:
    page = _with_frame_script(window_of(snapshot, options, progress).report())
    return Answer.file(page.encode(), "application/octet-stream", f"{snapshot.ledger.name:.50} window", ".html")


def report(snapshot: Snapshot, options: Options, as_workbook: bool, *, progress: Progress) -> Answer:
    sheet = snapshot.ledger.sheet
    analysis = analyze(sheet, progress=progress, **model_options(options))
    goals = _goals_within(analysis, sheet.runs.study, part_of(GoalOptions, options))
    found = optimize(analysis, **goals) if goals else analysis
    if as_workbook:
        return Answer.file(found.workbook(), XLSX, f"{sheet.name:.50} results", ".xlsx")
    return framed(found.report())


def framed(page: str) -> Answer:
    """A page with inline scripts, to be shown in a frame or saved."""
    return replace(Answer.html(_with_frame_script(page)), headers={"Content-Security-Policy": REPORT_POLICY})


def _with_frame_script(page: str) -> str:
    return page.replace("</header>", f"</header>{render('parts/framed.html')}", 1)


def _goals_within(analysis: Analysis, study: Study, goals: Options) -> dict[str, Any]:
    """Without those for responses that the report leaves out; none at all, if nothing is then wanted."""
    reported = analysis.sheet.runs.study.responses
    others = study.responses.keys() - reported.keys()
    of_factors = {key: goals[key] for key in ("fix", "noise") if key in goals}
    kept = {
        key: own
        for key, values in goals.items()
        if key not in of_factors and (own := [v for v in values if others.isdisjoint((v, v.rpartition("=")[0]))])
    }
    return kept | of_factors if kept or any(response.goal for response in reported.values()) else {}


def augmented(snapshot: Snapshot, options: Options, progress: Progress) -> Augmented:
    found = augment(snapshot.ledger.sheet, progress=progress, **options)
    check_size(len(found.plan.runs))
    return found
