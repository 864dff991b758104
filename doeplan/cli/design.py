"""`doeplan design`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from doeplan.cli.app import ShowProgress, command
from doeplan.cli.study_options import DESIGN_OPTIONS, STUDY_OPTIONS, EffectSize, Overwrite, StudyFile

if TYPE_CHECKING:
    from doeplan.api.design import Design


@command(DESIGN_OPTIONS, STUDY_OPTIONS)
def design(
    study: StudyFile = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="The run sheet to write: .xlsx or .csv.")
    ] = None,
    save: Annotated[
        Path | None, typer.Option(metavar="FILE.toml", help="Save the study, with its seed and the chosen design.")
    ] = None,
    overwrite: Overwrite = False,
    effect_size: EffectSize = None,
    **options: Any,
) -> "Design":
    """Build the randomized run sheet for a study."""
    from doeplan.api.design import design

    return design(
        study,
        output=output,
        save=save,
        overwrite=overwrite,
        effect_size=effect_size,
        progress=ShowProgress(),
        **options,
    )
