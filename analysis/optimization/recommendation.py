"""The best settings of an analysis, and all that may be claimed about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from analysis.candidates import unvaried
from analysis.optimization.desirability import ASSURANCE
from analysis.optimization.edges import Edges
from analysis.optimization.optimum import BestSettings, best_settings
from analysis.prediction.forecast import Forecast, limits_in
from analysis.prediction.influence import Influence, influences
from analysis.prediction.profile import Profile, Shown
from analysis.prediction.scatter import Scatter
from studyspec.arrays import Array
from studyspec.responses import Response

# Why a factor stands where it does. A guess has no clear effect, and is not known to be negligible either.
Role = Literal["decided", "guess", "free", "fixed", "noise", "unvaried", "unmodelled"]
CHANCE_LOST = 0.05  # a factor is not free if some setting of it costs more than this of the chance of meeting limits


@dataclass(frozen=True, kw_only=True, eq=False)
class Tradeoff:
    """One point of the Pareto front."""

    point: Array
    settings: Shown
    means: dict[str, float]
    spreads: dict[str, float]  # the SD that the noise factors cause, where the controls can change it
    desirability: float
    recommended: bool
    misses_limit: bool


@dataclass(frozen=True, kw_only=True)
class Steadiest:
    """Where the noise factors move a response least."""

    settings: Shown
    spread: float
    mean: float


@dataclass(frozen=True, kw_only=True, eq=False)
class Recommendation:
    profile: Profile
    wanted: Mapping[str, Response]  # with limits and targets on the scale of the predictions
    fixed: Mapping[str, float]
    noise: tuple[str, ...]  # the noise factors that vary: all that are not fixed
    best: BestSettings

    @cached_property
    def settings(self) -> Shown:
        return self.profile.shown(self.best.point, self.noise)

    @cached_property
    def forecast(self) -> Forecast:
        return self._forecast(self.best.point[None])

    @property
    def steered(self) -> list[str]:
        """The responses with a goal or a limit."""
        return list(self.best.reach)

    @property
    def desirability(self) -> float:
        return float(self.best.desirability(self.best.point[None])[0])

    @property
    def missed(self) -> list[str]:
        """The responses whose prediction is outside their limits."""
        return [name for name, missed in self.forecast.missed.items() if missed[0]]

    @property
    def unassured(self) -> list[str]:
        """Those with limits and no goal whose prediction is inside them, but with less than the margin sought."""
        chances = {name: own[0] for name, own in self.forecast.chances.items() if name not in self.best.goals}
        return [name for name, chance in chances.items() if chance < ASSURANCE - 0.005 and name not in self.missed]

    @cached_property
    def clear_factors(self) -> set[str]:
        """Those with a clear effect on a response that is steered."""
        return _factors_in(self.profile, self.steered)

    @property
    def fitted(self) -> list[str]:
        """The steered responses that are not exact."""
        return [name for name in self.steered if name in self.profile.responses]

    @property
    def trusted(self) -> bool:
        """Whether the settings rest on a clear effect, of a factor that is set or held.

        A formula's effects are all clear, but one that is only a limit gives no reason to choose among settings.
        """
        clear = _factors_in(self.profile, [*self.fitted, *self.best.goals] if self.fitted else self.steered)
        return bool(clear & self.settings.keys())

    @cached_property
    def curving(self) -> list[str]:
        """The factors that may be behind a clear curvature, which the runs cannot pin on one."""
        curved = [self.profile.responses[name].checks.curved for name in self.fitted]
        return [name for name in self.settings if any(found and name in found.factors for found in curved)]

    @cached_property
    def influences(self) -> dict[str, dict[str, Influence]]:
        """For each settable factor without a clear effect, how far it could move each steered response from here."""
        settled = {*self.clear_factors, *self.fixed, *unvaried(self.profile.runs), *self._components}
        names, point = [name for name in self.settings if name not in settled], self.forecast.points[0]
        found = {response: influences(self.profile, response, names, point) for response in self.fitted}
        return {name: {response: own[name] for response, own in found.items() if name in own} for name in names}

    @cached_property
    def roles(self) -> dict[str, Role]:
        suspects = set(self.curving)
        for response in map(self.profile.responses.__getitem__, self.fitted):
            tested = {*response.verdict.idle, *(name for term in response.verdict.possible for name in term)}
            suspects |= {name for name, own in self.influences.items() if response.name in own} - tested
            chains = [chain for chain in response.aliasing.chains if set(chain) & set(response.verdict.ambiguous)]
            chains += [(term, *rivals) for term, rivals in response.verdict.contested.items()]
            suspects.update(name for chain in chains for term in chain for name in term)
        roles: dict[str, Role] = dict.fromkeys(self.profile.factors, "decided")
        for name, own in self.influences.items():
            little = name not in suspects and all(found.negligible for found in own.values())
            known: Role = "free" if little and self._keeps_chance(name) else "guess"
            roles[name] = "unmodelled" if self.fitted and not own else known
        roles.update(dict.fromkeys(unvaried(self.profile.runs), "unvaried"))
        roles.update(dict.fromkeys(self.fixed, "fixed"))
        roles.update(dict.fromkeys(self.noise, "noise"))
        return roles

    def having(self, *roles: Role) -> list[str]:
        return [name for name, role in self.roles.items() if role in roles]

    @cached_property
    def edges(self) -> Edges:
        return self.best.edges(self.clear_factors)

    @cached_property
    def ends(self) -> dict[str, Literal["low", "high"]]:
        """The factors that matter and stand at an end of their range."""
        names, free = list(self.profile.factors), self.having("free")
        return {names[at]: "high" if end > 0 else "low" for at, end in self.edges.ends.items() if names[at] not in free}

    @cached_property
    def outward(self) -> dict[str, Literal["lower", "higher"]]:
        """The factors that `edges.beyond` takes out of the studied region, and which way."""
        if (beyond := self.edges.beyond) is None:
            return {}
        space, point, names = self.best.search.space, self.best.point, list(self.profile.factors)
        out = (beyond < space.low) | (beyond > space.high) | np.isin(np.arange(len(names)), self.edges.unstudied)
        return {
            names[at]: "higher" if beyond[at] > point[at] else "lower" for at in np.flatnonzero(out & (beyond != point))
        }

    @cached_property
    def pareto(self) -> list[Tradeoff]:
        if not len(points := self.best.front):
            return []
        found, spreads = self._forecast(points), self.best.spreads(points)
        return [
            Tradeoff(
                point=point,
                settings=self.profile.shown(point, self.noise),
                means={name: float(own.mean[row]) for name, own in found.responses.items()},
                spreads={name: float(own[row]) for name, own in spreads.items()},
                desirability=float(desirability),
                recommended=np.array_equal(point, self.best.point),
                misses_limit=any(missed[row] for missed in found.missed.values()),
            )
            for row, (point, desirability) in enumerate(zip(points, self.best.desirability(points), strict=True))
        ]

    @cached_property
    def steadier(self) -> dict[str, Steadiest | None]:
        """For each response whose spread the controls can change: the steadiest settings, unless these are."""
        found: dict[str, Steadiest | None] = {}
        for name, goal in self.best.steadiness.items():
            point = self.best.steadiest(name)
            there, acting = self._forecast(point[None]).responses[name], self.profile.acting_on(name)
            settings = {key: value for key, value in self.profile.shown(point, self.noise).items() if key in acting}
            here, least = self.best.spreads(np.array([self.best.point, point]))[name].tolist()
            steadiest = Steadiest(settings=settings, spread=least, mean=float(there.mean[0]))
            found[name] = steadiest if here - least > 0.01 * (goal.high - goal.low) else None
        return found

    @property
    def _components(self) -> list[str]:
        """The factors in a sum or an equation, which have no effect by themselves."""
        return [name for name, own in zip(self.profile.factors, self.best.search.space.balanced, strict=True) if own]

    def _forecast(self, points: Array) -> Forecast:
        varying = [name in self.noise for name in self.profile.factors]
        return Forecast(profile=self.profile, points=np.where(varying, np.nan, points), wanted=self.wanted)

    def _keeps_chance(self, name: str) -> bool:
        if not self.forecast.limits:
            return True
        column, factor = list(self.profile.factors).index(name), self.profile.factors[name]
        settings = self.profile.studied.levels.get(column, factor.grid(5))
        points = np.tile(self.best.point, (len(settings), 1))
        points[:, column] = settings
        there = self._forecast(points).chances
        return not any(there[key].min() < here[0] - CHANCE_LOST for key, here in self.forecast.chances.items())


def steered_by(wanted: Mapping[str, Response]) -> list[str]:
    """The responses with a goal or a limit."""
    limited = limits_in(wanted)
    return [name for name, spec in wanted.items() if spec.goal or name in limited]


def recommend(
    profile: Profile, wanted: Mapping[str, Response], fixed: Mapping[str, float], noise: Sequence[str] = ()
) -> Recommendation:
    """The most desirable settings that keep the limits. `wanted` must give some response a goal or a limit."""
    wanted = {name: profile.on_predicted_scale(name, spec) for name, spec in wanted.items()}
    steered, varying = steered_by(wanted), tuple(name for name in noise if name not in fixed)
    aimed = [name for name in steered if wanted[name].goal]
    decided = _factors_in(profile, aimed, possible=True)
    if decided.intersection(components := profile.runs.study.components):
        decided.update(components)
    scatter = Scatter(profile.factors)
    predictors = {
        name: (profile.all_predictors if name in aimed and not scatter else profile.all_for_new_runs)[name]
        for name in steered
    }
    unsteady = {*varying, *scatter.names}
    steadying = [name for name in aimed if name in profile.responses and unsteady.intersection(profile.acting_on(name))]
    undecided = profile.factors.keys() - decided
    best = best_settings(predictors, wanted, profile.runs, profile.studied, fixed, varying, undecided, steadying)
    return Recommendation(profile=profile, wanted=wanted, fixed=fixed, noise=varying, best=best)


def _factors_in(profile: Profile, responses: Sequence[str], possible: bool = False) -> set[str]:
    """Those in a clear effect on any of these responses, or with `possible`, in such an effect too."""
    verdicts = [profile.responses[name].verdict for name in responses if name in profile.responses]
    terms = [term for own in verdicts for term in (*own.clear, *(own.possible if possible else ()))]
    exact = [profile.exact[name].depends_on for name in responses if name in profile.exact]
    return {name for names in (*terms, *exact) for name in names}
