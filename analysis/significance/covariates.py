"""What each covariate does to the response, and whether the factors may have moved the covariate itself."""

from dataclasses import dataclass

import numpy as np

from analysis.dataset import Dataset
from analysis.fitting.fit import Fit, TermTest
from analysis.significance.anova import f_test
from analysis.significance.coefficients import contrasts
from studyspec.absorbing import ModelMatrix
from studyspec.span import Span
from studyspec.terms import Term

FOLLOWS = 0.01  # the chance, over all factors, of calling a covariate tied to one that it has nothing to do with


@dataclass(frozen=True, kw_only=True)
class CovariateEffect:
    """A covariate with labels has a test alone.

    Attributes:
        mean: Over the runs that were fitted. Predictions hold there.
        slope: For one unit of the covariate, on the scale of the link, with its 95% limits.
        moves_with: The factors with whose settings it differs more than chance explains.
    """

    test: TermTest | None
    mean: float | None = None
    slope: float | None = None
    low: float | None = None
    high: float | None = None
    moves_with: tuple[str, ...] = ()


def covariate_effects(data: Dataset, fit: Fit, tests: dict[str, TermTest]) -> dict[str, CovariateEffect]:
    """For each covariate that the fit adjusts for. One that repeats the blocks or another covariate has no slope."""
    found, start = {}, fit.model.width
    for name, columns in data.nuisance.items():
        place, start = start, start + columns.shape[1]
        if name not in data.covariates:
            continue
        test, values = tests.get(name), data.runs.covariates[name]
        if data.runs.study.covariates[name].levels or (test and not test.df):
            found[name] = CovariateEffect(test=test)
            continue
        own = contrasts(fit, np.eye(1, place + 1, place) / values.std())
        slope, margin = float(own.estimates[0]), float(own.margins[0])
        found[name] = CovariateEffect(
            test=test,
            mean=float(values.mean()),
            slope=slope,
            low=slope - margin,
            high=slope + margin,
            moves_with=_moves_with(data, name),
        )
    return found


def _moves_with(data: Dataset, covariate: str) -> tuple[str, ...]:
    """By an F test of the covariate on each factor alone."""
    values, factors, found = np.asarray(data.nuisance[covariate])[:, 0], data.candidates.factors, []
    for name in factors:
        if (where := data.candidates.slices.get(Term.of(name))) is not None:
            span = Span(ModelMatrix.of([np.ones((len(data), 1)), data.all_columns.take([where])]))
            explained, df = float(np.sum((values - values.mean() - span.remainder(values)) ** 2)), span.rank - 1
            test = f_test(explained, df, max(len(data) - explained, 1e-12), len(data) - 1 - df)
            found += [name] * (test.p_value < FOLLOWS / len(factors))
    return tuple(found)
