"""Slow work is bounded, can be followed and cancelled, and holds up nothing else."""

from functools import partial

import httpx
import pytest

from doeplan.web.refusals import Refusal
from doeplan.web.work import tasks
from doeplan.web.work.jobs import Jobs
from doeplan.web.work.worker import Worker
from studyspec.progress import silent
from studyspec.study import parse_study

POLLED = {"Prefer": "respond-async"}


def until(condition):
    assert any(condition() for _ in range(240))


def test_searches_take_turns_and_can_be_cancelled(client, study, endless):
    before = client.get("/api/studies").json()["studies"]
    jobs = [client.post("/api/studies", json=endless, headers=POLLED).headers["location"] for _ in range(3)]
    assert [job["state"] for job in client.get("/api/jobs").json()["jobs"][-3:]] == ["running", "running", "waiting"]
    assert study.enter(1, Yield=10).is_success and study.download().rows()[0]["Yield"] == 10
    assert [client.delete(job).json()["state"] for job in (jobs[2], jobs[1])] == ["cancelled"] * 2
    until(lambda: client.get(jobs[0]).json()["share"] is not None)
    assert client.delete(jobs[0]).json()["state"] == "cancelled"
    assert client.get(f"{jobs[0]}/answer").status_code == 409
    assert len(client.get("/api/studies").json()["studies"]) == len(before)


def test_a_search_ends_when_its_client_gives_up(client, endless):
    with pytest.raises(httpx.ReadTimeout):
        client.post("/api/studies", json=endless, timeout=1)
    until(lambda: not [client.get(f"/api/jobs/{job['job']}") for job in client.get("/api/jobs").json()["jobs"]])


def test_the_queue_and_the_time_are_bounded(endless):
    jobs, search = Jobs(most_waiting=1, longest_seconds=0.5), partial(tasks.planned, parse_study(endless))
    started = []
    try:
        with pytest.raises(Refusal) as refused:
            started.extend(jobs.start("Planning", "search", search) for _ in range(4))
        assert refused.value.status == 429
        assert "stopped after" in started[0].outcome.result(60).message
    finally:
        jobs.close()


def test_a_worker_that_is_ended_as_it_starts_holds_up_no_one():
    worker = Worker()
    worker.process.terminate()
    with pytest.raises((EOFError, OSError)):
        worker.call(partial(print, "more than a pipe holds" * 10_000), silent)
    worker.end()
