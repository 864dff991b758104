"""`doeplan example`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from doeplan.cli.app import ShowProgress, command

if TYPE_CHECKING:
    from doeplan.api.result import Result


@command()
def example(
    name: Annotated[str | None, typer.Argument(help="Leave it out to list them.", show_default=False)] = None,
    folder: Annotated[Path, typer.Option(help="Where its files go.")] = Path(),
) -> "Result":
    """List the bundled examples, or copy one here and run it."""
    from doeplan.api.example import example

    return example(name, folder=folder, progress=ShowProgress())
