"""Cross-validation. The search is run again in each fold, so that held-out rows never help to choose the terms."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from analysis.dataset import Dataset
from analysis.fit import Fit, Fitter
from analysis.searches.path import Step
from studyspec.arrays import Array, IntArray
from studyspec.errors import DoeplanError
from studyspec.progress import Progress

FOLDS = 10
FEWEST_RUNS = 6

Searcher = Callable[[Dataset], tuple[Fitter, list[Step]]]


def held_out_deviance(data: Dataset, path: Sequence[Step], search: Searcher, progress: Progress) -> Array:
    """−2 × the log-likelihood of the held-out rows, for each step. Normal folds share one variance."""
    folds = _folds(data)
    if len(data) < FEWEST_RUNS or folds.max() < 2:
        raise DoeplanError(f"{data.response} has too few runs or whole plots for --criterion cv. Use --criterion aicc.")
    squares, deviance, normal = np.zeros(len(path)), np.zeros(len(path)), False
    for fold in range(folds.max() + 1):
        progress("Cross-validating", fold / (folds.max() + 1))
        kept, held = np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)
        fitter, own = search(data.take(kept))
        results, matches = data.results.take(held), _matches(path, own)
        for index in set(matches.tolist()):
            fit = own[index].fitted_by(fitter)
            eta = _predict(data, fit, kept, held)
            if normal := fit.distribution.name == "normal" and not data.results.censored.any():
                squares[matches == index] += np.sum((results.low - eta) ** 2)
            else:
                deviance[matches == index] -= 2 * fit.distribution.log_likelihood(results, eta)
    if not normal:
        return deviance
    floor = max(1e-20 * squares.max(), 1e-200)  # perfect fits tie
    return np.asarray(len(data) * (np.log(2 * math.pi * np.maximum(squares, floor) / len(data)) + 1))


def _folds(data: Dataset) -> IntArray:
    """Seeded, and the same in any order of rows. Whole plots stay together, and each block is spread over the folds."""
    blocks = data.runs.nuisance_matrix()
    order = np.lexsort([*blocks.T, data.results.high, data.results.low, *data.runs.points.T])
    order = order[np.random.default_rng(0).permutation(len(order))]
    if data.runs.whole_plot is not None:
        plots = data.runs.whole_plot.index
        first_seen = np.unique(plots[order], return_index=True)[1]
        return np.asarray(first_seen.argsort().argsort()[plots] % FOLDS)
    if blocks.size:
        order = order[np.lexsort(blocks[order].T)]
    return order.argsort() % FOLDS


def _matches(path: Sequence[Step], own: Sequence[Step]) -> IntArray:
    """For each step, the fold's last step at the nearest penalty, or else of the nearest size."""

    def places(steps: Sequence[Step]) -> Array:
        return np.array([len(s.terms) if s.penalty is None else math.log(max(s.penalty, 1e-300)) for s in steps])

    return np.asarray(len(own) - 1 - np.abs(places(path)[:, None] - places(own)[::-1]).argmin(axis=1))


def _predict(data: Dataset, fit: Fit, kept: IntArray, held: IntArray) -> Array:
    """A fold may lack a block and code the rest anew, so its block effects are read from its fitted values."""
    eta = data.design(fit.model.terms)[:, : fit.model.width] @ fit.coefficients[: fit.model.width]
    if not data.nuisance:
        return np.asarray(eta[held])
    blocks = np.hstack([np.ones((len(data), 1)), *data.nuisance.values()])
    return np.asarray(eta[held] + blocks[held] @ np.linalg.lstsq(blocks[kept], fit.eta - eta[kept])[0])
