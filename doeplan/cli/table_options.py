"""The options of every command that reads a sheet. A workbook that doeplan wrote needs none of them."""

from pathlib import Path
from typing import Annotated, Any

import typer

from doeplan.cli.app import Options


def _columns(text: str) -> Any:
    return Annotated[list[str] | None, typer.Option(metavar="COL", help=text)]


TABLE_OPTIONS: Options = {
    "response": _columns("A column of results. Repeat for several."),
    "factor": _columns("A factor's column. Repeat for several; without it, the other columns are the factors."),
    "categorical": _columns("Treat this column's numbers as labels. Repeat for several."),
    "block": _columns("A nuisance effect, such as day or batch, that is always in the model. Repeat for several."),
    "whole_plot": Annotated[str | None, typer.Option(metavar="COL", help="The column that names the whole plots.")],
    "trials": _columns("The number of trials behind a count of successes."),
    "upper": _columns("Upper bounds of censored results; the response is then the lower bound."),
    "log_sd": _columns("Also take the log SD of this response's repeat readings as a response."),
    "tab": Annotated[str | None, typer.Option(metavar="TAB", help="The tab to read, if several hold runs.")],
    "decimal": Annotated[
        str | None, typer.Option(metavar="point|comma", help="The decimal mark, for entries such as 1,500.")
    ],
    "study": Annotated[
        Path | None, typer.Option(metavar="STUDY.toml", help="The study, for a sheet that was saved as CSV.")
    ],
}
