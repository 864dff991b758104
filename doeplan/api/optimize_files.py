"""The files that `optimize` writes: the report, the results workbook and the confirmation sheet."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from doeplan.api.analyze import Analysis, FileName
from doeplan.api.sheets import check_target, save_plan
from doeplan.findings.decisions.confirmation_sheet import MOST_RUNS, confirmation_plan, confirmation_summary
from studyspec.errors import DoeplanError
from studyspec.wording import listing
from worksheets.files import write_bytes

if TYPE_CHECKING:
    from doeplan.api.optimize import Optimum

SUFFIXES = {"output": (".xlsx", ".csv"), "report": (".html", ".htm"), "results": (".xlsx",)}


def checked_targets(
    analysis: Analysis, named: Mapping[str, FileName | None], runs: int | None, overwrite: bool
) -> dict[str, Path]:
    """All are checked before any is written."""
    targets = {option: Path(name) for option, name in named.items() if name is not None}
    if "output" not in targets and (runs is not None or overwrite):
        raise DoeplanError(
            "--runs and --overwrite are for the confirmation sheet. Name it with -o, as in -o confirm.xlsx."
        )
    if runs is not None and (type(runs) is not int or not 1 <= runs <= MOST_RUNS):
        raise DoeplanError(f"--runs takes a whole number from 1 to {MOST_RUNS}, not {runs!r:.60}.")
    if len({path.resolve() for path in targets.values()}) < len(targets):
        raise DoeplanError(f"{listing(f'--{option}' for option in targets)} name the same file. Give each its own.")
    for option, path in targets.items():
        check_target(path, *filter(None, [analysis.sheet.path]), overwrite=overwrite or option != "output")
        if path.suffix.lower() not in SUFFIXES[option]:
            raise DoeplanError(f"--{option} {path.name} should end in {SUFFIXES[option][0]}. Rename it.")
    return targets


def write_files(optimum: "Optimum", targets: Mapping[str, Path], runs: int | None, overwrite: bool) -> None:
    if path := targets.get("output"):
        save_plan(confirmation_plan(optimum, runs), confirmation_summary(optimum, path), path, overwrite=overwrite)
    if path := targets.get("report"):
        write_bytes(path, optimum.report().encode())
    if path := targets.get("results"):
        write_bytes(path, optimum.workbook())
