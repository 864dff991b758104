"""Further runs for a stored study: confirmation runs, and runs that are added to it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from doeplan.api.confirmation import confirmation_plan
from doeplan.results.optimum import OptimumData
from doeplan.results.window import WindowData
from doeplan.web.records.blank import new_identity
from doeplan.web.work.findings import augmented
from doeplan.web.work.tasks import Changed, Options, Planned, Snapshot
from studyspec.progress import Progress
from studyspec.study import Study, parse_study

Finder = Callable[[Snapshot, Options, Progress], OptimumData | WindowData]


def confirmation(
    find: Finder, snapshot: Snapshot, options: Options, runs: int | None, *, progress: Progress
) -> Planned:
    """The second of a study's confirmations and all later ones have their number in their name."""
    plan = confirmation_plan(find(snapshot, options, progress), runs)
    if earlier := len(snapshot.store.confirmations(snapshot.study, archived=True)):
        study = plan.study.model_copy(update={"name": f"{plan.study.name} {earlier + 1}"})
        plan = replace(plan, runs=replace(plan.runs, study=study))
    return Planned.of(plan)


def extension(snapshot: Snapshot, options: Options, *, progress: Progress) -> Changed:
    """The plan keeps its old runs as they were planned: their entries stay in the log, and can be undone."""
    ledger, found = snapshot.ledger, augmented(snapshot, options, progress)
    runs, old, n_old = found.plan.runs, ledger.plan.runs, len(ledger.table)
    new = [new_identity() for _ in range(n_old, len(runs))]
    places = {row: place for place, row in enumerate([*ledger.table, *new])}
    rows = [*ledger.blank.rows, *new]
    meant = runs.take(np.array([places[row] for row in rows]))
    unmeasured = np.full(len(old), np.nan)
    meant = replace(
        meant,
        points=np.vstack([old.points, runs.points[n_old:]]),
        covariates={
            name: np.r_[old.covariates.get(name, unmeasured), of[n_old:]] for name, of in runs.covariates.items()
        },
        labels={name: [*old.labels.get(name, [""] * len(old)), *of[n_old:]] for name, of in runs.labels.items()},
    )
    blank = ledger.blank.followed_by(replace(found.plan, runs=meant), rows, _as_extended(ledger.asked, runs.study))
    return replace(Changed.to(ledger, blank, list(places), runs), answer=found.to_dict())


def _as_extended(asked: Study, extended: Study) -> Study:
    """New runs may widen a factor's range or bring other goals, and the next edit must not undo that unawares."""
    given = asked.to_dict() | {"responses": extended.to_dict()["responses"]}
    for name in asked.factors.keys() & extended.factors.keys():
        factor = extended.factors[name]
        given["factors"][name] |= {"noise": factor.noise} | (
            {} if factor.levels else {"low": factor.low, "high": factor.high}
        )
    return parse_study(given)
