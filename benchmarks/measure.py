"""What the benchmarks share: a row of the table, a timer, and the way to each peer."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

Answer = TypeVar("Answer")


@dataclass(frozen=True, kw_only=True)
class Row:
    job: str
    seconds: float
    peer: str = ""  # empty where no open tool does the job
    peer_seconds: float | None = None
    quality: str = ""  # ours against the peer's, where they can differ


def timed(job: Callable[[], Answer], repeats: int = 3) -> tuple[float, Answer]:
    """The least CPU seconds of a few calls after one to warm up, and the answer."""
    answer, times = job(), []
    for _ in range(repeats):
        start = time.process_time()
        answer = job()
        times.append(time.process_time() - start)
    return min(times), answer


def in_r(script: str, given: Any = None) -> Any:
    """Runs R, which finds `given` in the variable of that name and leaves its answer in `answer`."""
    before = 'given <- jsonlite::fromJSON(paste(readLines(file("stdin"), warn = FALSE), collapse = ""))'
    after = 'cat("\\n", jsonlite::toJSON(answer, auto_unbox = TRUE, digits = NA), sep = "")'
    return _ask([os.environ.get("RSCRIPT", "Rscript"), "-e", before, "-e", script, "-e", after], given)


def in_peer_python(script: str, given: Any = None) -> Any:
    """The same for the Python that has the peers installed."""
    program = f"import json, sys\ngiven = json.load(sys.stdin)\n{script}\nprint('\\n' + json.dumps(answer))"
    return _ask([os.environ.get("PEER_PYTHON", sys.executable), "-c", program], given)


def _ask(command: list[str], given: Any) -> Any:
    done = subprocess.run(command, input=json.dumps(given), stdout=subprocess.PIPE, text=True, check=True)
    return json.loads(done.stdout.splitlines()[-1])
