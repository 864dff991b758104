"""Lasso, elastic net and ridge along a path of penalties λ.

Each minimizes −loglik/n + λ·(r·‖β‖₁ + (1 − r)/2·‖β‖²) over standardized columns, where −loglik is RSS/2 for least
squares. The intercept, blocks and forced terms are not penalized.
"""

import math
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
from scipy.linalg import lapack

from analysis.fit import Fit, Fitter, Score
from analysis.likelihood.fitter import Penalizable
from analysis.linear.least_squares import LeastSquares
from analysis.normal import Normal
from analysis.searches.heredity import Membership
from analysis.searches.path import Rules, Step
from analysis.searches.penalized_kernel import descend
from analysis.searches.quadratic import Columns, Quadratic, around
from studyspec.arrays import Array, BoolArray
from studyspec.compiling import announced
from studyspec.errors import DoeplanError
from studyspec.terms import Term

N_PENALTIES = 80
DEFAULT_L1_RATIO = 0.5
MOST_NEWTON_STEPS = 60


def lasso(fitter: Fitter, rules: Rules) -> list[Step]:
    return _Path(fitter, rules, 1.0).steps()


def elastic_net(fitter: Fitter, rules: Rules) -> list[Step]:
    return _Path(fitter, rules, DEFAULT_L1_RATIO if rules.l1_ratio is None else rules.l1_ratio).steps()


def ridge(fitter: Fitter, rules: Rules) -> list[Step]:
    return _Path(fitter, rules, 0.0).steps()


