"""`doeplan read`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from doeplan.cli.app import command
from doeplan.cli.table_options import TABLE_OPTIONS

if TYPE_CHECKING:
    from doeplan.api.read import Reading


@command(TABLE_OPTIONS)
def read(
    source: Annotated[Path, typer.Argument(metavar="SHEET", help="A filled run sheet, or any table of runs.")],
    **options: Any,
) -> "Reading":
    """Show what a filled sheet holds, and each problem by cell."""
    from doeplan.api.read import read

    return read(source, **options)
