"""A worker process: `python -m doeplan.web.work.worker` takes pickled calls from the server that started it."""

import os
import pickle
import queue
import signal
import sys
import threading
import time
import traceback
from importlib import import_module
from typing import IO, BinaryIO

NICENESS = 10
PROGRESS_SECONDS = 0.1


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C is for the server, which then ends its workers
    if sys.platform != "win32":
        os.nice(NICENESS)
    # The pipes leave the standard handles: stray output would garble them, and on Windows a library that loads
    # while a thread waits on standard input hangs.
    calls, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    waiting: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    threading.Thread(target=_listen, args=(calls, waiting), daemon=True).start()
    import_module("doeplan.web.work.tasks")  # before the first call needs it

    while True:
        _answer(waiting.get(), answers)


def send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _listen(calls: BinaryIO, waiting: "queue.SimpleQueue[bytes]") -> None:
    """The pipe closes however the server ends, and takes this process with it, even in the middle of a search."""
    try:
        while True:
            waiting.put(pickle.load(calls))
    finally:
        os._exit(0)


def _answer(call: bytes, answers: BinaryIO) -> None:
    from doeplan.web.refusals import Refusal
    from studyspec.errors import DoeplanError

    last = 0.0

    def progress(message: str, done: float | None) -> None:
        nonlocal last
        if done is None or time.monotonic() - last > PROGRESS_SECONDS:
            last = time.monotonic()
            send(answers, ("progress", (message, done)))

    try:
        send(answers, ("answer", pickle.loads(call)(progress=progress)))
    except Exception as error:
        if not isinstance(error, DoeplanError | Refusal):
            traceback.print_exc()
        send(answers, ("refusal", Refusal.of(error)))


if __name__ == "__main__":
    main()
