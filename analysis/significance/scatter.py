"""Groups of runs that scatter unequally: whether they do, and tests that hold if so.

A pooled variance is mostly that of the largest group, while the error of a difference is mostly that of the smallest.
So where the two differ in size, a test that pools can be far too eager or too timid. Here the estimates stay those of
least squares, and each group gets a variance of its own (Welch 1947, 1951; Johansen 1980).
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from analysis.dataset import Dataset
from analysis.fitting.fit import Fit, TermTest
from analysis.significance.anova import f_test
from analysis.significance.coefficients import Contrasts
from analysis.significance.verdict import Verdict
from studyspec.arrays import Array, IntArray
from studyspec.multiplicity import LEVEL
from studyspec.terms import Term

MOST_GROUPS = 30
DIFFERS = 0.01  # the chance, over all factors, of saying that equal scatter differs
# Groups this unequal in size are not pooled on even a hint of unequal scatter: see benchmarks/comparisons.py.
UNBALANCED, HINT = 1.5, 0.3
# And these are never pooled. A small group that scatters more often gives no hint, just when pooling misleads most.
LOPSIDED = 2.0
FEWEST_DF, FEWEST_DF_ON_A_HINT = 0.9, 1.9  # in every group
FEWEST_DF_UNHINTED = 3.9  # where other factors' effects would pay for a small group's few df too


@dataclass(frozen=True, kw_only=True, eq=False)
class Scatter:
    """The residual variance at each level of one factor, in a least-squares `fit` of `data`.

    Attributes:
        settings: The levels, as `Runs.points` holds them, and `index` each run's place among those.
        p_value: The larger of Bartlett's (1937), which long tails mislead, and Brown and Forsythe's (1974), which
            groups of two mislead.
        differs: Whether that is clear, with an allowance for trying every factor.
    """

    data: Dataset
    fit: Fit
    factor: str
    settings: Array
    index: IntArray
    variances: Array
    df: Array
    p_value: float
    differs: bool

    def contrasts(self, rows: Array, first: IntArray, second: IntArray | None = None) -> Contrasts:
        """Of `rows[first]`, less `rows[second]` if given, with Satterthwaite's df."""
        parts, estimates = self._parts(rows), rows @ self.fit.coefficients[: rows.shape[1]]
        own, found = parts[:, first, first], estimates[first]
        if second is not None:
            own, found = own + parts[:, second, second] - 2 * parts[:, first, second], found - estimates[second]
        variance = np.maximum(own.sum(axis=0), 1e-300)
        return Contrasts(estimates=found, errors=np.sqrt(variance), df=1 / ((1 / self.df) @ (own / variance) ** 2))

    def test(self, term: Term) -> TermTest:
        """Welch's analysis of variance, in Johansen's form for any linear model."""
        own = self.fit.model.slices[term]
        parts, estimates = self._parts(np.eye(self.fit.model.width)[own]), self.fit.coefficients[own]
        inverse, df = np.linalg.pinv(parts.sum(axis=0), hermitian=True), len(estimates)
        shares = inverse @ parts
        doubt = float((np.einsum("gij,gji->g", shares, shares) + np.einsum("gii->g", shares) ** 2) @ (0.5 / self.df))
        statistic = float(estimates @ inverse @ estimates) / (df + 2 * doubt - 6 * doubt / (df + 2))
        den_df = df * (df + 2) / (3 * doubt)
        return f_test(statistic * df, df, den_df, den_df)

    def explains(self, row: int, level: float) -> bool:
        """Whether a run that seems far out is within the scatter of the rest of its own group."""
        group = self.index[row]
        square = self._residuals[row] ** 2 / max(1 - self.fit.leverage[row], 1e-9)
        rest = self.variances[group] * self.df[group] - square
        return not len(self.data) * f_test(square, 1, max(rest, 1e-300), self.df[group] - 1).p_value < level

    @cached_property
    def _residuals(self) -> Array:
        return self.data.results.low - self.fit.eta

    @cached_property
    def _influence(self) -> Array:
        """Each model coefficient as weights on the results."""
        fit, matrix = self.fit, self.data.model_matrix(self.fit.model.terms)
        own = fit.covariance @ np.eye(matrix.width, fit.model.width)
        return np.asarray((matrix @ own).T / fit.distribution.parameters["sigma"] ** 2)

    def _parts(self, rows: Array) -> Array:
        """By group, what it adds to the covariance of these combinations of the coefficients."""
        weights = rows @ self._influence
        own = (weights[:, self.index == group] for group in range(len(self.df)))
        return np.array([variance * part @ part.T for variance, part in zip(self.variances, own, strict=True)])


