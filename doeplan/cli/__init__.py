"""The command line. It only presents what the Python API returns, and imports nothing heavy until a command runs."""

from importlib import import_module
from importlib.util import find_spec

COMMANDS = ("example", "design", "evaluate", "compare", "read", "analyze", "predict", "optimize", "augment", "serve")


def main() -> None:
    from doeplan.cli.app import app, prepare_console

    prepare_console()
    for name in COMMANDS:
        if find_spec(f"doeplan.cli.{name}"):
            import_module(f"doeplan.cli.{name}")
    app(prog_name="doeplan")
