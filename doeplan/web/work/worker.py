"""One worker process, which reports its progress and can be ended in the middle of a job.

loky starts it, since multiprocessing would run the user's own script again on Windows. loky's pool is not used: it
carries no progress, cannot end one job alone, and its workers outlive a server that is killed.
"""

import ctypes
import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from importlib import import_module
from multiprocessing import Pipe
from multiprocessing.connection import wait
from typing import Any

from loky.backend import get_context

from doeplan.web.refusals import Refusal
from studyspec.errors import DoeplanError
from studyspec.progress import Progress

NICENESS = 10
BELOW_NORMAL_ON_WINDOWS = 0x4000
PROGRESS_SECONDS = 0.1
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

Call = Callable[..., Any]
"""A task of this package with its arguments, all but `progress`."""


class Worker:
    def __init__(self) -> None:
        self._line, theirs = Pipe()
        self.process = get_context("loky").Process(target=_work, args=(theirs,), env=_ONE_THREAD, daemon=True)
        self.process.start()
        theirs.close()
        self._listening = False

    def call(self, call: Call, progress: Progress) -> Any:
        """Raises EOFError or OSError if the process ends first."""
        # Windows keeps the line open until the worker has taken its end over, so an earlier death closes nothing.
        if not self._listening:
            if self._line not in wait([self._line, self.process.sentinel]):
                raise EOFError
            self._listening = self._line.recv()
        self._line.send(call)
        while (message := self._line.recv())[0] == "progress":
            progress(*message[1])
        if isinstance(message[1], Refusal):
            raise message[1]
        return message[1]

    def failed_to_start(self) -> bool:
        """Whether it ended on an exception of its own. Those of a job are answered, so it had not come that far."""
        self.process.join(1)
        return bool(self.process.exitcode == 1)

    def end(self) -> None:
        self.process.terminate()
        self.process.join()
        self._line.close()


def _work(server: Any) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which then ends its workers
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetPriorityClass(ctypes.c_void_p(-1), BELOW_NORMAL_ON_WINDOWS)  # -1 is this process
    else:
        os.nice(NICENESS)
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(server, waiting), daemon=True).start()
    server.send(True)
    import_module("doeplan.web.work.extending")  # before the first call needs it
    while True:
        _answer(waiting.get(), server)


def _listen(server: Any, waiting: "queue.SimpleQueue[bytes]") -> None:
    """The line closes however the server ends, and takes this process with it, even in the middle of a search."""
    try:
        while True:
            waiting.put(server.recv_bytes())
    finally:
        os._exit(0)


def _answer(call: bytes, server: Any) -> None:
    last = 0.0

    def progress(message: str, done: float | None) -> None:
        nonlocal last
        if done is None or time.monotonic() - last > PROGRESS_SECONDS:
            last = time.monotonic()
            server.send(("progress", (str(message), done)))

    try:
        server.send(("outcome", pickle.loads(call)(progress=progress)))
    except Exception as error:
        if not isinstance(error, DoeplanError | Refusal):
            traceback.print_exc()
        server.send(("outcome", Refusal.of(error)))
