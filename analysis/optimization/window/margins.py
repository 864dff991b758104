"""By how much settings clear the chance that is asked for and every rule, and where in a box they clear them least."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri, stdtrit

from analysis.optimization.window.frame import Box, Frame
from analysis.prediction.conformance import Conformance, Odds
from studyspec.arrays import Array, IntArray

FAR = 5.5  # past this probit a chance is too near to 0 or 1 to give a slope
LOST = -2.5  # below this margin the chance of meeting all limits gives no slope, and each limit's own leads
SHARP = 1e-3  # a response whose SD is under this share of its range meets a limit as a cliff
MOST_CORNERS, INNER_PLACES, STARTS, WORST_KEPT = 1024, 48, 8, 3
MOST_SWEEPS, MOST_LEVELS_TRIED = 8, 50


@dataclass(frozen=True, eq=False)
class Probe:
    """The places of a box that come closest to breaking something, with their settings and margins."""

    places: Array
    points: Array
    margins: Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Margins:
    """A margin is below 0 where something is broken.

    The first is that of the chance, as a probit. Each limit has its own, which adds nothing to that but keeps a slope
    where the chance is all or nothing. Those of the frame's rules come last.
    """

    frame: Frame
    conformance: Conformance
    assurance: float
    only_within: Box | None = None  # points at which a follower leaves this are no part of the window

    @cached_property
    def first_rule(self) -> int:
        return 1 + int(np.isfinite(list(self.conformance.limits.values())).sum())

    def __call__(self, points: Array) -> Array:
        """For completed points."""
        with np.errstate(all="ignore"):
            odds = self.conformance.at(points, quick=True)
            own, sharp = self._own(odds)
            smooth = replace(odds, tails=np.where(sharp[:, None], 0, odds.tails))
            joint = -ndtri(smooth.missed.clip(1e-15, 1 - 1e-15)) - ndtri(self.assurance)
        joint = np.maximum(joint, np.minimum(own.min(axis=1), LOST)).clip(max=3)
        margins = np.nan_to_num(np.column_stack([joint, own, self.frame.room(points)]), nan=-99).clip(-1e6, 1e6)
        if (box := self.only_within) is not None:
            grace = 1e-9 * (self.frame.region.high - self.frame.region.low)
            outside = ((points < box.low - grace) | (points > box.high + grace)) & ~self.frame.labelled
            margins[outside.any(axis=1)] = 1e6
        return margins

    def probe(self, box: Box, known: Array | None = None, thorough: bool = False) -> Probe:
        """From corners, inner points and the `known` places, each of the worst goes downhill one factor at a time."""
        places = np.vstack([self._spread(box, thorough), self.frame.nearest_excluded(box), *_inside(box, known)])
        found = self._kept(self._at(box, places, thorough))
        for _ in range(MOST_SWEEPS if thorough else 1):
            before = found.margins.min(axis=0)
            found = self._kept(self._swept(box, found, thorough))
            if (found.margins.min(axis=0) > before - 1e-4)[before < 2].all():
                break
        return found

    def _at(self, box: Box, places: Array, dialled: bool) -> Probe:
        points = self.frame.points(box, places)
        for column, factor in enumerate(self.frame.factors) if dialled else ():
            if factor.levels and not factor.categorical and box.low[column] < box.high[column]:
                points[:, column] = factor.round(points[:, column]).clip(box.low[column], box.high[column])
        points = self.frame.completed(points)
        return Probe(places, points, self(points))

    def _spread(self, box: Box, thorough: bool) -> Array:
        wide, rng = np.flatnonzero(box.low < box.high), np.random.default_rng(0)
        combinations = int(np.prod([len(levels) for levels in box.levels.values()], dtype=float).clip(max=1e6))
        count = min(2 ** len(wide) * combinations, MOST_CORNERS if thorough else MOST_CORNERS // 16)
        places = np.zeros((count + INNER_PLACES * (4 if thorough else 1), len(box.low)))
        places[:, wide] = rng.random((len(places), len(wide)))
        places[:count, wide] = places[:count, wide].round()
        for column, levels in box.levels.items():
            places[:, column] = rng.choice(levels, len(places))
        if count == 2 ** len(wide) * combinations and count > 1:
            choices = {**dict.fromkeys(wide.tolist(), (0.0, 1.0)), **box.levels}
            for column, values in zip(choices, np.meshgrid(*choices.values()), strict=True):
                places[:count, column] = values.ravel()
        return places

    def _swept(self, box: Box, found: Probe, thorough: bool) -> Probe:
        """Each start is tried along every factor, and then with all its best moves made at once."""
        shares = np.linspace(0, 1, 9 if thorough else 5)
        choices = {column: np.array(own[:MOST_LEVELS_TRIED]) for column, own in box.levels.items() if len(own) > 1}
        choices |= dict.fromkeys(np.flatnonzero(box.low < box.high).tolist(), shares)
        if not choices:
            return found
        lowest = np.argsort(found.margins.min(axis=0))[:STARTS]
        rows = np.append(found.margins[:, lowest].argmin(axis=0), np.argsort(found.margins[:, 0])[:WORST_KEPT])
        aims = np.append(lowest, np.zeros(len(rows) - len(lowest), dtype=np.int64))
        starts, which = np.unique(rows, return_inverse=True)
        columns = np.concatenate([np.full(len(values), column) for column, values in choices.items()])
        values = np.concatenate(list(choices.values()))
        trials = np.repeat(found.places[starts, None], len(values), axis=1)
        trials[:, np.arange(len(values)), columns] = values
        lines = self._at(box, trials.reshape(-1, len(box.low)), thorough)
        along, together = lines.margins.reshape(len(starts), len(values), -1)[which, :, aims], found.places[rows]
        for column, own in choices.items():
            part = along[:, columns == column]
            together[:, column] = _lowest(part, own) if own is shares else own[part.argmin(axis=1)]
        parts = found, lines, self._at(box, together, thorough)
        return Probe(*(np.vstack([getattr(part, key) for part in parts]) for key in ("places", "points", "margins")))

    def _kept(self, found: Probe) -> Probe:
        """The worst few for each margin, and more for the chance."""
        distinct: IntArray = np.unique(found.places, axis=0, return_index=True)[1]
        order = distinct[np.argsort(found.margins[distinct], axis=0, kind="stable")]
        nearest = np.argsort(found.margins.min(axis=0))[: self.first_rule + 3 * STARTS]
        rows = np.unique(np.concatenate([order[: 4 * WORST_KEPT, 0], order[:WORST_KEPT, nearest].ravel()]))
        return Probe(found.places[rows], found.points[rows], found.margins[rows])

    def _own(self, odds: Odds) -> tuple[Array, Array]:
        """A column for each limit; and for each response, the points at which it meets its limits as a cliff."""
        columns, sharp = [], []
        for (name, own), tails in zip(odds.spreads.items(), odds.tails, strict=True):
            limits, form, span = self.conformance.limits[name], own.family.interval, self._spans[name]
            sharp.append(own.sd < SHARP * span)
            if form.run_variance is None:
                scores = -ndtri(tails.clip(1e-15, 1 - 1e-15))
                beyond = np.nan_to_num(np.abs(own.distances(limits)) / own.sd, posinf=0).clip(FAR, 1e3)
                margins = np.where(np.abs(scores) < FAR, scores, np.sign(scores) * beyond) - ndtri(self.assurance)
            else:
                needed = stdtrit(form.df, np.where(sharp[-1], 1 - (1 - self.assurance) / 100, self.assurance))
                margins = (own.distances(limits) - needed * own.sd) / np.maximum(own.sd, span / 20) + 1e-9
            columns += list(margins[np.isfinite(limits)])
        return np.column_stack(columns), np.array(sharp)

    @cached_property
    def _spans(self) -> dict[str, float]:
        profile, varying = self.conformance.profile, self.conformance.varying
        etas = {
            name: profile.all_for_new_runs[name].eta_at(profile.runs.points[:400], varying) for name in profile.specs
        }
        return {name: float(np.ptp(np.nan_to_num(own, posinf=0, neginf=0))) or 1e-100 for name, own in etas.items()}


def _inside(box: Box, places: Array | None) -> list[Array]:
    """Those of the places that have the box's levels."""
    if places is None:
        return []
    for column, levels in box.levels.items():
        places = places[np.isin(places[:, column], levels)]
    return [places]


def _lowest(values: Array, shares: Array) -> Array:
    """Where each row is least: at an end, or at the foot of the parabola through its three lowest neighbours."""
    at, rows = values.argmin(axis=1), np.arange(len(values))
    left, middle, right = (values[rows, at.clip(1, len(shares) - 2) + side] for side in (-1, 0, 1))
    shift = ((left - right) / np.maximum(2 * (left + right - 2 * middle), 1e-200)).clip(-0.5, 0.5)  # flat by rounding
    return np.asarray(shares[at] + np.where((at > 0) & (at < len(shares) - 1), shift, 0) * shares[1])
