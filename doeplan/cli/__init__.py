"""The command line. It only presents what the Python API returns, and imports nothing heavy until a command runs."""

import atexit
import gc
import os
from importlib import import_module

import typer

from doeplan.cli.app import app, prepare_console

COMMANDS = ("example", "design", "evaluate", "compare", "read", "analyze", "predict", "optimize", "augment", "serve")


def load_app() -> typer.Typer:
    for name in COMMANDS:
        import_module(f"doeplan.cli.{name}")
    return app


def main() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # on matrices this small, its threads cost more than they save
    # A command is mostly imports, which make no garbage: collecting during them and at exit costs a quarter of it.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    prepare_console()
    load_app()(prog_name="doeplan", windows_expand_args=False)  # "A*B" is a term, not a pattern of file names
