"""The knowledge gradient (Frazier, Powell and Dayanik 2009): how much a run's result should improve the final choice.

A batch is built one run at a time. The results of the runs that are planned so far are imagined several times over,
and a further run is scored by its mean gain over those futures, so that it adds what the others leave open.
benchmarks/campaign.py set the constants.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.special import ndtri

from analysis.campaign.belief import Belief, Exact, Sites
from analysis.campaign.worth import Expectation, utilities
from analysis.prediction.profile import Profile
from analysis.prediction.sampling import uniform_settings
from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.campaign import Groups, Merit, Prospect
from studyspec.responses import Response

SCENARIOS, FUTURES, CHOICES, SHORTLIST = 48, 32, 80, 160
# The worth of a run that itself beats the best so far, beside what it teaches.
SHOWING, SHOWING_IN_A_SCREEN = 0.05, 10.0
LITTLE_LEFT = 0.05  # of what has been gained: then it is time to confirm
SURE = 0.9  # or once so many of the plausible truths leave less than the response's `effect`
CURIOSITY = 1e-8
MOST_CONDITIONS = 4  # of the noise factors
STRATA = ndtri((np.arange(FUTURES) + 0.5) / FUTURES)
HERMITE, HERMITE_WEIGHTS = np.polynomial.hermite_e.hermegauss(15)


@dataclass(frozen=True, kw_only=True, eq=False)
class _Effect:
    """What a result at each of some sites would do to the belief."""

    sites: Sites
    known: Array  # planned runs by sites: the covariance with their whitened results
    sd: Array  # of the result, given those
    on_choices: Array  # sites by choices: the move of the mean for a result one SD high
    mean: Array  # sites by futures: of the site itself, before
    own_move: Array
    own_sd: Array  # after


class _Futures:
    """One response's belief at the choices, under each imagined outcome of the planned runs."""

    def __init__(self, belief: Belief | Exact, choices: Sites, expectation: Expectation) -> None:
        self.belief, self.choices, self.expectation = belief, choices, expectation
        self.planned, self.groups = choices.take(np.arange(0)), list[Groups]()
        self.whitening, self.outcomes = np.empty((0, 0)), np.empty((0, FUTURES))
        self.moves = np.empty((0, len(choices.mean)))
        self.mean, self.variance = np.tile(choices.mean[:, None], FUTURES), choices.variance

    def effect(self, points: Array, groups: Groups) -> _Effect:
        sites, shifts = self.belief.at(points), {name: self.belief.shifts.get(name, 0.0) for name in groups}
        shared = [sum(size for name, size in shifts.items() if own.get(name) == groups[name]) for own in self.groups]
        with_truth = self.whitening @ self.planned.covariance(sites)
        known = with_truth + (self.whitening @ np.array(shared))[:, None]
        total = sites.variance + sum(shifts.values()) - np.square(known).sum(axis=0)
        sd = np.sqrt(total.clip(0) + sites.noise)
        move = (sites.variance - (with_truth * known).sum(axis=0)) / sd
        return _Effect(
            sites=sites,
            known=known,
            sd=sd,
            on_choices=(sites.covariance(self.choices) - known.T @ self.moves) / sd[:, None],
            mean=sites.mean[:, None] + with_truth.T @ self.outcomes,
            own_move=move,
            own_sd=np.sqrt((sites.variance - np.square(with_truth).sum(axis=0) - move**2).clip(0)),
        )

    def worth(self) -> Array:
        """Choices by futures."""
        return self.expectation.at(self.mean, np.sqrt(self.variance)[:, None])

    def worth_after(self, effect: _Effect, results: Array) -> Array:
        """Choices by sites by futures, each future with its own standardized result."""
        moves, table = effect.on_choices.T[:, :, None], self.expectation
        places = np.asarray(moves * table.scale, dtype=np.float32) * results.astype(np.float32)
        places += table.places(self.mean)[:, None]
        return table.at_places(places, np.sqrt((self.variance[:, None, None] - moves**2).clip(0)))

    def plan(self, effect: _Effect, groups: Groups, results: Array) -> None:
        """`effect` is that of one site."""
        row = np.append(-effect.known[:, 0] @ self.whitening, 1) / effect.sd
        self.whitening = np.vstack([np.column_stack([self.whitening, np.zeros(len(self.groups))]), row])
        self.planned, self.groups = self.planned.joined(effect.sites), [*self.groups, groups]
        self.outcomes, self.moves = np.vstack([self.outcomes, results]), np.vstack([self.moves, effect.on_choices])
        self.mean = self.mean + effect.on_choices.T * results
        self.variance = (self.variance - effect.on_choices[0] ** 2).clip(0)


