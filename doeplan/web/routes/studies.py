"""Making, listing and extending studies."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from starlette.concurrency import run_in_threadpool

from doeplan.api.sheets import Upload
from doeplan.api.studies import study_to_toml
from doeplan.web.answers import Answer
from doeplan.web.change_parameters import Archiving, Choice, Continuity, EditedStudy, EditParameters, NewStudy
from doeplan.web.parameters import (
    AugmentParameters,
    ComparisonParameters,
    ConfirmationParameters,
    Count,
    Model,
    TableParameters,
    WindowConfirmationParameters,
    parsed,
)
from doeplan.web.protocol import schema
from doeplan.web.protocol.bodies import LARGEST_SHEET, read_body, read_json
from doeplan.web.protocol.responses import response_of
from doeplan.web.records.database import FILE_NAME
from doeplan.web.records.ledger import check_size
from doeplan.web.records.merging import Merge
from doeplan.web.records.uploads import take_in
from doeplan.web.records.views import details_of, overview_of
from doeplan.web.routes.service import Served, Service
from doeplan.web.work import editing, extending, findings, importing, table_preview, tasks
from studyspec.study import Study, parse_study

router = APIRouter(prefix="/api", tags=["Studies"], responses=schema.ERRORS)


async def study_in(service: Service) -> Study:
    return await _sized(await read_json(service.request))


async def _sized(given: dict[str, Any]) -> Study:
    study = await run_in_threadpool(parse_study, given)
    check_size((study.design.runs or 1) * study.design.replicates + (study.design.center_points or 0))
    return study


def _taken(model: type[Model], given: dict[str, Any]) -> Model:
    """The keys that stand beside a study's own in a body."""
    return parsed(model, {key: given.pop(key) for key in model.model_fields if key in given})


@router.post("/studies", openapi_extra=schema.body(NewStudy))
async def plan_a_study(service: Served) -> Response:
    """Plans and stores it. Answers with the JSON of `doeplan design`, and the study's `id`."""
    given = await read_json(service.request)
    chosen, asked = _taken(Choice, given).chosen, await _sized(given)
    study = await _sized(given | chosen.model_dump(exclude_none=True)) if chosen else asked
    storing = service.storing("Planned")
    return await service.work("Planning the runs", "search", tasks.planned, study, asked, then=storing)


@router.put("/studies/{id}", openapi_extra=schema.body(EditedStudy))
async def edit_a_study(service: Served, id: str, choices: Annotated[EditParameters, Query()]) -> Response:
    """Keeps the runs and their results. Only while there are none does a change of factors or design plan afresh."""
    given, snapshot = await read_json(service.request), await service.snapshot(id)
    follows, study = _taken(Continuity, given), await _sized(given)
    if choices.revision is not None:
        await run_in_threadpool(service.store.refuse_edits_since, id, choices.revision)
    arguments = (snapshot, study, follows, choices.erase)
    changing = service.changing(snapshot, service.origin("Edited", choices.source))
    return await service.work("Editing the study", "search", editing.edited, *arguments, then=changing)


@router.post("/comparisons", openapi_extra=schema.body(Study))
async def compare_designs(service: Served, choices: Annotated[ComparisonParameters, Query()]) -> Response:
    """The JSON of `doeplan compare`. Nothing is stored."""
    return await service.work(
        "Comparing designs", "search", findings.comparison, await study_in(service), choices.given()
    )


@router.post("/examples/{name}")
async def open_an_example(service: Served, name: str) -> Response:
    """Stores a bundled example with its results, and answers with its `id`."""
    return await service.work("Opening the example", "search", tasks.example, name, then=service.storing("Example"))


