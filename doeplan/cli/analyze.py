"""`doeplan analyze`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from doeplan.cli.app import ShowProgress, command
from doeplan.cli.model_options import MODEL_OPTIONS
from doeplan.cli.table_options import TABLE_OPTIONS

if TYPE_CHECKING:
    from doeplan.api.analyze import Analysis


@command(TABLE_OPTIONS, MODEL_OPTIONS)
def analyze(
    sheet: Annotated[Path, typer.Argument(metavar="SHEET", help="A filled run sheet, or any table of runs.")],
    report: Annotated[Path | None, typer.Option(metavar="FILE.html", help="Write the interactive report.")] = None,
    results: Annotated[Path | None, typer.Option(metavar="FILE.xlsx", help="Write the results workbook.")] = None,
    details: Annotated[bool, typer.Option("--details", help="Show every table, not only the main ones.")] = False,
    **options: Any,
) -> "Analysis":
    """Find out what matters: select and fit a model for each response."""
    from doeplan.api.analyze import analyze

    return analyze(sheet, report=report, results=results, details=details, progress=ShowProgress(), **options)
