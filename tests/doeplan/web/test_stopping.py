"""The service inside a user's own script: its workers start, and Ctrl+C ends it tidily."""

import json
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager

import httpx

from doeplan.web.work import worker
from doeplan.web.work.jobs import Jobs

# Windows cannot send Ctrl+C to one process alone, so there a line on standard input stands for it.
SCRIPT = """
import signal, sys, threading
import doeplan

signal.signal(signal.SIGINT, signal.default_int_handler)
server = doeplan.serve(port=0, data="studies", wait=False)
print(server.url, flush=True)
if sys.platform == "win32":
    threading.Thread(target=lambda: (sys.stdin.readline(), signal.raise_signal(signal.SIGINT)), daemon=True).start()
server.wait()
"""


@contextmanager
def running(script):
    script.write_text(SCRIPT)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([sys.executable, script.name], cwd=script.parent, text=True, **pipes) as process:
        try:
            with httpx.Client(base_url=process.stdout.readline().strip(), timeout=120, trust_env=False) as client:
                yield process, client
        finally:
            process.kill()


def until_it_stops_listening(address):
    for _ in range(1200):
        try:
            socket.create_connection(address).close()
        except ConnectionError:
            return
        time.sleep(0.05)


def test_a_script_named_analysis_has_workers_and_ctrl_c_lets_an_entry_in_flight_finish(
    tmp_path, plan, served, study_with
):
    with running(tmp_path / "analysis.py") as (process, client):
        study, address = plan(client), (client.base_url.host, client.base_url.port)
        body = json.dumps({"Yield": 71.5})
        head = f"PATCH /api/studies/{study.id}/runs/1 HTTP/1.1\r\nHost: {address[0]}:{address[1]}\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\nExpect: 100-continue\r\n\r\n"
        with socket.create_connection(address, timeout=60) as tablet, tablet.makefile("rb") as answer:
            tablet.sendall(head.encode())
            assert b"100" in answer.readline()
            if sys.platform == "win32":
                print(file=process.stdin, flush=True)
            else:
                process.send_signal(signal.SIGINT)
            until_it_stops_listening(address)
            time.sleep(0.5)  # poor Wi-Fi
            tablet.sendall(body.encode())
            assert b"200 OK" in answer.read()
        assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
    with served(tmp_path / "studies") as client:
        assert study_with(study.id, client).column()[0] == 71.5


def test_a_worker_that_cannot_start_is_not_blamed_on_memory(monkeypatch):
    monkeypatch.setattr(worker, "_work", len)  # which fails on the line that it is given
    jobs = Jobs()
    try:
        refusal = jobs.start("Planning", "search", print).outcome.result(60)
    finally:
        jobs.close()
    assert "could not start" in str(refusal.message)
