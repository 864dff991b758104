"""The verdict's error rates and power on simulated studies: `python -m benchmarks.verdict [STUDIES [WORD]]`.

It prints every row, or those whose title holds WORD.
A size is the low-to-high effect of a coded column, in noise SDs.
Whole plots vary by one such SD.
"""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from analysis.diagnostics.checks import ALARM
from analysis.options import Settings
from analysis.response import ResponseAnalysis, analyze_response
from analysis.significance.verdict import holm
from planner.catalogue import plan
from studyspec.arrays import Array
from studyspec.runs import Results, Runs
from studyspec.study import parse_study
from studyspec.terms import Term


@dataclass(frozen=True)
class Trial:
    title: str
    n_factors: int
    design: Mapping[str, Any]
    effects: Mapping[str, float]
    planned: str = "quadratic"  # the model whose own test is set beside the verdict
    labels: int = 0  # the last two factors are categorical, with so many levels
    decimals: int = 12  # of the results
    implied: tuple[str, ...] = ()  # effects that follow from `effects`

    def runs(self) -> Runs:
        factors: dict[str, Any] = {name: {"low": -1, "high": 1} for name in "ABCDEFGHJKL"[: self.n_factors]}
        if "whole_plots" in self.design:
            factors["A"]["hard_to_change"] = factors["B"]["hard_to_change"] = True
        if self.title.startswith("Mixture"):
            factors = {name: {"low": 0, "high": 1, "mixture": True} for name in "ABC"} | dict(list(factors.items())[3:])
        if self.labels:
            factors |= {name: {"levels": list("pqrstu"[: self.labels])} for name in list(factors)[-2:]}
        return plan(parse_study({"seed": 1, "factors": factors, "responses": {"y": {}}, "design": self.design})).runs


FULL, TWO, THREE = {"type": "factorial"}, {"A": 3, "B": 3}, {"A": 4, "B": 4, "A*B": 4}
HALF, TWELVE = {"type": "fractional", "runs": 16}, {"type": "plackett-burman", "runs": 12}
SURFACE, SCREENING = {"type": "box-behnken", "center_points": 3}, {"type": "definitive-screening"}


def graded(terms: str, least: float, most: float) -> dict[str, float]:
    """Sizes that fall evenly from the first term to the last."""
    return dict(zip(terms.split(), np.linspace(most, least, len(terms.split())).tolist(), strict=True))


ALL_OF_FOUR = "A B C D A*B A*C A*D B*C B*D C*D"
TRIALS = [
    Trial("2^3", 3, FULL, {"A": 5, "B": 5}),
    Trial("2^3", 3, FULL, {"A": 6, "B": 6, "A*B": 6}),
    Trial("2^3, 2 replicates", 3, FULL | {"replicates": 2}, {"A": 2, "A*C": 2}),
    Trial("2^3, 2 replicates", 3, FULL | {"replicates": 2}, graded("A B C A*B A*C B*C", 2, 4)),
    Trial("2^4", 4, FULL, TWO),
    Trial("2^4", 4, FULL, {"A": 3, "C": 3, "A*B*C": 3}),
    Trial("2^4", 4, FULL, graded("A B C A*B A*C B*D", 2, 5)),
    Trial("2^4", 4, FULL, graded(ALL_OF_FOUR, 2, 5)),
    Trial("2^4 in 2 blocks", 4, FULL | {"blocks": 2}, TWO),
    Trial("2^4 and 4 centre points", 4, FULL | {"center_points": 4}, TWO),
    Trial("2^5", 5, FULL, {"A": 2, "B": 2, "C": 2, "A*B": 2}),
    Trial("2^5", 5, FULL, graded(ALL_OF_FOUR + " E A*E", 1.2, 3)),
    Trial("2^(5-1)", 5, HALF, TWO, "main"),
    Trial("2^(5-1), read to the nearest SD", 5, HALF, TWO, "main", decimals=0),
    Trial("2^(5-1)", 5, HALF, graded("A B C D E A*B A*C B*C", 3, 8), "main"),
    Trial("2^(7-4)", 7, {"type": "fractional", "runs": 8}, {"A": 6, "B": 6}, "main"),
    Trial("2^(8-4)", 8, HALF, THREE, "main"),
    Trial("Plackett-Burman, 7 factors in 12 runs", 7, TWELVE, {"A": 4, "B": 4}, "main"),
    Trial("Plackett-Burman, 7 factors in 12 runs", 7, TWELVE, {"F": 5, "F*G": 5}, "main"),
    Trial("Plackett-Burman, 7 factors in 12 runs", 7, TWELVE, graded("A B C D E", 3, 8), "main"),
    Trial("Plackett-Burman, 7 factors in 12 runs", 7, TWELVE, graded("A B C D E F G", 3, 8), "main"),
    Trial("The same, 2 replicates", 7, TWELVE | {"replicates": 2}, THREE | {"A*C": 3}, "main"),
    Trial("Plackett-Burman, 11 factors in 12 runs", 11, TWELVE, {"A": 6, "B": 6, "C": 6}, "main"),
    Trial("Definitive screening, 8 factors", 8, SCREENING, THREE | {"C": 4}, "main"),
    Trial("Definitive screening, 8 factors", 8, SCREENING, graded("A B C D E F A*B A*A", 4, 8), "main"),
    Trial("Central composite, 3 factors", 3, {"type": "central-composite", "alpha": "face"}, THREE),
    Trial("Box-Behnken, 3 factors", 3, SURFACE, graded("A B C A*B A*C B*C A*A B*B C*C", 3, 8)),
    Trial("2×3×3 with labels, 2 replicates", 3, FULL | {"replicates": 2}, {"A": 2, "B": 2}, labels=3),
    Trial("Mixture of 3, 3 replicates", 3, {"type": "mixture", "runs": 6, "replicates": 3}, {"A*B": 4}, implied=("C",)),
    Trial(
        "Mixture of 3 and a process factor, 20 runs", 4, {"type": "optimal", "runs": 20, "model": "quadratic"}, {"D": 3}
    ),
    Trial("Split plot, 8 whole plots of 4", 4, FULL | {"replicates": 2, "whole_plots": 8}, {"A": 4, "C": 2}),
    Trial(
        "Split plot, 8 whole plots of 4",
        4,
        FULL | {"replicates": 2, "whole_plots": 8},
        graded("A B C D A*C B*C C*D", 2, 6),
    ),
    Trial("Split plot, 4 whole plots of 4", 4, FULL | {"whole_plots": 4}, {"C": 3, "D": 3}),
]


