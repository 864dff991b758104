"""Best subsets: the best few models of each size, by branch and bound."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from analysis.fitting.fit import Fitter, plain_fitter
from analysis.fitting.linear.least_squares import LeastSquares
from analysis.selection import subsets_kernel as kernel
from analysis.selection.criteria import least_aicc
from analysis.selection.path import Rules, Step
from analysis.selection.quadratic import Columns, Quadratic, as_least_squares
from analysis.selection.stepping import additions, forward
from studyspec.arrays import BoolArray, IntArray
from studyspec.compiling import announced
from studyspec.errors import DoeplanError
from studyspec.notices import Notice, Option, Remedy
from studyspec.terms import Term

KEPT = 3  # models of each size
SHORTLIST = 12  # of each size, where the ranking by least squares only approximates the family's own
MOST_COLUMNS = 400
ALL_SIZES_UP_TO = 56  # columns; beyond that, or with too few runs to bound the search, sizes are taken in turn
SLICE = 5e7  # operations between two reports of progress
BUDGET = 200  # slices for each attempt


def best_subsets(fitter: Fitter, rules: Rules) -> list[Step]:
    """A step for each number of coefficients. Least squares is exact; other fitters refit a shortlist."""
    data = fitter.data
    free = [term for term in data.candidates.terms if term not in rules.forced]
    start = Step(action="start", term=None, terms=rules.forced, score=fitter.score(rules.forced))
    if not free:
        return [start]
    ranking = plain_fitter(fitter)
    exact = isinstance(ranking, LeastSquares)
    stepped = [] if exact else forward(fitter, rules)
    near = least_aicc([start, *stepped]).terms
    columns = Columns.of(data, rules.forced, free)
    tree = _Tree(as_least_squares(ranking, columns, near), columns.owner, free, rules, KEPT if exact else SHORTLIST)
    most = min(tree.rank, int(len(data) - start.score.n_parameters - 2))
    with announced(kernel.explore, "the subset search", rules.progress):
        found, reached = tree.search(most)

    place = {term: at for at, term in enumerate(data.candidates.terms)}
    models = {tuple(sorted({*rules.forced, *terms}, key=place.__getitem__)) for terms in found}
    models |= {tuple(sorted(step.terms, key=place.__getitem__)) for step in stepped[1:]}
    steps = [Step(action="subset", term=None, terms=terms, score=fitter.score(terms)) for terms in models]
    steps.sort(key=lambda step: (round(-step.score.log_likelihood, 8), [place[term] for term in step.terms]))
    by_size: dict[int, list[Step]] = {}
    for step in steps:
        by_size.setdefault(data.candidates.with_terms(step.terms).width, []).append(step)
    path = [start, *(replace(best, rivals=tuple(rest[: KEPT - 1])) for _, (best, *rest) in sorted(by_size.items()))]
    if reached >= most:
        return path
    caution = (
        f"With {len(free)} candidate terms, all subsets were searched only up to {reached} coefficients. "
        "Larger models add one term at a time to the best of those."
    )
    onward = list(additions(fitter, rules, path[-1].terms))[1:]
    return [replace(step, caution=caution) for step in (*path, *onward)]


class _Tree:
    """Sets up the kernel's arrays and runs it."""

    def __init__(self, problem: Quadratic, owner: IntArray, terms: Sequence[Term], rules: Rules, keep: int) -> None:
        self.owners, self.rules, self.keep = [terms[at] for at in owner], rules, keep
        self.count = len(self.owners)
        if self.count > MOST_COLUMNS:
            raise DoeplanError(
                Notice(
                    "too-many-for-subsets",
                    "{search} takes up to {most} candidate coefficients, and this model has {count}. "
                    "Use {mend}, or a smaller {option.model}.",
                    search=Option("select", "best-subset"),
                    most=MOST_COLUMNS,
                    count=self.count,
                    mend=Remedy(select="forward"),
                )
            )
        self.products = problem.unit_products()
        self.rank = int((np.linalg.eigvalsh(self.products[:-1, :-1]) > kernel.DEPENDENT).sum())
        self.attainable = np.eye(1, self.count + 1, dtype=bool)[0]  # a term enters whole, so some sizes do not exist
        for width in np.bincount(owner):
            self.attainable[width:] |= self.attainable[:-width].copy()

        same = owner[:, None] == owner
        parents = np.array([[other in term.parents for other in terms] for term in terms])
        parents = parents[np.ix_(owner, owner)]
        needed = same | (parents & (rules.heredity == "strong"))
        while not np.array_equal(needed, closed := needed.astype(float) @ needed > 0):
            needed = closed
        waiting = np.array([not set(term.parents) & set(rules.forced) for term in self.owners])
        self.needs_all = _masks(needed)
        self.needs_any = _masks(parents & waiting[:, None] & (rules.heredity == "weak"))

    def search(self, most: int) -> tuple[list[list[Term]], int]:
        """The best subsets, and the size up to which they are proved best."""
        if most == self.count <= ALL_SIZES_UP_TO and (found := self._up_to(most)[0]) is not None:
            return found, most
        if self.count > ALL_SIZES_UP_TO:
            self.rules.progress(f"Searching subsets of {self.count} candidates can take some seconds.", None)
        found, before, last = list[list[Term]](), 1, 1
        for size in range(1, most + 1):
            hopeless = before > 1 and last * last / before > BUDGET  # the work grows by a steady factor
            larger, spent = (None, 0) if hopeless else self._up_to(size)
            if larger is None:
                return found, size - 1
            found, before, last = larger, last, spent
        return found, most

    def _up_to(self, size: int) -> tuple[list[list[Term]] | None, int]:
        """The best subsets of each size, or None when the budget runs out; and the slices spent."""
        shape, words = (size + 1, self.count + 1), self.needs_all.shape[1]
        products = np.empty((*shape, self.count + 1))
        products[0] = self.products
        columns = np.tile(np.arange(self.count + 1, dtype=np.int64), (size + 1, 1))
        nodes = np.tile(np.array([self.count, -1, size], dtype=np.int64), (size + 1, 1))
        inside, awaited = np.zeros((2, size + 1, words), dtype=np.uint64)
        best_rss = np.repeat(np.where(self.attainable[: size + 1, None], np.inf, -np.inf), self.keep, axis=1)
        best_sets = np.zeros((size + 1, self.keep, words), dtype=np.uint64)
        stack = (products, columns, columns.copy(), np.zeros(shape), nodes, inside, awaited)
        depth = 0
        for spent in range(BUDGET):
            depth = kernel.explore(depth, SLICE, *stack, self.needs_all, self.needs_any, best_rss, best_sets)
            if depth < 0:
                chosen = np.unpackbits(best_sets[np.isfinite(best_rss)].view(np.uint8), axis=1, bitorder="little")
                return [[self.owners[column] for column in np.flatnonzero(row)] for row in chosen], spent + 1
            self.rules.progress(f"Searching subsets of up to {size} coefficients", spent / BUDGET)
        return None, BUDGET


def _masks(rows: BoolArray) -> kernel.Masks:
    padded = np.pad(rows, ((0, 0), (0, -rows.shape[1] % 64)))
    return np.packbits(padded, axis=1, bitorder="little").view(np.uint64)
