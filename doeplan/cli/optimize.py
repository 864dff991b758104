"""`doeplan optimize`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from doeplan.cli.app import ShowProgress, command
from doeplan.cli.model_options import MODEL_OPTIONS
from doeplan.cli.table_options import TABLE_OPTIONS

if TYPE_CHECKING:
    from doeplan.api.optimize import Optimum


def _repeated(metavar: str, text: str) -> Any:
    return Annotated[list[str] | None, typer.Option(metavar=metavar, help=text)]


OPTIMIZE_OPTIONS = {
    "maximize": _repeated("COL", "A response to make as large as possible. Goals, limits and --fix repeat."),
    "minimize": _repeated("COL", "A response to make as small as possible."),
    "target": _repeated("COL=VALUE", "A response to bring to this value."),
    "low": _repeated("COL=VALUE", "The least acceptable result; when minimizing, what is low enough."),
    "high": _repeated("COL=VALUE", "The most acceptable result; when maximizing, what is high enough."),
    "weight": _repeated("COL=VALUE", "A response's importance beside the others (1)."),
    "fix": _repeated("FACTOR=VALUE", "Hold a factor at this setting."),
    "noise": _repeated("FACTOR", "A factor that cannot be set in use: hold the responses steady against it."),
    "output": Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Write a sheet of confirmation runs.")
    ],
    "runs": Annotated[int | None, typer.Option(metavar="N", help="How many confirmation runs (4).")],
    "overwrite": Annotated[bool | None, typer.Option("--overwrite", help="Replace an unfilled confirmation sheet.")],
    "report": Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the interactive report.")],
    "results": Annotated[
        Path | None, typer.Option(metavar="FILE.xlsx", help="Write the results workbook, with its calculator.")
    ],
}


@command(OPTIMIZE_OPTIONS, TABLE_OPTIONS, MODEL_OPTIONS)
def optimize(
    file: Annotated[Path, typer.Argument(metavar="SHEET", help="A filled run sheet, or any table of runs.")],
    **options: Any,
) -> "Optimum":
    """Find the best settings, and the tradeoffs between responses."""
    from doeplan.api.optimize import optimize

    return optimize(file, progress=ShowProgress(), **options)
