"""The pages that plan a study and show its findings, and the parts that their scripts fetch."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse
from starlette.concurrency import run_in_threadpool

from doeplan.api.options.analyzing import GoalOptions
from doeplan.api.sheets import Upload
from doeplan.api.studies import study_from_toml
from doeplan.web.pages import form
from doeplan.web.parameters import AugmentParameters, ComparisonParameters, GoalParameters, WindowParameters, parsed
from doeplan.web.protocol.bodies import LARGEST_JSON, LARGEST_SHEET, read_body, read_json
from doeplan.web.routes.pages import page, study_page
from doeplan.web.routes.service import Served
from doeplan.web.routes.studies import study_file, study_in
from doeplan.web.work import parts
from studyspec.declarations import declarations

router = APIRouter(include_in_schema=False)


@router.get("/new")
def new_study(service: Served, like: str | None = None) -> HTMLResponse:
    service.jobs.warm_up()
    start = like and form.form_of(service.store.ledger(like).asked) | {"seed": ""}
    return page("new.html", start=start, editing=None)


@router.get("/import")
def import_a_table() -> HTMLResponse:
    return page("import.html")


@router.get("/studies/{id}/edit")
def edit_a_study(service: Served, id: str) -> HTMLResponse:
    ledger = service.store.ledger(id)
    return page("new.html", start=form.form_of(ledger.asked), editing=ledger)


@router.get("/studies/{id}/report")
def report_page(service: Served, id: str) -> HTMLResponse:
    return study_page(service, id, "report")


@router.get("/studies/{id}/optimum")
def optimum_page(service: Served, id: str) -> HTMLResponse:
    return study_page(service, id, "optimum")


@router.get("/studies/{id}/window")
def window_page(service: Served, id: str) -> HTMLResponse:
    return study_page(service, id, "window")


@router.get("/studies/{id}/augment")
def augment_page(service: Served, id: str) -> HTMLResponse:
    """The goals that were tried on other pages come along in the address."""
    query = service.request.query_params
    tried = {name: query.getlist(name) for name in declarations(GoalOptions) if name in query}
    return study_page(service, id, "augment", held=tried.pop("fix", []), tried=tried)


@router.post("/parts/form/check")
async def check_the_form(service: Served) -> dict[str, Any]:
    return (await run_in_threadpool(form.study_of, await read_json(service.request))).to_dict()


@router.post("/parts/form/export")
async def export_the_form(service: Served) -> Response:
    return study_file(await run_in_threadpool(form.study_of, await read_json(service.request)))


@router.post("/parts/form/import")
async def fill_in_the_form(service: Served, name: str) -> dict[str, Any]:
    content = await read_body(service.request, LARGEST_JSON)
    return form.form_of(await run_in_threadpool(study_from_toml, content, name))


@router.post("/parts/form/table")
async def table_as_text(service: Served, name: str) -> Response:
    upload = Upload(name, await read_body(service.request, LARGEST_SHEET))
    return await service.work("Reading the table", "sheet", parts.table_as_text, upload)


@router.post("/parts/form/causes")
async def draw_the_causes(service: Served) -> dict[str, str]:
    return {"html": await run_in_threadpool(parts.causes, await read_json(service.request))}


@router.post("/parts/comparison")
async def comparison(service: Served, choices: Annotated[ComparisonParameters, Query()]) -> Response:
    return await service.work("Comparing designs", "search", parts.comparison, await study_in(service), choices.given())


@router.get("/parts/{id}/optimum")
async def optimum(service: Served, id: str, choices: Annotated[GoalParameters, Query()]) -> Response:
    snapshot = await service.snapshot(id)
    return await service.look_up("Finding the best settings", "analysis", parts.optimum, snapshot, choices.given())


@router.get("/parts/{id}/window")
async def window(service: Served, id: str, choices: Annotated[WindowParameters, Query()]) -> Response:
    snapshot = await service.snapshot(id)
    return await service.for_readers("window").look_up(
        "Finding the window", "analysis", parts.window, snapshot, choices.given()
    )


@router.post("/parts/{id}/augment")
async def more_runs(service: Served, id: str) -> Response:
    options = parsed(AugmentParameters, await read_json(service.request)).given()
    snapshot = await service.snapshot(id, options.pop("revision", None))
    return await service.work("Choosing the next runs", "search", parts.more_runs, snapshot, options)
