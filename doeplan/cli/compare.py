"""`doeplan compare`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from doeplan.cli.app import ShowProgress, command
from doeplan.cli.study_options import STUDY_OPTIONS, EffectSize, Overwrite, StudyFile

if TYPE_CHECKING:
    from doeplan.api.compare import Comparison


@command(STUDY_OPTIONS)
def compare(
    study: StudyFile = None,
    runs: Annotated[
        str | None,
        typer.Option(metavar="LEAST..MOST", help="The budget: a range such as 12..48, or a number to spend."),
    ] = None,
    power: Annotated[
        float | None, typer.Option(metavar="SHARE", help="The wanted chance of finding an effect. Default: 0.8.")
    ] = None,
    effect_size: EffectSize = None,
    show_all: Annotated[bool, typer.Option("--show-all", help="List every design, not only the telling few.")] = False,
    report: Annotated[
        Path | None, typer.Option(metavar="FILE.html", help="Write a page with power against runs.")
    ] = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.xlsx", help="Write the comparison as an Excel sheet.")
    ] = None,
    overwrite: Overwrite = False,
    **options: Any,
) -> "Comparison":
    """Set the sensible designs for a study side by side, and recommend one."""
    from doeplan.api.compare import compare

    return compare(
        study,
        runs=runs,
        power=power,
        effect_size=effect_size,
        show_all=show_all,
        report=report,
        output=output,
        overwrite=overwrite,
        progress=ShowProgress(),
        **options,
    )