def groupings(data: Dataset) -> dict[str, tuple[Array, IntArray]]:
    """The factors with a few labels or two settings, each with its levels and every run's place among them."""
    found = {}
    for (name, factor), values in zip(data.candidates.factors.items(), data.runs.points.T, strict=True):
        settings, index = np.unique(values, return_inverse=True)
        if not factor.mixture and 2 <= len(settings) <= min(MOST_GROUPS if factor.categorical else 2, len(data) / 2):
            found[name] = settings, index
    return found


def unequal_scatter(data: Dataset, fit: Fit) -> Scatter | None:
    """The factor whose levels should not be pooled, if there is one. `fit` must hold every real effect."""
    if not fit.score.rss or fit.df <= 0:
        return None
    tried, found = groupings(data), []
    residuals, free = data.results.low - fit.eta, 1 - fit.leverage
    for name, (settings, index) in tried.items():
        df, sizes = np.bincount(index, free).astype(float), np.bincount(index)
        if df.min() < FEWEST_DF:
            continue
        variances = np.maximum(np.bincount(index, residuals**2) / df, data.rounding_variance)
        p_value = _bartlett(variances, df)
        imbalance, alone = sizes.max() / sizes.min(), len(data.candidates.factors) == 1
        unhinted = imbalance >= LOPSIDED and (alone or df.min() >= FEWEST_DF_UNHINTED)
        hint = (
            unhinted or (p_value < HINT / len(tried) and imbalance >= UNBALANCED)
        ) and df.min() >= FEWEST_DF_ON_A_HINT
        if hint or p_value < DIFFERS / len(tried):
            p_value = max(p_value, _brown_forsythe(residuals, index))
            if (differs := p_value < DIFFERS / len(tried)) or hint:
                figures = {"settings": settings, "index": index, "variances": variances, "df": df}
                found.append(Scatter(data=data, fit=fit, factor=name, p_value=p_value, differs=differs, **figures))
    return min(found, key=lambda scatter: scatter.p_value, default=None)


def retested(verdict: Verdict, scatter: Scatter, n_terms: int) -> Verdict:
    """The verdict without what only pooling made of noise, and with a difference that pooling hid.

    The level is shared by the terms that the groups bear on, of all `n_terms`. Unless the scatter clearly differs,
    what pooling finds stays possible.
    """
    fit, own = scatter.fit, Term.of(scatter.factor)
    level = LEVEL / min(n_terms, 2 * len(fit.model.factors) - 1)
    named = [term for term in dict.fromkeys([*verdict.clear, *verdict.possible, own]) if term in fit.model.slices]
    p_values = {term: scatter.test(term).p_value for term in named if not fit.model.factors[term[0]].mixture}

    def lost(limit: float) -> set[Term]:
        return {term for term, p_value in p_values.items() if p_value > limit >= _pooled_p_value(fit, term)}

    idle = lost(LEVEL).difference(verdict.contested) if scatter.differs else set()
    doubtful = ((lost(LEVEL) | lost(level)) & set(verdict.clear)) - idle
    clear = [term for term in verdict.clear if term not in idle | doubtful]
    possible = [term for term in (*verdict.possible, *sorted(doubtful)) if term not in idle]
    if (scatter.differs or n_terms == 1) and scatter.factor in verdict.idle and p_values.get(own, 1) <= LEVEL:
        (clear if p_values[own] <= level else possible).append(own)
    freed = {*verdict.idle, *_factors(idle)} - _factors([*clear, *possible])
    return replace(
        verdict,
        clear=tuple(clear),
        possible=tuple(possible),
        ambiguous=tuple(term for term in verdict.ambiguous if term in clear),
        idle=tuple(name for name in fit.model.factors if name in freed),
    )


def _factors(terms: Iterable[Term]) -> set[str]:
    return {name for term in terms for name in term}


def _pooled_p_value(fit: Fit, term: Term) -> float:
    own = fit.model.slices[term]
    estimates = fit.coefficients[own]
    squares = float(estimates @ np.linalg.pinv(fit.covariance[own, own]) @ estimates)
    return f_test(squares, len(estimates), fit.df, fit.df).p_value


def _bartlett(variances: Array, df: Array) -> float:
    statistic = df.sum() * np.log(df @ variances / df.sum()) - df @ np.log(variances)
    correction = 1 + ((1 / df).sum() - 1 / df.sum()) / (3 * (len(df) - 1))
    return float(chdtrc(len(df) - 1, max(statistic, 0) / correction))


def _brown_forsythe(residuals: Array, index: IntArray) -> float:
    sizes = np.bincount(index)
    gaps = np.abs(residuals - np.array([np.median(residuals[index == group]) for group in range(len(sizes))])[index])
    means = (np.bincount(index, gaps) / sizes)[index]
    between, within = np.sum((means - gaps.mean()) ** 2), np.sum((gaps - means) ** 2)
    return float(np.nan_to_num(f_test(between, len(sizes) - 1, within, len(gaps) - len(sizes)).p_value, nan=1))
