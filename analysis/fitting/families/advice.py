"""When the default normal model is the wrong one, which family to use. Cheap signs decide whether any is fitted."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import ndtr

from analysis.dataset import Dataset
from analysis.fitting.families import fitter_for
from analysis.fitting.families.ranges import are_counts, has_true_zeros, in_range, known_whole
from analysis.fitting.fit import Fit
from analysis.fitting.linear.least_squares import LeastSquares
from studyspec.arrays import Array
from studyspec.notices import Notice, Option, Remedy, Text
from studyspec.wording import number

FAR_BETTER = 10  # in AICc
SMALL_COUNT = 10  # counts that never fall this low are served by the families for measurements
WIDE = 2  # over a smaller ratio of results, the log is as good as a straight line
MOST_WORK = 20_000_000  # rows × coefficients²: beyond this only the lognormal, which is least squares, is tried


def family_advice(data: Dataset, fit: Fit) -> list[Text]:
    """For the chosen normal fit of a response whose distribution nobody named."""
    results = data.results
    if np.isin(results.low, (0, 1)).all() and in_range(data, "binomial"):
        return [
            Notice(
                "pass-or-fail",
                "{response} is only ever 0 or 1, which is pass or fail. Use {mend}.",
                response=data.response,
                mend=Remedy(distribution="binomial"),
            )
        ]
    if has_true_zeros(data) and in_range(data, "zi-gamma"):
        return [
            Notice(
                "true-zeros",
                "{count} results of {response} are exactly 0, which a normal model cannot describe. If they were "
                "below a limit, type them as <limit; if truly none, use {mend}.",
                count=int((results.high == 0).sum()),
                response=data.response,
                mend=Remedy(distribution="zi-gamma"),
            )
        ]
    kind, names = _rivals(data)
    if len(data) * len(fit.coefficients) ** 2 > MOST_WORK:
        names = [name for name in names if name == "lognormal"]
    gains = _gains(data.with_candidates(fit.model.terms), names) if names else {}
    if gains and gains[best := max(gains, key=gains.__getitem__)] > FAR_BETTER:
        lower = f" (AICc lower by {gains[best]:.0f})" if gains[best] < 1e6 else ""
        return [
            Notice(
                "better-family",
                "{response} {kind}, and the {best} distribution fits it far better than the normal{lower}. "
                "Use {mend}, or {auto} to compare.",
                response=data.response,
                kind=kind,
                best=best,
                lower=lower,
                mend=Remedy(distribution=best),
                auto=Remedy(distribution="auto"),
            )
        ]
    return range_advice(data, fit.eta)


def range_advice(data: Dataset, predictions: Array, *, with_mend: bool = True, single_run: bool = False) -> list[Text]:
    """For a normal model's predictions, or the limits of a single run, that lie where no such result can."""
    whole, results = known_whole(data), data.results
    if whole and predictions.max() > whole * (1 + 1e-9):
        fault = f"{number(predictions.max())}, over {whole:g}"
    elif (
        results.high.min() >= 0 and not results.censored.all() and predictions.min() < -1e-9 * np.abs(predictions).max()
    ):
        fault = f"{number(predictions.min())}, below 0"
    else:
        return []
    finding = f"The normal model of {data.response} {'lets one run reach' if single_run else 'predicts'} {fault}."
    if not with_mend:
        return [finding]
    choices = ["beta"] if whole else ["poisson", "lognormal"] if are_counts(data) else ["lognormal", "zi-gamma"]
    name = next((name for name in choices if in_range(data, name)), None)
    mend: Text = "read that as the limit itself"
    if name:
        mend = Notice("in-range", "use {family}, whose predictions stay in range", family=Remedy(distribution=name))
    elif whole:
        mend = Notice(
            "as-counts",
            "{first}, or enter counts with {option.trials} and use {family}",
            first=mend,
            family=Option("distribution", "binomial"),
        )
    return [
        Notice(
            "impossible-prediction",
            "{finding} If {response} cannot go there, {mend}.",
            finding=finding,
            response=data.response,
            mend=mend,
        )
    ]


def _rivals(data: Dataset) -> tuple[str, list[str]]:
    results = data.results
    known = np.concatenate([results.low[np.isfinite(results.low)], results.high[np.isfinite(results.high)]])
    least, most, whole = known.min(), known.max(), known_whole(data)
    if least <= SMALL_COUNT and are_counts(data):
        kind, names = "looks like counts", ["poisson", "negative-binomial", *(["zi-poisson"] if least == 0 else [])]
    elif whole and (least < 0.15 * whole or most > 0.85 * whole):
        kind, names = "looks like a proportion", ["beta"]
    else:
        kind, names = "is skewed", ["lognormal", "gamma"] if most > WIDE * least >= 0 else []
    return kind, [name for name in names if in_range(data, name)]


def _gains(data: Dataset, names: Sequence[str]) -> dict[str, float]:
    """In AICc over the normal, on the same terms. That is fitted again, since the user's fit may be a penalized one."""
    terms = data.estimable()
    if data.results.censored.any():
        own = fitter_for(data, "normal").score(terms).aicc
    elif data.runs.random_terms:
        from analysis.fitting.mixed import Reml

        own = Reml(data).score(terms).aicc
    else:
        normal = LeastSquares(data)
        own = _rounded_aicc(data, normal.fit(terms)) if "poisson" in names else normal.score(terms).aicc
    return {name: own - fitter_for(data, name).score(terms).aicc for name in names if math.isfinite(own)}


def _rounded_aicc(data: Dataset, fit: Fit) -> float:
    """From the normal's chance of each whole number, which can be set beside a count's."""
    sd = math.sqrt((fit.score.rss or math.nan) / len(data))
    miss = np.abs(data.results.low - fit.eta)
    chances = np.maximum(ndtr((0.5 - miss) / sd) - ndtr((-0.5 - miss) / sd), 1e-300)
    return fit.score.aicc + 2 * (fit.score.log_likelihood - float(np.log(chances).sum()))
