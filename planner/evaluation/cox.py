"""What a mixture's runs can tell about each factor, since its coefficients say little by themselves.

A component's effect is the change in the prediction along Cox's direction (Cox, 1971): from the region's middle blend,
the component goes from its least to its most while the others keep their ratios. A process factor's is the change from
its low to its high at that blend. Where an equation ties components together, they move together.
"""

from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np

from planner.evaluation.information import Information
from planner.evaluation.power import TermTest, tester
from studyspec.arrays import Array
from studyspec.constraints import imbalances
from studyspec.projection import jacobian
from studyspec.region import Region

MIDDLE_POINTS = 2048


@dataclass(frozen=True, kw_only=True)
class CoxEffect:
    low: float  # the factor's settings at the two ends
    high: float
    test: TermTest


def middle_blend(region: Region) -> Array:
    """The region's centre of mass. Only its numeric settings mean anything."""
    return np.asarray(region.sample(MIDDLE_POINTS).mean(axis=0))


def cox_ends(region: Region, middle: Array, column: int) -> Array:
    """The two points at which a component's direction leaves the ranges or a linear constraint."""
    direction = -middle * region.mixture / (region.total - middle[column])
    direction[column] = 1
    direction = _along_equations(region, middle, direction, column)
    rows = np.vstack([region.weights, np.eye(len(middle)), -np.eye(len(middle))])
    room, slopes = np.concatenate([region.bounds, region.high, -region.low]) - rows @ middle, rows @ direction
    reach = [(room[sign * slopes > 0] / np.abs(slopes[sign * slopes > 0])).min() * sign for sign in (-1, 1)]
    return np.asarray(middle + np.outer(reach, direction))


def _along_equations(region: Region, middle: Array, direction: Array, column: int) -> Array:
    """The direction with the least change to the other components that keeps the equations among components too."""
    rules = [rule for rule in region.equations if set(rule.excess.names) <= set(region.study.components)]
    if not rules:
        return direction
    spans, unsolved = region.high - region.low, partial(imbalances, equations=rules, sums=region.sums)
    slopes = jacobian(unsolved, middle[None], spans, region.mixture)[0] / spans
    weights = np.sqrt(middle * region.mixture * (np.arange(len(middle)) != column))
    return np.asarray(direction - weights * np.linalg.lstsq(slopes * weights, slopes @ direction)[0])


def cox_effects(information: Information, region: Region) -> dict[str, CoxEffect]:
    """By factor, for a model that can be estimated in full. Among labels, it is the pair that is hardest to tell."""
    model, middle, test_of = information.model, middle_blend(region), tester(information)
    used, effects = {name for term in model.terms for name in term}, {}
    for column, (name, factor) in enumerate(model.factors.items()):
        if name not in used:
            continue
        if factor.mixture:
            ends = cox_ends(region, middle, column)
        else:
            settings = factor.grid() if factor.categorical else np.array(factor.bounds)
            ends = np.where(np.arange(len(middle)) == column, settings[:, None], middle)
        coded = {  # the other categorical factors are averaged over their levels
            other: np.zeros((len(ends), spec.width)) if spec.categorical and at != column else spec.code(ends[:, at])
            for at, (other, spec) in enumerate(model.factors.items())
        }
        scores = model.products(coded, len(ends)) @ information.root
        one, other = max(
            combinations(range(len(ends)), 2),
            key=lambda pair: round(np.linalg.norm(scores[pair[0]] - scores[pair[1]]), 9),
        )
        root = scores[[other]] - scores[[one]]
        test = test_of([name], root, factor.width, float(np.linalg.norm(root)))
        effects[name] = CoxEffect(low=float(ends[one, column]), high=float(ends[other, column]), test=test)
    return effects
