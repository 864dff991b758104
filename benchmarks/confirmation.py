"""How often what `optimize` says to expect comes true, on simulated processes: python -m benchmarks.confirmation"""

import sys
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import doeplan
from analysis.prediction.chance import band_at
from analysis.prediction.confirmation import agreement
from studyspec.arrays import Array
from studyspec.model import Model
from studyspec.runs import Plan, Results

RANGE = {"low": -1, "high": 1}
SHIFT = 3  # noise SDs, for the share of changed processes that confirmation catches


@dataclass(frozen=True)
class Case:
    factors: dict[str, Any]
    design: dict[str, Any]
    truth: str = "quadratic"
    distribution: str = "normal"

    def plan(self) -> Plan:
        responses = {"Y": {"goal": "maximize", "distribution": self.distribution}}
        return doeplan.design({"seed": 1, "factors": self.factors, "responses": responses, "design": self.design}).plan

    def draw(self, signal: Array, rng: np.random.Generator) -> Results:
        """`signal` is in noise SDs."""
        if self.distribution == "poisson":
            return Results.exact(rng.poisson(self.mean(signal)).astype(float))
        values = signal + rng.normal(size=signal.shape)
        if self.distribution == "normal":
            return Results.exact(values.round(3))
        values = 20 * np.exp(values / 5)
        return Results(np.where(values < 13, -np.inf, values), np.maximum(values, 13))

    def mean(self, signal: Array) -> Array:
        return signal if self.distribution == "normal" else 20 * np.exp(signal / 5 + 0.02)


def box(count: int, **first: Any) -> dict[str, Any]:
    return {f"X{place}": RANGE for place in range(count)} | {"X0": RANGE | first}


OPTIMAL, COMPOSITE = {"type": "optimal", "model": "quadratic"}, {"type": "central-composite"}
BLEND = {name: {"low": 0, "high": 1, "mixture": True} for name in "ABCD"}
CASES = {
    "Half fraction, 5 factors": Case(box(5), {"type": "fractional", "runs": 16}, "interactions"),
    "Quarter fraction, 8 factors": Case(box(8), {"type": "fractional", "runs": 64}, "interactions"),
    "Definitive screening, 8 factors": Case(box(8), {"type": "definitive-screening", "runs": 21}),
    "Central composite, 3 factors": Case(box(3), COMPOSITE),
    "Box-Behnken, 5 factors": Case(box(5), {"type": "box-behnken"}),
    "Mixture of 4": Case(BLEND, OPTIMAL | {"runs": 20}),
    "Factorial in 2 blocks": Case(box(5), {"type": "factorial", "blocks": 2}, "interactions"),
    "Factorial in 4 blocks": Case(box(4), {"type": "factorial", "blocks": 4, "replicates": 2}, "interactions"),
    "Split plot, 8 whole plots": Case(box(4, hard_to_change=True), OPTIMAL | {"runs": 32, "whole_plots": 8}),
    "Composite, 4 factors, Poisson": Case(box(4), COMPOSITE, distribution="poisson"),
    "The same, censored lognormal": Case(box(4), COMPOSITE, distribution="lognormal"),
}


def truth_of(model: Model, rng: np.random.Generator) -> Array:
    """Coded coefficients in noise SDs: a few large effects in half of the processes, else many of every size."""
    names, few = list(model.factors), rng.random() < 0.5
    active = set(rng.choice(names, min(3, len(names) - 1) if few else rng.integers(2, len(names) + 1), replace=False))
    count = len(model.terms)
    sizes = rng.choice([-1, 1], count) * rng.uniform(2, 5, count) if few else rng.laplace(size=count)
    product = 0.6 if model.intercept else 4  # a product of shares is at most a quarter
    shares = [
        active.issuperset(term) * (1 if len(term) == 1 else product * (rng.random() < 0.4)) for term in model.terms
    ]
    return np.append(np.zeros(int(model.intercept)), sizes * shares)


def one_study(case: Case, plan: Plan, rng: np.random.Generator) -> Array:
    """The figures of one row of the table."""
    model, runs = plan.study.model(case.truth), plan.runs
    truth, groups = truth_of(model, rng), runs.whole_plot or next(iter(runs.blocks.values()), None)
    between = rng.choice([0.3, 1, 2]) if groups else 0
    levels = between * rng.normal(size=len(runs))[groups.index if groups else 0]
    filled = replace(runs, results={"Y": case.draw(model.matrix(runs.points) @ truth + levels, rng)})
    optimum = doeplan.optimize(replace(plan, runs=filled))
    signal, points = model.matrix(optimum.point[None]) @ truth, np.tile(optimum.point, (4, 1))
    mean = case.mean(signal + (0 if runs.whole_plot or not groups else levels.mean()))[0]
    future = case.draw(signal + between * rng.normal(size=500), rng).high
    day = signal + between * rng.normal() + np.zeros(4)
    sound, changed = case.draw(day, rng), case.draw(day - SHIFT * np.hypot(1, between), rng)
    predicted, predictor = optimum.expected["Y"], optimum.profile.for_new_runs["Y"]
    (low, high), (least, most) = predicted.confidence[0], predicted.prediction[0]
    limit = (3 * least + most) / 4
    coverage = [low <= mean <= high, np.mean((least <= future) & (future <= most))]
    missed = band_at(predicted.future, (limit, np.inf), predicted.eta, predicted.future_error)[0, 0]
    chances = [1 - missed, np.mean(future >= limit)]
    alarms = [not agreement(predictor, points, new).confirmed for new in (sound, changed)]
    return np.array([*coverage, *chances, *alarms], dtype=float)


def rates(case: Case, studies: int) -> Array:
    plan, rng = case.plan(), np.random.default_rng(2027)
    return np.asarray(np.mean([one_study(case, plan, rng) for _ in range(studies)], axis=0))


def main(studies: int = 300) -> None:
    print(
        "| Design | True mean covered | One run covered | Chance stated | Chance true | False alarms | Shift caught |"
    )
    for name, case in CASES.items():
        print("|", name, *(f"| {rate:.0%}" for rate in rates(case, studies)), "|", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
