"""Following and cancelling slow work. Any slow request answers 202 with its job when sent `Prefer: respond-async`."""

from typing import Any

from fastapi import APIRouter, Response

from doeplan.web.protocol import schema
from doeplan.web.protocol.responses import WATCH_SECONDS, finished, outcome_of
from doeplan.web.routes.service import Served

router = APIRouter(prefix="/api/jobs", tags=["Jobs"], responses=schema.ERRORS)


@router.get("")
async def list_unfinished_jobs(service: Served) -> dict[str, Any]:
    return {"jobs": [job.to_dict() for job in service.jobs.unfinished()]}


@router.get("/{job}")
async def follow_a_job(service: Served, job: str) -> dict[str, Any]:
    """Its state, what it is `doing`, and the `share` done if that is known. Waits up to half a second for the end."""
    found = service.jobs.get(job)
    await finished(found, WATCH_SECONDS)
    return found.to_dict()


@router.get("/{job}/answer")
async def get_the_answer(service: Served, job: str) -> Response:
    """What the request that started the job would have answered. Waits for it."""
    return await outcome_of(service.request, service.jobs.get(job))


@router.delete("/{job}")
async def cancel_a_job(service: Served, job: str) -> dict[str, Any]:
    service.jobs.cancel(found := service.jobs.get(job))
    return found.to_dict()
