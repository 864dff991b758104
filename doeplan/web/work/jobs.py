"""Slow work, done in a bounded number of worker processes so that entering a result never waits for it."""

import logging
import secrets
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Any, Literal

from doeplan.web.answers import Answer
from doeplan.web.refusals import Refusal
from doeplan.web.work.worker import Call, Worker
from studyspec.errors import DoeplanError

Lane = Literal["search", "analysis", "sheet"]
# Each kind of work has workers of its own, so that a long search holds up no report and no download.
WORKERS: dict[Lane, int] = {"search": 2, "analysis": 2, "sheet": 2}
MOST_WAITING = 100  # in each lane
LONGEST_SECONDS = 900
MOST_KEPT, MOST_KEPT_BYTES = 300, 100_000_000  # of finished jobs


@dataclass(eq=False)
class Job:
    title: str
    lane: Lane
    key: Hashable | None  # equal for jobs that have the same answer
    id: str = field(default_factory=lambda: secrets.token_hex(8))
    state: Literal["waiting", "running", "saving", "done", "failed", "cancelled"] = "waiting"
    doing: str = "Waiting for other work to finish"
    share: float | None = None
    outcome: Future[Answer | Refusal] = field(default_factory=Future)
    worker: Worker | None = None

    def report(self, doing: str, share: float | None) -> None:
        self.doing, self.share = doing, share

    def to_dict(self) -> dict[str, Any]:
        return {"job": self.id, "title": self.title, "state": self.state, "doing": self.doing, "share": self.share}

    @property
    def size(self) -> int:
        outcome = self.outcome.result() if self.outcome.done() else None
        return len(outcome.content) if isinstance(outcome, Answer) else 0


class Jobs:
    def __init__(self, most_waiting: int = MOST_WAITING, longest_seconds: float = LONGEST_SECONDS) -> None:
        self._most_waiting, self._longest_seconds = most_waiting, longest_seconds
        self._lock = threading.RLock()
        self._jobs: dict[str, Job] = {}
        self._idle: list[Worker] = []
        self._lanes = {lane: ThreadPoolExecutor(count) for lane, count in WORKERS.items()}

    def warm_up(self) -> None:
        """Has a worker ready for the next job."""
        with self._lock:
            if not self._idle and sum(job.worker is not None for job in self._jobs.values()) < sum(WORKERS.values()):
                self._idle.append(Worker())

    def start(
        self, title: str, lane: Lane, call: Call, *, key: Hashable = None, then: Callable[[Any], Answer] | None = None
    ) -> Job:
        """`call` runs in a worker, which never writes. `then` takes its answer in this process, and may."""
        with self._lock:
            for job in self._jobs.values():
                if key is not None and job.key == key and job.state not in ("failed", "cancelled"):
                    self._jobs[job.id] = self._jobs.pop(job.id)  # so that it is forgotten last
                    return job
            if sum(job.lane == lane and job.state == "waiting" for job in self._jobs.values()) >= self._most_waiting:
                message = f"{self._most_waiting} such jobs are waiting already. Try again in a minute."
                raise Refusal(HTTPStatus.TOO_MANY_REQUESTS, message)
            self._forget_old()
            job = Job(title, lane, key)
            job.outcome.set_running_or_notify_cancel()  # so that no one who waits for it can cancel it for the others
            self._jobs[job.id] = job
            self._lanes[lane].submit(self._run, job, call, then)
            return job

    def get(self, job_id: str) -> Job:
        if (job := self._jobs.get(job_id)) is None:
            raise Refusal(HTTPStatus.NOT_FOUND, "There is no such job. If doeplan was restarted, start the job again.")
        return job

    def unfinished(self) -> list[Job]:
        with self._lock:
            return [job for job in self._jobs.values() if not job.outcome.done()]

    def cancel(self, job: Job, message: str = "It was cancelled, and nothing was changed.") -> None:
        """Takes effect at once, unless the job is already saving its answer."""
        with self._lock:
            if job.state in ("waiting", "running"):
                job.state = "cancelled"
                if job.worker:
                    job.worker.process.terminate()
                job.outcome.set_result(Refusal(HTTPStatus.CONFLICT, message, cancelled=True))

    def close(self) -> None:
        for job in self.unfinished():
            self.cancel(job, "doeplan was stopped, and nothing was changed. Try again when it is back.")
        for lane in self._lanes.values():
            lane.shutdown()
        while self._idle:
            self._idle.pop().end()

    def _run(self, job: Job, call: Call, then: Callable[[Any], Answer] | None) -> None:
        outcome: Answer | Refusal
        try:
            answer = self._in_worker(job, call)
            with self._lock:
                if job.state == "cancelled":
                    return
                job.state = "saving"
            outcome = then(answer) if then else answer
        except Exception as error:
            if job.state != "cancelled" and not isinstance(error, Refusal | DoeplanError):
                logging.getLogger("doeplan").exception("A job failed.")
            outcome = Refusal.of(error)
        with self._lock:
            if job.state != "cancelled":
                job.state = "done" if isinstance(outcome, Answer) else "failed"
                job.outcome.set_result(outcome)

    def _in_worker(self, job: Job, call: Call) -> Any:
        with self._lock:
            if job.state == "cancelled":
                return None
            while self._idle and not self._idle[-1].process.is_alive():
                self._idle.pop().end()
            worker = job.worker = self._idle.pop() if self._idle else Worker()
            job.state, job.doing = "running", job.title
        minutes = f"{self._longest_seconds / 60:.3g} minutes"
        overdue = f"It was stopped after {minutes}. Ask for a smaller search, or use the command line."
        timer = threading.Timer(self._longest_seconds, self.cancel, (job, overdue))
        timer.daemon, sound = True, True
        timer.start()
        try:
            return worker.call(call, job.report)
        except (EOFError, OSError):
            sound = False
            message = "The work ended abruptly, perhaps for lack of memory. Nothing was changed. Try a smaller size."
            if worker.failed_to_start():
                message = (
                    "doeplan could not start a worker process. Nothing was changed. "
                    "The window in which doeplan was started has the details."
                )
            raise Refusal(HTTPStatus.FAILED_DEPENDENCY, message) from None
        finally:
            timer.cancel()
            with self._lock:
                job.worker = None
                if sound and not job.outcome.done():
                    self._idle.append(worker)
                else:
                    worker.end()

    def _forget_old(self) -> None:
        finished = [job for job in self._jobs.values() if job.outcome.done()]
        size = sum(job.size for job in finished)
        while len(finished) > MOST_KEPT or (size > MOST_KEPT_BYTES and len(finished) > 1):
            size -= self._jobs.pop(finished.pop(0).id).size