@router.post("/tables", openapi_extra=schema.FILE)
async def import_a_table(service: Served, choices: Annotated[TableParameters, Query()]) -> Response:
    """Stores any table of runs, or a workbook that was planned elsewhere, as a new study. Answers with its `id`.

    The workbook of a study that is here is uploaded to that one, which is then marked as `existing`.
    """
    upload = Upload(choices.name, await read_body(service.request, LARGEST_SHEET))
    options = {key: value for key, value in choices.given().items() if key not in ("name", "preview")}
    if choices.preview:
        return await service.work("Reading the table", "sheet", table_preview.preview, upload, options)
    source = f"Upload: {upload.name}"

    def store(found: tasks.Planned | Merge) -> Answer:
        if isinstance(found, tasks.Planned):
            return service.storing(source)(found)
        return Answer.json(
            {"id": found.study, "existing": True} | take_in(service.store, found, service.origin(source))
        )

    arguments = (service.store.folder, upload, options)
    return await service.work("Reading the table", "sheet", importing.imported, *arguments, then=store)


@router.get("/studies")
def list_the_studies(service: Served) -> dict[str, Any]:
    """Each with its progress, the latest first."""
    return {"studies": overview_of(service.store)}


@router.get("/studies/{id}")
def get_a_study(service: Served, id: str, after: Count = 0) -> Response:
    """The study, its `revision`, and its run sheet as typed; only the revision if nothing has changed `after` one.

    If the study never had that revision, it has been `restored` from a backup.
    """
    ledger = service.store.ledger(id)
    if ledger.revision == after:
        return response_of(Answer.json({"revision": after}))
    return response_of(Answer.json(details_of(ledger) | {"restored": not service.store.has_had(id, after)}))


@router.patch("/studies/{id}", openapi_extra=schema.body(Archiving))
async def archive_a_study(service: Served, id: str) -> dict[str, Any]:
    """Puts a study away, or brings it back. None is ever deleted."""
    archived = parsed(Archiving, await read_json(service.request)).archived
    await run_in_threadpool(service.store.archive, id, archived)
    return {"id": id, "archived": archived}


@router.get("/studies/{id}/study.toml")
def export_the_study_file(service: Served, id: str) -> Response:
    return study_file(service.store.ledger(id).plan.study)


def study_file(study: Study) -> Response:
    return response_of(Answer.file(study_to_toml(study).encode(), "application/toml", study.name, ".toml"))


@router.post("/studies/{id}/runs", openapi_extra=schema.body(AugmentParameters))
async def add_runs(service: Served, id: str) -> Response:
    """Adds the most informative next runs to the study. Answers with the JSON of `doeplan augment`."""
    options = parsed(AugmentParameters, await read_json(service.request)).given()
    snapshot = await service.snapshot(id, options.pop("revision", None))
    extend = service.changing(snapshot, service.origin("Added runs"))
    return await service.work("Choosing the next runs", "search", extending.extension, snapshot, options, then=extend)


@router.post("/studies/{id}/confirmations")
async def plan_confirmation_runs(
    service: Served, id: str, choices: Annotated[ConfirmationParameters, Query()]
) -> Response:
    """Stores runs at the best settings as a study of their own, and answers with its `id`."""
    return await _confirm(service, id, findings.best, choices.given())


@router.post("/studies/{id}/window/confirmations")
async def plan_confirmation_runs_for_a_window(
    service: Served, id: str, choices: Annotated[WindowConfirmationParameters, Query()]
) -> Response:
    """The same, at the settings within the window that come closest to missing each limit."""
    return await _confirm(service, id, findings.window_of, choices.given())


async def _confirm(service: Service, id: str, find: extending.Finder, options: dict[str, Any]) -> Response:
    runs, snapshot = options.pop("runs", None), await service.snapshot(id, options.pop("revision", None))
    storing = service.storing("Planned", confirms=id, choices=options)
    return await service.work(
        "Planning the runs", "analysis", extending.confirmation, find, snapshot, options, runs, then=storing
    )


@router.get("/backup")
def back_up(service: Served) -> Response:
    """A consistent copy of the whole database."""
    with TemporaryDirectory() as folder:
        service.store.database.backup(copy := Path(folder, FILE_NAME))
        return response_of(Answer.file(copy.read_bytes(), "application/vnd.sqlite3", copy.stem, copy.suffix))