def rates(trial: Trial, effects: Mapping[str, float], n_studies: int) -> Array:
    """The share of studies with a false clear term; the shares of real effects that are not clear, that Holm's test of
    the planned model misses, and that are not even possible; idle possible terms per study; and false alarms."""
    runs, rng = trial.runs(), np.random.default_rng(len(effects))
    mean, true = np.full(len(runs), 20.0), {*effects, *(trial.implied if effects else ())}
    for name, size in effects.items():
        column = runs.study.model(name).matrix(runs.points)[:, -1]
        mean += size * column / np.ptp(column)
    outcomes = []
    for _ in range(n_studies):
        plots = 0 if runs.whole_plot is None else rng.standard_normal(len(runs))[runs.whole_plot.index]
        results = {"y": Results.exact((mean + plots + rng.standard_normal(len(runs))).round(trial.decimals))}
        filled = replace(runs, results=results)
        found = analyze_response(filled, "y")
        clear, possible = _chains(found, found.verdict.clear), _chains(found, found.verdict.possible)
        planned = _chains(found, _planned_test(filled, trial.planned)) if effects else []
        missed = [
            len(set(effects).difference(*chains)) / max(len(effects), 1)
            for chains in (clear, planned, clear + possible)
        ]
        false, idle = (sum(chain.isdisjoint(true) for chain in chains) for chains in (clear, possible))
        outcomes.append([false > 0, *missed, idle, bool(effects) and _alarmed(found)])
    return np.asarray(np.mean(outcomes, axis=0))


def _planned_test(runs: Runs, model: str) -> list[Term]:
    whole = analyze_response(runs, "y", Settings(model=model, select="none"))
    return list(holm({term: whole.tests[term.name].p_value for term in whole.terms}))


def _chains(found: ResponseAnalysis, terms: Sequence[Term]) -> list[set[str]]:
    return [set(found.label(term).split(" or ")) for term in terms]


def _alarmed(found: ResponseAnalysis) -> bool:
    checks = found.checks
    p_values = [check.p_value for check in (checks.drift, checks.box_cox) if check]
    return bool(checks.curved or checks.lacks_fit or checks.outliers or min(p_values, default=1) < ALARM)


def table(n_studies: int, word: str = "") -> Iterator[str]:
    yield (
        "| design | real effects | false, on noise | false | missed | missed by the planned test | not named "
        "| idle but possible | false alarm |"
    )
    yield "| --- " * 9 + "|"
    on_noise: dict[str, float] = {}
    for trial in (trial for trial in TRIALS if word in trial.title):
        if trial.title not in on_noise:
            on_noise[trial.title] = rates(trial, {}, n_studies)[0]
        false, missed, planned, unnamed, idle, alarm = rates(trial, trial.effects, n_studies)
        real = ", ".join(f"`{name}` {size:g}" for name, size in trial.effects.items())
        if len(sizes := trial.effects.values()) > 4:
            real = f"{len(sizes)} of {min(sizes):g} to {max(sizes):g}"
        yield (
            f"| {trial.title} | {real} | {on_noise[trial.title]:.1%} | {false:.1%} | {missed:.0%} | {planned:.0%} "
            f"| {unnamed:.0%} | {idle:.1f} | {alarm:.1%} |"
        )


if __name__ == "__main__":
    for line in table(int(sys.argv[1]) if sys.argv[1:] else 2000, *sys.argv[2:]):
        print(line, flush=True)