class _Path:
    """Holds the solution at the last penalty, which is the start for the next."""

    def __init__(self, fitter: Fitter, rules: Rules, l1_ratio: float) -> None:
        data = fitter.data
        if data.runs.whole_plot is not None or not isinstance(fitter, LeastSquares | Penalizable):
            cause = (
                "are in whole plots" if data.runs.whole_plot is not None else "are fitted without a smooth likelihood"
            )
            raise DoeplanError(
                f"The results of {data.response} {cause}, which lasso, elastic net and ridge cannot allow for. "
                "Use --select forward."
            )
        self.fitter: LeastSquares | Penalizable = fitter
        self.data, self.rules, self.l1_ratio, self.n = data, rules, l1_ratio, len(data)
        self.terms = [term for term in data.candidates.terms if term not in rules.forced]
        self.columns = columns = Columns.of(data, rules.forced, self.terms)
        self.heredity = Membership(data.candidates.terms, rules, ())
        self.nested = rules.heredity != "none" and any(len(term) > 1 for term in self.terms)
        self.places = np.flatnonzero([term not in rules.forced for term in data.candidates.terms])[columns.owner]
        squares = np.einsum("ij,ij->j", columns.free, columns.free) / self.n
        self.sd = np.sqrt(np.maximum(squares - columns.free.mean(axis=0) ** 2, 1e-24))
        self.start = fitter.score(rules.forced)
        self.rss = self.start.rss
        self.beta = np.zeros(len(columns.owner))  # standardized
        if isinstance(fitter, LeastSquares):
            self._adopt(Quadratic.of(*fitter.compressed(rules.forced, self.terms)))
        else:
            self.eta: Array = fitter.fit(rules.forced).eta
            self._adopt(around(fitter, columns, self.eta))

    def steps(self) -> list[Step]:
        largest = float(np.abs(self.crosses).max(initial=0)) / max(self.l1_ratio, 1e-3)
        if not largest > 0 or self.start.rss == 0:
            return [Step(action="start", term=None, terms=self.rules.forced, score=self.start)]
        depth = 1e-4 if self.n > len(self.beta) else 1e-3
        if self.l1_ratio < 1e-3:  # a ridge penalty acts against the curvature, whatever the size of the response
            largest, depth = 1e3 * float(self.gram.diagonal().mean()), 1e-7
        elif self.l1_ratio < 1:  # go on until the ridge part is slight too
            depth = min(depth, 1e-3 * float(self.gram.diagonal().mean()) / largest)
        penalties, wanted = np.geomspace(largest, largest * depth, N_PENALTIES).tolist(), self.rules.penalty
        if wanted is not None:
            penalties = [*(penalty for penalty in penalties[::4] if penalty > wanted), wanted]
        path: list[Step] = []
        with announced(descend, "the penalized search", self.rules.progress):
            for done, penalty in enumerate(penalties):
                self.rules.progress("Relaxing the penalty", done / len(penalties))
                if (step := self._step(penalty)) is None:
                    break
                path.append(step)
                if wanted is None and done and step.score.n_parameters >= self.n - 1:
                    break
        if not path or (wanted is not None and path[-1].penalty != wanted):
            raise DoeplanError(
                f"The penalized fit of {self.data.response} does not converge. Use a larger --penalty, or "
                "--select forward."
            )
        return path if wanted is None else path[-1:]

    def _adopt(self, problem: Quadratic) -> None:
        self.problem = problem
        self.gram = problem.products[:-1, :-1] / np.outer(self.sd, self.sd * self.n)
        self.crosses = problem.products[:-1, -1] / self.sd / self.n
        self.total = float(problem.products[-1, -1]) / self.n

    def _step(self, penalty: float) -> Step | None:
        """None where the fit does not converge. A term whose parents are out is barred, and the rest fitted again."""
        allowed = np.ones(len(self.beta), dtype=bool)
        while (log_likelihood := self._fit(penalty, allowed)) is not None:
            if not self.nested:
                return self._record(penalty, log_likelihood)
            inside = np.ones(len(self.data.candidates.terms), dtype=bool)
            inside[self.places] = False
            inside[self.places[self.beta != 0]] = True
            orphans = self.heredity.orphans(inside)[self.places]
            if not orphans.any():
                return self._record(penalty, log_likelihood)
            allowed &= ~orphans
        return None

    def _fit(self, penalty: float, allowed: BoolArray) -> float | None:
        """The log-likelihood at the solution, by proximal Newton steps, of which least squares needs one."""
        last = math.inf
        for _ in range(MOST_NEWTON_STEPS):
            if (beta := self._descend(penalty, allowed)) is None:
                return None
            if isinstance(self.fitter, LeastSquares):
                self.beta = beta
                self.rss = max(self.n * float(self.total - beta @ (2 * self.crosses - self.gram @ beta)), 0.0)
                return self.fitter.score_of(self.rss, 0).log_likelihood
            coded = beta / self.sd
            eta = self.columns.fixed @ self.problem.fixed_coefficients(coded) + self.columns.free @ coded
            for _ in range(20):
                log_likelihood = self.fitter.working(eta)[0]
                size = self.l1_ratio * np.abs(beta).sum() + (1 - self.l1_ratio) / 2 * beta @ beta
                objective = float(penalty * size - log_likelihood / self.n)
                if math.isfinite(objective) and objective <= last + 1e-12:
                    break
                beta, eta = (beta + self.beta) / 2, (eta + self.eta) / 2
            else:
                return None
            self.beta, self.eta = beta, eta
            self._adopt(around(self.fitter, self.columns, eta))
            if last - objective < (1e-6 if self.rules.penalty is None else 1e-12):
                return log_likelihood
            last = objective
        return None

    def _descend(self, penalty: float, allowed: BoolArray) -> Array | None:
        """The minimum of the penalized quadratic, with the barred columns at 0."""
        l1, beta = penalty * self.l1_ratio, self.beta.copy()
        if l1 == 0:
            inverse = self._damped_inverse(self.gram * np.outer(allowed, allowed), penalty)
            return np.asarray(inverse @ (self.crosses * allowed))
        enough = self.total * (1e-11 if self.rules.penalty is None else 1e-17)
        return (
            beta
            if descend(self.gram, self.crosses - self.gram @ beta, beta, allowed, l1, penalty - l1, enough)
            else None
        )

    def _damped_inverse(self, gram: Array, penalty: float) -> Array:
        damping = max(penalty * (1 - self.l1_ratio), 1e-10 * float(gram.diagonal().max(initial=0)))
        if not gram.size:
            return gram
        root = lapack.dtrtri(lapack.dpotrf(gram + damping * np.eye(len(gram)))[0])[0]
        return np.asarray(root @ root.T)

    def _record(self, penalty: float, log_likelihood: float) -> Step:
        active = self.beta != 0
        used = np.bincount(self.columns.owner[active], minlength=len(self.terms)) > 0
        terms = (*self.rules.forced, *compress(self.terms, used.tolist()))
        df = float(active.sum())  # Zou, Hastie and Tibshirani (2007); with a ridge part, the trace of the hat matrix
        if self.l1_ratio < 1:
            gram = self.gram[np.ix_(active, active)]
            df = float((gram * self._damped_inverse(gram, penalty)).sum())
        score = Score(
            log_likelihood=log_likelihood,
            n_runs=self.n,
            n_parameters=self.start.n_parameters + df,
            rss=self.rss,
        )
        shrunk = partial(self._shrunk, terms, used, self.beta, self.problem, penalty, score)
        return Step(action="shrink", term=None, terms=terms, score=score, penalty=penalty, shrunk=shrunk)

    def _shrunk(
        self, terms: tuple[Term, ...], used: BoolArray, beta: Array, problem: Quadratic, penalty: float, score: Score
    ) -> Fit:
        """The fit, with the sandwich covariance of Fan and Li (2001) over the columns that are not 0."""
        coded, active, kept = beta / self.sd, beta != 0, used[self.columns.owner]
        n_fixed, n_forced = self.columns.fixed.shape[1], self.data.candidates.with_terms(self.rules.forced).width
        order = np.r_[:n_forced, n_fixed : n_fixed + kept.sum(), n_forced:n_fixed]  # blocks stand last
        fit = self.fitter.fit_at(terms, np.concatenate([problem.fixed_coefficients(coded), coded[kept]])[order])

        sd = self.sd[active]
        gram = problem.products[:-1, :-1][np.ix_(active, active)] / np.outer(sd, sd * self.n)
        inverse = self._damped_inverse(gram, penalty)
        effect = np.vstack([-problem.regressions[:, :-1], np.eye(len(beta))[kept]])[:, active] / sd
        covariance = effect @ (inverse @ gram @ inverse / self.n) @ effect.T
        covariance[:n_fixed, :n_fixed] += problem.fixed_covariance
        covariance = covariance[np.ix_(order, order)]
        if score.rss is None:
            return replace(fit, score=score, covariance=covariance)
        df = self.n - score.n_parameters + 1
        sigma = math.sqrt(score.rss / df) if df > 0 else math.nan
        residuals = (self.data.results.low - fit.eta) / (sigma or math.nan)
        design = self.data.design(terms)
        hat = effect @ (inverse / self.n) @ effect.T
        hat[:n_fixed, :n_fixed] += problem.fixed_covariance
        leverage = np.minimum(np.einsum("ij,ij->i", design @ hat[np.ix_(order, order)], design), 1)
        return replace(
            fit,
            score=score,
            covariance=sigma**2 * covariance,
            df=df,
            distribution=Normal(sigma, df),
            leverage=leverage,
            residuals=residuals / np.sqrt(np.where(leverage < 1 - 1e-9, 1 - leverage, np.nan)),
        )
