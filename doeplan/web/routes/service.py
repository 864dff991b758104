"""What every route works with: the database and the workers."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from fastapi import Depends, Request, Response
from starlette.concurrency import run_in_threadpool

from doeplan.web.answers import Answer
from doeplan.web.protocol.responses import job_response
from doeplan.web.records.scribe import Scribe
from doeplan.web.records.store import LATEST, About, Store
from doeplan.web.work.jobs import Call, Jobs, Lane
from doeplan.web.work.tasks import Moment, Planned


@dataclass(frozen=True)
class Service:
    request: Request
    store: Store
    scribe: Scribe
    jobs: Jobs

    async def moment(self, study: str, revision: int | None = None) -> Moment:
        ledger = await run_in_threadpool(self.store.ledger, study, LATEST if revision is None else revision)
        return Moment(self.store.folder, study, ledger.revision)

    async def look_up(self, title: str, lane: Lane, task: Call, *arguments: Any) -> Response:
        """Work that changes nothing, so that one answer serves everyone who asks the same."""
        job = self.jobs.start(title, lane, partial(task, *arguments), key=(task, repr(arguments)))
        return await job_response(self.request, self.jobs, job)

    async def work(
        self, title: str, lane: Lane, task: Call, *arguments: Any, then: Callable[[Any], Answer] | None = None
    ) -> Response:
        job = self.jobs.start(title, lane, partial(task, *arguments), then=then)
        return await job_response(self.request, self.jobs, job)

    def storing(self, source: str, **about: Any) -> Callable[[Planned], Answer]:
        """The last step of a job that makes a new study."""

        def store(planned: Planned) -> Answer:
            study = self.store.add(planned.blank, planned.edits, source, About(origin=planned.origin, **about))
            return Answer.json({"id": study, **planned.answer})

        return store


async def service_of(request: Request) -> Service:
    return Service(request, request.app.state.store, request.app.state.scribe, request.app.state.jobs)


Served = Annotated[Service, Depends(service_of)]
