"""The options that describe a study, or change what its file says."""

from pathlib import Path
from typing import Annotated, Any

import typer

from doeplan.cli.app import Options


def _option(kind: Any, metavar: str, text: str, *names: str) -> Any:
    return Annotated[kind | None, typer.Option(*names, metavar=metavar, help=text)]


StudyFile = Annotated[
    Path | None, typer.Argument(metavar="[STUDY.toml]", help="The study. Without one, give --factor options.")
]
EffectSize = Annotated[
    float | None,
    typer.Option(metavar="SDS", help="The change worth finding, in noise SDs. Default: the study's, else 2."),
]
Overwrite = Annotated[bool, typer.Option("--overwrite", "--force", help="Replace files that exist, unless filled in.")]

STUDY_OPTIONS: Options = {
    "factor": _option(list[str], "NAME=...", "Temperature=140..180, Feed=10,12,15 or Supplier=North,South. Repeats."),
    "response": _option(list[str], "NAME", "Yield, Yield=maximize, Impurity=minimize or Gloss=60. Repeats."),
    "constraint": _option(list[str], "TEXT", 'As in "Temperature + 20*Time <= 260". Repeats.'),
    "hard_to_change": _option(list[str], "FACTOR", "A factor that is slow or costly to reset. Repeats."),
    "mixture": _option(list[str], "FACTOR", "A component of a mixture that sums to 1. Repeats."),
    "noise": _option(list[str], "FACTOR", "A factor that cannot be held in production. Repeats."),
    "effect": _option(float, "X", "The smallest change worth finding, in the response's unit."),
    "noise_sd": _option(float, "X", "The standard deviation between repeats of a run."),
    "baseline": _option(float, "RATE", "Today's rate of a pass/fail response, as in 0.1."),
    "name": _option(str, "TEXT", "The study's name."),
    "seed": _option(int, "N", "The same study and seed give the same sheet. Default: drawn afresh."),
    "model": _option(str, "MODEL", 'main, interactions, quadratic, or terms as in "A + B + A*B".'),
    "criterion": _option(str, "D|I|A", "What an optimal design is best at."),
    "effort": _option(float, "X", "Scales the search for an optimal design. Default: 1."),
    "replicates": _option(int, "N", "How many copies of the design to run."),
    "center_points": _option(int, "N", "Runs to add at the centre.", "--center-points", "--centre-points"),
    "blocks": _option(str, "N|NAMES", "A count, or names as in Mon,Tue."),
    "block_size": _option(int, "N", "Runs in each block."),
    "whole_plots": _option(int, "N", "How often the hard-to-change factors are set."),
    "resolution": _option(int, "N", "The least resolution of a fraction."),
    "run_cost": _option(float, "X", "The cost of one run."),
}

DESIGN_OPTIONS: Options = {
    "type": _option(str, "TYPE", "factorial, fractional, optimal, ... Default: auto, which `compare` recommends."),
    "runs": _option(int, "N", "The number of runs; for auto, the most that you can afford."),
    "generators": _option(list[str], "TEXT", 'A generator of a fraction, as in "E = A*B*C*D". Repeats.', "--generator"),
    "alpha": _option(str, "ALPHA", "A composite's axial distance: rotatable, face, orthogonal or a number."),
}
