"""The slow parts of the pages that show a study's runs, which the workers render."""

from dataclasses import replace

from doeplan.api.confirmation import Confirmation
from doeplan.api.predict import predict
from doeplan.api.read import Reading
from doeplan.report.charts import causes
from doeplan.web.answers import Answer
from doeplan.web.pages.rendering import render
from doeplan.web.work.findings import model_options
from doeplan.web.work.tasks import Options, Snapshot, summary_of
from studyspec.progress import Progress
from studyspec.study import Study
from worksheets.matching import MISSING


def design(snapshot: Snapshot, *, progress: Progress) -> Answer:
    """What the runs can tell and, once they have begun, how they depart from the plan."""
    ledger = snapshot.ledger
    first, *rest = summary_of(ledger)
    # A run that is still to be done is no problem.
    remarks = [each for each in ledger.sheet.problems if getattr(each.notice, "code", None) != MISSING]
    reading = Reading(replace(ledger.sheet, problems=tuple(remarks), parts=()))
    departures = (
        reading.sections()[1:-1] if len(ledger.done) == len(ledger.table) else reading.sheet.sections(full=True)
    )
    sections = [*departures, replace(first, title="The design"), *rest]
    chart = causes.causes_chart(ledger.plan.study)
    return Answer.json({"html": render("parts/design.html", sections=sections, causes=chart, title=causes.TITLE)})


def verdict(parent: Snapshot, snapshot: Snapshot, options: Options, *, progress: Progress) -> Answer:
    """Against the study as it stands or, if it has since been given other factors or names, as it stood."""
    runs, basis = snapshot.ledger, parent.ledger
    tried, study = runs.plan.study, basis.plan.study
    if _settable(tried) != _settable(study) or not tried.responses.keys() <= study.responses.keys():
        basis = parent.store.ledger(parent.study, snapshot.store.events(snapshot.study)[-1].revision)
    new = replace(runs.sheet, plan=runs.plan)  # which has the limits that the runs were planned for
    found = predict(basis.sheet, confirm=new, progress=progress, **model_options(options))
    assert isinstance(found, Confirmation)
    words = {True: "Confirmed", False: "Not confirmed", None: "Cannot be judged"}[found.confirmed]
    brief = {"verdict": words + (", outside the limits" if found.limits_met is False else "")}
    passed = False if found.limits_met is False else found.confirmed
    return Answer.json({"html": render("parts/sections.html", sections=found.sections()), "passed": passed} | brief)


def _settable(study: Study) -> dict[str, object]:
    return {name: factor.levels if factor.categorical else None for name, factor in study.factors.items()}
