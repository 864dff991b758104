"""`doeplan evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from doeplan.cli.app import ShowProgress, command
from doeplan.cli.study_options import STUDY_OPTIONS, EffectSize
from doeplan.cli.table_options import TABLE_OPTIONS

if TYPE_CHECKING:
    from doeplan.api.evaluate import Evaluation


@command({key: STUDY_OPTIONS[key] for key in ("model", "seed")}, TABLE_OPTIONS)
def evaluate(
    source: Annotated[
        Path, typer.Argument(metavar="STUDY.toml|SHEET", help="A study, a doeplan workbook, or any table of runs.")
    ],
    effect_size: EffectSize = None,
    variance_ratio: Annotated[
        float | None, typer.Option(metavar="X", help="The variance between whole plots over that between runs.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with the correlation map and variance curve.")
    ] = None,
    **options: Any,
) -> "Evaluation":
    """Show a design's aliasing, power, efficiency and prediction variance."""
    from doeplan.api.evaluate import evaluate

    return evaluate(
        source,
        effect_size=effect_size,
        variance_ratio=variance_ratio,
        report=report,
        progress=ShowProgress(),
        **options,
    )
