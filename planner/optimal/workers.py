"""Running searches on the cores that there are, with progress, and so that they can be stopped."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from threading import Event
from typing import TypeVar

from studyspec.progress import Progress, silent

Answer = TypeVar("Answer")
Tick = Callable[[int], None]
MESSAGE = "Searching for the best runs"
REPORT_SECONDS = 0.1


class Workers:
    """Each job tells its `Tick` of the sweeps that it has done. Only the calling thread reports progress.

    Work that is not `long` is over before threads or progress would be of any use.
    """

    def __init__(self, sweeps: int, long: bool, progress: Progress) -> None:
        self._sweeps, self._progress = sweeps, progress if long else silent
        self._threads = (os.cpu_count() or 1) if long else 1
        self._done: list[int] = []
        self._stopped = Event()

    def answers(self, jobs: Sequence[Callable[[Tick], Answer]]) -> list[Answer]:
        if min(self._threads, len(jobs)) < 2:
            return [job(self.tick) for job in jobs]
        with ThreadPoolExecutor(min(self._threads, len(jobs))) as pool:
            futures = [pool.submit(job, self._count) for job in jobs]
            try:
                while wait(futures, REPORT_SECONDS).not_done:
                    self.tick(0)
            except BaseException:  # Ctrl-C, or a `progress` that cancels
                self._stopped.set()
                raise
            return [future.result() for future in futures]

    def tick(self, sweeps: int) -> None:
        self._count(sweeps)
        self._progress(MESSAGE, min(sum(self._done) / self._sweeps, 1.0))

    def _count(self, sweeps: int) -> None:
        if self._stopped.is_set():
            raise CancelledError
        self._done.append(sweeps)
