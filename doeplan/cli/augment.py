"""`doeplan augment`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from doeplan.cli.app import Options, ShowProgress, command
from doeplan.cli.study_options import EffectSize, Overwrite
from doeplan.cli.table_options import TABLE_OPTIONS

if TYPE_CHECKING:
    from doeplan.api.augment import Augmented


def _option(kind: Any, metavar: str, text: str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=text)]


AUGMENT_OPTIONS: Options = {
    "runs": _option(int, "N", "How many runs to add. Default: what the aim needs, and a few to spare."),
    "aim": _option(str, "AIM", "aliases, fold-over, axial, center, replace or model. Default: the results decide."),
    "model": _option(str, "MODEL", 'The model to move up to: interactions, quadratic, or terms as in "A + B + A*B".'),
    "focus": _option(list[str], "FACTOR", "A factor to go on with; the others keep only their main effects. Repeats."),
    "hold": _option(list[str], "FACTOR=X", "Keep a factor at one setting in the new runs. Repeats."),
    "fold": _option(list[str], "FACTOR", "A factor to mirror in a fold-over. Repeats."),
    "alpha": _option(float, "X", "The axial runs' distance from the centre, in half-ranges. Default: 1."),
    "criterion": _option(str, "D|I|A", "What the new runs are best at. Default: I for a curved model, else D."),
    "blocks": _option(int, "N", "How many new blocks. Default: 1. Use 0 only if nothing can have shifted."),
    "whole_plots": _option(int, "N", "How many new whole plots, in a split plot."),
    "effort": _option(float, "X", "Scales the search. Default: 1."),
    "seed": _option(int, "N", "The same sheet and seed give the same runs. Default: the study's."),
}


@command(AUGMENT_OPTIONS, {name: option for name, option in TABLE_OPTIONS.items() if name != "log_sd"})
def augment(
    sheet: Annotated[Path, typer.Argument(metavar="SHEET", help="A filled workbook, or any table of runs.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The new run sheet: .xlsx or .csv.")
    ] = None,
    overwrite: Overwrite = False,
    effect_size: EffectSize = None,
    **options: Any,
) -> "Augmented":
    """Add the most informative next runs to a study."""
    from doeplan.api.augment import augment

    return augment(
        sheet, output=output, overwrite=overwrite, effect_size=effect_size, progress=ShowProgress(), **options
    )
