"""The numbers that the report's scripts work from: the factors, the region, and each response's predictors."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.linalg import rq
from scipy.special import stdtrit

from analysis.prediction.following import equated
from analysis.prediction.forecast import far_error
from analysis.prediction.prediction import TAILS, Predictor
from analysis.prediction.profile import on_levels
from analysis.response import ResponseAnalysis
from doeplan.report.charts.model import effects_chart
from doeplan.report.charts.residuals import Residuals
from doeplan.report.viewpoint import Viewpoint
from studyspec.arrays import Array, IntArray
from studyspec.constraints import Exclusion, Rule


def space_data(view: Viewpoint) -> dict[str, Any]:
    region, studied, balanced = view.region, view.studied, equated(view.region)
    factors = [
        {
            "name": name,
            "labels": factor.levels if factor.categorical else None,
            "levels": factor.grid() if factor.levels else None,
            "bounds": factor.bounds,
            "ends": ends,
            "studied": [studied.low[column], studied.high[column]],
            "tried": studied.levels.get(column),
            "step": factor.step or 10.0**-factor.decimals,
            "stepped": factor.step is not None,
            "digits": factor.digits() if factor.logarithmic and factor.continuous else None,
            "log": factor.transform == "log",
            "mixture": factor.mixture,
            "equated": balanced[column],
            "follows": name in region.followers,
            "transform": factor.transform,
            "scaling": factor.scaling,
        }
        for column, ((name, factor), ends) in enumerate(zip(view.factors.items(), view.ends, strict=True))
    ]
    return {
        "factors": factors,
        "constraints": [{"text": row.text, "weights": row.weights, "bound": row.bound} for row in region.inequalities],
        "cuts": [{"weights": weights, "bound": bound} for weights, bound in studied.cuts()],
        "total": region.total,
        "rules": [_rule(rule) for rule in (*region.curves, *region.equations)],
        "at_most": [vars(limit) for limit in region.at_most],
        "exclusions": [_exclusion(rule) for rule in region.exclusions],
        "gaps": [_exclusion(gap) for gap in studied.gaps],
        "exact": [{"name": name, "tree": own.expression.tree} for name, own in view.profile.exact.items()],
        "runs": _packed(view.profile.runs.points[:: 1 + len(view.profile.runs) // 400]),
        "start": view.start,
        "centre": view.centre,
    }


def _rule(rule: Rule) -> dict[str, Any]:
    return {"tree": rule.excess.tree} | {key: getattr(rule, key) for key in ("text", "equation", "scale", "slack")}


def _exclusion(rule: Exclusion) -> dict[str, Any]:
    return {"settings": list(rule.settings.items()), "intervals": list(rule.intervals.items())}


def response_data(view: Viewpoint, residuals: Residuals, steps: Sequence[ResponseAnalysis]) -> dict[str, Any]:
    """The averaged predictor, unless one model was chosen, and that of each step with its plots.

    `columns` lists every model column once, as the (factor, contrast) pairs whose product it is.
    """
    chosen, profile, roots = residuals.response, view.profile, _Roots()
    predictors = [Predictor(on_levels(found.fit, view.factors)) for found in steps]
    uses = Counter(product for predictor in predictors for product in predictor.polynomial.products)
    average = None if profile.one_model else profile.predictors[chosen.name]
    columns = [product for product, _ in uses.most_common()] + (average.polynomial.products if average else [])
    places = {product: place for place, product in enumerate(dict.fromkeys(columns))}

    def exported(predictor: Predictor) -> dict[str, Any]:
        own = np.array([places[product] for product in predictor.polynomial.products])
        order = own.argsort()
        return {
            "columns": own[order],
            "coefficients": _packed(predictor.coefficients[order], "<f8"),
            **roots.of(predictor.covariance[np.ix_(order, order)]),
            "interval": _interval(predictor),
            "plots": _whole_plots(predictor, order),
        }

    models, runs = {}, profile.points_of(chosen.name)
    for found, predictor in sorted(zip(steps, predictors, strict=True), key=lambda pair: -len(pair[1].coefficients)):
        effects = effects_chart(found, chosen)
        models[found.step] = exported(predictor) | {
            "step": found.step,
            "far": far_error(predictor, runs),
            "arrays": {key: _offset(values) for key, values in residuals.arrays(found).items()},
            "effects": {"data": effects["data"]} | {key: effects["layout"][key] for key in ("yaxis", "annotations")},
        }
    return {
        "name": chosen.name,
        "chosen": chosen.step,
        "columns": list(places),
        "average": average and exported(average),
        "roots": roots.packed,
        "student": _student() if any(own and own.slopes is not None for own in (*predictors, average)) else None,
        "steps": [models[step] for step in sorted(models)],
    }


class _Roots:
    """Covariances as size² × U·U', with U upper triangular.

    Nested least-squares models all have the leading part of one U, so a whole path costs no more than its last step.
    """

    def __init__(self) -> None:
        self.packed: list[str] = []
        self._last = np.empty((0, 0))

    def of(self, covariance: Array) -> dict[str, Any]:
        if not np.isfinite(covariance).all():
            return {"root": None}
        width, errors = len(covariance), np.sqrt(covariance.diagonal().clip(0))
        part = self._last[:width, :width]
        if len(part) == width and part.any():
            shape = part @ part.T
            ratio = covariance.trace() / shape.trace()
            if (np.abs(ratio * shape - covariance) <= 1e-7 * np.outer(errors, errors)).all():
                return {"root": len(self.packed) - 1, "size": np.sqrt(max(ratio, 0))}
        # By way of the correlations: the powers of a minor ingredient have errors so large that they drown the others.
        size, units = errors.max() or 1.0, np.where(errors > 0, errors, 1.0)
        values, vectors = np.linalg.eigh(covariance / np.outer(units, units))
        self._last = rq(vectors * np.sqrt(values.clip(0)), mode="r") * (errors / size)[:, None]
        self.packed.append(_packed(self._last.T[np.tril_indices(width)]))
        return {"root": len(self.packed) - 1, "size": size}


def _interval(predictor: Predictor) -> dict[str, Any]:
    """Its `IntervalForm`, for static/model.js. The area under a survival curve is given as a table."""
    form, eta = predictor.interval, predictor.fit.eta
    df = float(np.min(form.df))
    found = {key: getattr(form, key) for key in ("link", "factor", "inflation", "variance_per_df", "factor_variance")}
    if form.baseline is not None:
        etas = np.linspace(eta.min() - 7, eta.max() + 5, 600)
        table = {"means": _packed(form.mean(etas)), "variances": _packed(form.baseline.variance(etas))}
        found["table"] = table | {"ends": etas[[0, -1]]}
    elif form.group_sd:
        found["groups"] = np.column_stack(form.groups)
    return found | {"inverse_df": 1 / df if df > 0 else None, "t": stdtrit(df, TAILS[1])}


def _whole_plots(predictor: Predictor, order: IntArray) -> dict[str, Any] | None:
    """What gives each prediction its own degrees of freedom, as in `Fit.df_of`."""
    if predictor.slopes is None or (error := predictor.fit.variance_error) is None:
        return None
    size = predictor.covariance.diagonal().max()
    slopes = predictor.slopes[:, order[:, None], order] * (2 - np.eye(len(order))) / size
    packed = [_packed(slope[np.tril_indices(len(order))]) for slope in slopes]
    return {"df": error.residual_df, "slopes": packed, "size": size}


def _student() -> dict[str, Any]:
    """The log of t's quantile against 1/df, along which it is nearly straight."""
    inverses = np.linspace(0, 2, 1001)
    return {"ends": inverses[[0, -1]], "logs": _packed(np.log(stdtrit(1 / np.maximum(inverses, 1e-12), TAILS[1])))}


def _offset(values: Array) -> list[Any]:
    """Single precision would blur values that differ only in their last digits, so the first is taken off."""
    base = float(values[0]) if np.isfinite(values[0]) else 0.0
    return [base, _packed(values - base)]


def _packed(values: Array, kind: str = "<f4") -> str:
    with np.errstate(over="ignore"):
        return b64encode(values.astype(kind).tobytes()).decode()