class KnowledgeGradient:
    """The `Adviser` for some responses' goals and limits. A choice's worth is averaged over the noise factors.

    `spread` are points all over the region. `shortlist` must be called before any run is scored.
    """

    def __init__(self, profile: Profile, wanted: Mapping[str, Response], spread: Array, seed: int = 0) -> None:
        self.rng, self.factors = np.random.default_rng(seed), profile.factors
        formulas = profile.all_runs.study.exact_responses
        self.beliefs: dict[str, Belief | Exact] = {
            name: Exact(lambda points, own=formulas[name]: own(dict(zip(self.factors, points.T, strict=True))))  # type: ignore[misc]
            if name in formulas
            else Belief(profile.responses[name], self.factors, self.rng)
            for name in wanted
        }
        self.wanted = {n: own if n in formulas else profile.on_predicted_scale(n, own) for n, own in wanted.items()}
        self._conditions = self._noise_conditions()
        self._tried = np.unique(profile.runs.points, axis=0)
        sites = {name: belief.at(self._defined(spread)) for name, belief in self.beliefs.items()}
        self.utilities = utilities(self.beliefs, self.wanted, sites)
        self._overall = {name: Expectation(self.utilities[name], sites[name]) for name in sites}
        self._average = float(self._expected(self._defined(spread)).mean())
        self.is_screen = any(isinstance(belief, Belief) and belief.is_screen for belief in self.beliefs.values())
        self._showing = SHOWING_IN_A_SCREEN if self.is_screen else SHOWING

    def scenarios(self, points: Array, count: int = SCENARIOS) -> Array:
        varied = self._varied(points)
        draws = {name: belief.draws(varied, count) for name, belief in self.beliefs.items()}
        worth = _product([self._overall[name].at(np.nan_to_num(own)) for name, own in draws.items()])
        return self._over_noise(np.where(np.isfinite(sum(draws.values())), worth, worth.min() - 1))

    def shortlist(self, points: Array) -> Array:
        points = self._defined(points)
        scenarios, expected = self.scenarios(points), self._expected(points)
        mean, sd = scenarios[:, 1:].mean(axis=1), scenarios[:, 1:].std(axis=1)
        # Scenarios that are drawn towards the predictions give the near rivals of the best, and full ones the far.
        drawn = expected[:, None] + (scenarios[:, 1:] - mean[:, None]) * np.linspace(0.2, 1, SCENARIOS)
        ranked = [expected.argmax(), scenarios[:, 0].argmax(), *drawn.argmax(axis=0), *np.argsort(-expected - sd)]
        chosen = _first(ranked, CHOICES)
        self.choices = points[chosen]
        self._regrets = scenarios[:, 1:].max(axis=0) - scenarios[chosen[0], 1:]
        self._futures, varied = [], self._varied(self.choices)
        for name, belief in self.beliefs.items():
            sites = belief.at(varied)
            self._futures.append(_Futures(belief, sites, Expectation(self.utilities[name], sites)))
        self._best_run = np.full(FUTURES, self._expected(self._defined(self._tried), averaged=False).max())
        self._draw()
        return np.asarray(points[_first([*chosen, *np.argsort(-expected - 2 * sd)], SHORTLIST)])

    def values(self, points: Array, groups: Groups) -> Array:
        defined = self._is_defined(points)
        effects = [futures.effect(points[defined], groups) for futures in self._futures]
        # Beside the choice that each future makes now, which on average is worth just the same afterwards.
        present, futures = self._worth().argmax(axis=0), np.arange(FUTURES)
        gains = [worth.max(axis=0) - worth[present, :, futures].T for worth in self._outcomes(effects)]
        beyond = (self._own_worth(effects, self._nodes) - self._best_run[:, None]).clip(0)
        beyond[(points[defined, None] == self._tried).all(axis=2).any(axis=1)] = 0  # a repeat shows nothing new
        values = np.full(len(points), -np.inf)
        values[defined] = np.mean(gains, axis=(0, 2)) + self._showing * beyond.mean(axis=1) @ self._node_weights
        # Where no run is expected to change anything, the least known go first.
        values[defined] += CURIOSITY * sum(np.square(own.own_move / own.sd) for own in effects)
        return values

    def plan(self, point: Array, groups: Groups) -> Merit:
        if not self._is_defined(point[None])[0]:
            return Merit(chance_better=0.0, settles=())
        effects = [futures.effect(point[None], groups) for futures in self._futures]
        merit = Merit(chance_better=self._chance_better(point), settles=self._settled_by(effects))
        results = [self.rng.permutation(STRATA) for _ in effects]
        seen = self._own_worth(effects, [own[:, None] for own in results])[0, :, 0]
        self._best_run, self._tried = np.maximum(self._best_run, seen), np.vstack([self._tried, point])
        for futures, effect, own in zip(self._futures, effects, results, strict=True):
            futures.plan(effect, groups, own)
        self._draw()
        return merit

    def prospect(self) -> Prospect:
        worth, (name, wanted) = self._worth(), next(iter(self.wanted.items()))
        has_goal, alone = any(own.goal for own in self.wanted.values()), len(self.wanted) == 1
        unit = self.utilities[name].unit if alone else 1.0
        gained = max(float(self._expected(self.choices[:1])[0]) - self._average, 0.0)
        planned = float((worth.max(axis=0) - worth[0]).mean())
        remaining, scale = max(float(self._regrets.mean()), planned), gained if has_goal else 1.0
        most = max(float(np.quantile(self._regrets, SURE)), remaining)
        little = most * unit < wanted.effect if alone and has_goal and wanted.effect else False
        return Prospect(
            response=name if alone and has_goal else None,
            has_goal=has_goal,
            gained=gained * unit,
            remaining=remaining * unit,
            planned=planned * unit,
            stop=little or remaining < LITTLE_LEFT * scale,
        )

    def _draw(self) -> None:
        """The next run's results, for each response: one for each future, and a finer set for the run's own worth."""
        self._results = [self.rng.permutation(STRATA) for _ in self._futures]
        if len(self._futures) == 1:
            self._nodes, self._node_weights = [HERMITE], HERMITE_WEIGHTS / HERMITE_WEIGHTS.sum()
        else:
            self._nodes, self._node_weights = self._results, np.full(FUTURES, 1 / FUTURES)

    def _outcomes(self, effects: Sequence[_Effect]) -> list[Array]:
        """The worth of each choice after each run in each future: at its result, and at the mirror image of that."""
        parts = list(zip(self._futures, effects, self._results, strict=True))
        return [
            self._over_noise(_product([futures.worth_after(effect, sign * own) for futures, effect, own in parts]))
            for sign in (1, -1)
        ]

    def _own_worth(self, effects: Sequence[_Effect], results: Sequence[Array]) -> Array:
        """Sites by futures by results."""
        return _product(
            [
                table.at(own.mean[:, :, None] + own.own_move[:, None, None] * seen, own.own_sd[:, None, None])
                for table, own, seen in zip(self._overall.values(), effects, results, strict=True)
            ]
        )

    def _worth(self) -> Array:
        return self._over_noise(_product([futures.worth() for futures in self._futures]))

    def _expected(self, points: Array, averaged: bool = True) -> Array:
        sites = [belief.at(self._varied(points) if averaged else points) for belief in self.beliefs.values()]
        tables = self._overall.values()
        worth = _product([table.at(own.mean, np.sqrt(own.variance)) for table, own in zip(tables, sites, strict=True)])
        return self._over_noise(worth) if averaged else worth

    def _chance_better(self, point: Array) -> float:
        own, best = self.scenarios(np.array([point, self.choices[0]]), 400)[:, 1:]
        return float((own > best).mean())

    def _settled_by(self, effects: Sequence[_Effect]) -> tuple[str, ...]:
        """The one or two factors in which the choices differ that a high and a low result would lead to."""
        high, low = (self.choices[worth[:, 0].argmax(axis=0)] for worth in self._outcomes(effects))
        spans = [0.5 if own.categorical else np.ptp(own.bounds) for own in self.factors.values()]
        changes = np.minimum(np.abs(high - low) / spans, 1).mean(axis=0) * np.isnan(self._conditions[0])
        names = list(self.factors)
        return tuple(names[at] for at in np.argsort(-changes)[:2] if changes[at] > changes.max() / 2)

    def _noise_conditions(self) -> Array:
        """A few rows of the noise factors' settings, with NaN for the others."""
        noisy = {at: own for at, own in enumerate(self.factors.values()) if own.noise and not own.mixture}
        conditions = np.full((MOST_CONDITIONS if noisy else 1, len(self.factors)), np.nan)
        for at, factor in noisy.items():
            conditions[:, at] = uniform_settings(
                factor, (self.rng.permutation(len(conditions)) + 0.5) / len(conditions)
            )
        return conditions

    def _varied(self, points: Array) -> Array:
        """Each point under each condition of the noise factors."""
        return np.where(np.isnan(self._conditions), points[:, None], self._conditions).reshape(-1, points.shape[1])

    def _over_noise(self, worth: Array) -> Array:
        count = len(self._conditions)
        return worth if count == 1 else np.asarray(worth.reshape(-1, count, *worth.shape[1:]).mean(axis=1))

    def _is_defined(self, points: Array) -> BoolArray:
        """A formula may have no value at some settings."""
        exact = [belief.at(points).mean for belief in self.beliefs.values() if isinstance(belief, Exact)]
        return np.asarray(np.isfinite(sum(exact, np.zeros(len(points)))))

    def _defined(self, points: Array) -> Array:
        return np.asarray(points[self._is_defined(points)])


def _product(parts: Sequence[Array]) -> Array:
    return reduce(np.multiply, parts)


def _first(ranked: Sequence[np.integer], count: int) -> IntArray:
    return np.array(list(dict.fromkeys(map(int, ranked)))[:count], dtype=np.int64)
