"""The command line. It only presents what the Python API returns, and imports nothing heavy until a command runs."""

import atexit
import gc
import os
import sys

from doeplan._warming import compile_ahead
from doeplan.cli.app import load_app
from doeplan.cli.console import prepare_console

__all__ = ["load_app", "main"]


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on matrices this small, its threads cost more than they save
    # A command is mostly imports, which make no garbage: collecting during them and at exit costs a quarter of it.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    prepare_console()
    try:
        load_app(sys.argv[1:2])(prog_name="doeplan", windows_expand_args=False)  # "A*B" is a term, not a file pattern
    finally:
        compile_ahead()  # last, so that it neither slows this command nor repeats its work
