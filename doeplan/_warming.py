"""Compiling the optimal search ahead of its first use, so that the first optimal design after an install is quick.

It takes about six seconds, of which numba spends five even without optimizing. So it is done in a process of its own,
once, while the user reads or types. A design that comes sooner compiles for itself.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

HOME = Path(__file__).resolve().parent.parent
CACHE = HOME / "planner" / "optimal" / "annealing" / "__pycache__"  # where numba keeps the search
PROGRAM = "import doeplan; doeplan.design(factor=['A=0..1', 'B=0..1'], type='optimal', model='quadratic', runs=7)"
NICENESS = 10


def compile_ahead() -> None:
    """Returns at once. It does nothing after its first call in an install, or in one that cannot be written to."""
    if getattr(sys, "frozen", False):  # its executable is not Python
        return
    with suppress(OSError):
        CACHE.mkdir(exist_ok=True)
        (CACHE / f"begun-{sys.implementation.cache_tag}-{Path(__file__).stat().st_mtime_ns}").touch(exist_ok=False)
        _start([sys.executable, "-c", PROGRAM])


def _start(command: list[str]) -> None:
    """At low priority, and holding none of the user's pipes, folders or terminals."""
    import subprocess
    import threading

    flags, null = 0, subprocess.DEVNULL
    if sys.platform == "win32":
        flags = subprocess.CREATE_NO_WINDOW | subprocess.BELOW_NORMAL_PRIORITY_CLASS
    process = subprocess.Popen(
        command, cwd=HOME, stdin=null, stdout=null, stderr=null, start_new_session=True, creationflags=flags
    )
    threading.Thread(target=process.wait, daemon=True).start()
    if sys.platform != "win32":
        os.setpriority(os.PRIO_PROCESS, process.pid, NICENESS)
