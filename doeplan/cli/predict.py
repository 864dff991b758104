"""`doeplan predict`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from doeplan.cli.app import ShowProgress, command
from doeplan.cli.model_options import MODEL_OPTIONS
from doeplan.cli.table_options import TABLE_OPTIONS

if TYPE_CHECKING:
    from doeplan.api.result import Result

PREDICT_OPTIONS = {
    "at": Annotated[list[str] | None, typer.Option(metavar="FACTOR=VALUE", help="A setting. Repeat for each factor.")],
    "noise": Annotated[
        list[str] | None, typer.Option(metavar="FACTOR", help="A factor that varies in use: average over it.")
    ],
    "confirm": Annotated[
        Path | None, typer.Option(metavar="FILE", help="Judge the new runs in this sheet against their predictions.")
    ],
}


@command(PREDICT_OPTIONS, TABLE_OPTIONS, MODEL_OPTIONS)
def predict(
    file: Annotated[Path, typer.Argument(metavar="SHEET", help="A filled run sheet, or any table of runs.")],
    **options: Any,
) -> "Result":
    """Predict the responses at given settings, with intervals."""
    from doeplan.api.predict import predict

    found: Result = predict(file, progress=ShowProgress(), **options)
    return found
