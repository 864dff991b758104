"""The verdict's false findings and the intervals' coverage with eight whole plots of four, by simulation.

python -m benchmarks.random_error_rates [studies] [a word of the titles]
"""

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, stdtrit

import doeplan
from analysis.fitting.mixed.components import variation_of
from analysis.prediction.averaging import averaged_fit
from analysis.prediction.prediction import predict
from studyspec.arrays import Array
from studyspec.terms import Term

PLOT_SD, A, B = 0.6, 0.8, 0.4  # on the scale of the link; A is hard to change, and C is idle
PLOT = np.arange(32) // 4
RUNS = pd.DataFrame({"Plot": PLOT, "A": PLOT % 2 * 2 - 1, "B": np.resize([-1, -1, 1, 1], 32), "C": [-1, 1] * 16})


@dataclass(frozen=True)
class Kind:
    title: str
    draw: Callable[[np.random.Generator, Array], Array]  # results at these linear predictors
    options: dict[str, Any] = field(default_factory=dict)
    trials: int = 1
    limits: tuple[float, float] = (-np.inf, np.inf)
    scale: float = 1.0  # from the scale of `draw` to that of the fit

    def predicted(self, future: Array, longest: float) -> float:
        """The true value of what the fit predicts, in a study whose longest result is given."""
        if self.options.get("distribution") == "quantile":
            return float(np.quantile(future, self.options.get("quantile", 0.5)))
        return float(np.mean(np.minimum(future, longest) if self.options.get("distribution") == "cox" else future))

    def analyzed(self, rng: np.random.Generator, eta: Array) -> Any:
        values, (low, high) = self.draw(rng, eta + rng.normal(0, PLOT_SD, 8)[PLOT]), self.limits
        table = RUNS.assign(y=[f"<{low}" if y < low else f">{high}" if y > high else y for y in values.tolist()])
        counted = {"trials": "N"} if self.trials > 1 else {}
        table = table.assign(N=self.trials) if counted else table
        return doeplan.analyze(table, response="y", whole_plot="Plot", **self.options, **counted).responses["y"]


KINDS = [
    Kind("normal", lambda rng, eta: rng.normal(eta, 0.6)),
    Kind("normal, a quarter below a limit", lambda rng, eta: rng.normal(eta, 0.6), limits=(-0.7, np.inf)),
    Kind("binomial of 30", lambda rng, eta: rng.binomial(30, expit(eta)) * 1.0, trials=30),
    Kind("the same, overdispersed", lambda rng, eta: rng.binomial(30, expit(rng.normal(eta, 0.5))) * 1.0, trials=30),
    Kind("pass or fail", lambda rng, eta: rng.binomial(1, expit(eta)) * 1.0, {"distribution": "binomial"}),
    Kind("Poisson", lambda rng, eta: rng.poisson(np.exp(2 + eta)) * 1.0, {"distribution": "poisson"}),
    Kind(
        "Weibull, a quarter censored",
        lambda rng, eta: np.exp(eta) * rng.weibull(2, eta.shape),
        {"distribution": "weibull"},
        limits=(0, 1.8),
    ),
    Kind("Cox", lambda rng, eta: np.exp(eta) * rng.weibull(2, eta.shape), {"distribution": "cox"}, scale=-2),
    Kind(
        "Cox, a quarter censored",
        lambda rng, eta: np.exp(eta) * rng.weibull(2, eta.shape),
        {"distribution": "cox"},
        limits=(0, 1.8),
        scale=-2,
    ),
    Kind("median, normal", lambda rng, eta: rng.normal(eta, 0.6), {"distribution": "quantile"}),
    Kind("median, rounded", lambda rng, eta: rng.normal(eta, 0.6).round(), {"distribution": "quantile"}),
    Kind("median, t(2)", lambda rng, eta: eta + 0.4 * rng.standard_t(2, eta.shape), {"distribution": "quantile"}),
    Kind(
        "0.8 quantile, skewed",
        lambda rng, eta: eta + rng.gamma(2, 0.4, eta.shape),
        {"distribution": "quantile", "quantile": 0.8},
    ),
]


def rates(kind: Kind, n_studies: int) -> Array:
    """On noise, any clear term; with effects, a false one, and the share of A and B found; then
    the coverage of the averaged predictor's mean, of a run
    in a new plot, of A's coefficient in the main-effects model, and of the plots' SD."""
    rng, outcomes, corner = np.random.default_rng(0), [], np.array([[1.0, 1.0, 1.0]])
    future = kind.draw(rng, rng.normal(A + B, PLOT_SD, 100_000)) / kind.trials
    for _ in range(n_studies):
        noise, found = kind.analyzed(rng, np.zeros(32)), kind.analyzed(rng, (A * RUNS.A + B * RUNS.B).to_numpy())
        predicted, mains = predict(averaged_fit(found), corner), found.fit_of(map(Term.of, "AB"))
        (least, most), (low, high) = predicted.confidence[0], predicted.prediction[0]
        row = np.eye(1, len(mains.coefficients), 1)
        margin = stdtrit(mains.df_of(row)[0], 0.975) * np.sqrt(mains.covariance[1, 1])
        variation = variation_of(found.data, mains)
        plots = variation and variation.sources["whole_plot"]
        outcomes.append(
            [
                bool(noise.clear_terms),
                any(term.name not in "AB" for term in found.clear_terms),
                sum(term.name in "AB" for term in found.clear_terms) / 2,
                least <= kind.predicted(future, found.data.results.low.max()) <= most,
                1 - np.mean((future < low) | (future > high)),  # Cox gives no limit past the longest time seen
                abs(mains.coefficients[1] - A * kind.scale) <= margin,
                bool(plots and plots.low <= PLOT_SD * abs(kind.scale) <= plots.high),
            ]
        )
    return np.asarray(np.mean(outcomes, axis=0))


def table(n_studies: int, word: str = "") -> Iterator[str]:
    yield "| results | false, on noise | beside effects | found | mean | new run | whole-plot effect | plots' SD |"
    yield "| --- " * 8 + "|"
    for kind in (kind for kind in KINDS if word in kind.title):
        yield f"| {kind.title} | " + " | ".join(f"{rate:.1%}" for rate in rates(kind, n_studies)) + " |"


if __name__ == "__main__":
    for line in table(int(sys.argv[1]) if sys.argv[1:] else 1000, *sys.argv[2:]):
        print(line, flush=True)
