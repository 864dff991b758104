"""The terms that are put before the verdict, how plausible each is, and which could stand in for another."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from itertools import combinations

import numpy as np

from analysis.aliasing import Aliasing, estimable_parts
from analysis.candidates import blending_terms, process_terms
from analysis.fitting.linear.factorization import compress, pseudo_inverse
from analysis.fitting.mixed.groups import random_terms
from studyspec.absorbing import Condensed
from studyspec.arrays import Array, IntArray
from studyspec.multiplicity import WEIGHTS, log_shares
from studyspec.span import Span, sound_root
from studyspec.terms import Term

LEAST_OVERLAP = 0.3  # a squared partial correlation; under this a rival can take little of a term's evidence
MOST_RIVALS = 3
MOST_PROJECTED = 24  # columns of main effects: 24 factors have 2,024 sets of three


class Hypotheses:
    """The candidates, and the effects that they cannot name, so that those are not taken for noise or for other terms:
    curvature in a two-level design, a process factor's plain effect on a mixture, and three-factor interactions.

    Attributes:
        data: With all of those as its candidates, each cut to its estimable part. They are sorted by name, so that
            the order of the table's columns breaks no tie.
        curvature: The square that stands for all those which the runs cannot tell apart, if there are such.
        fixed: A mixture's linear and process terms, which are in every model.
        terms: The others, with one for each alias chain, and without those that are lost to the blocks.
    """

    def __init__(self, aliasing: Aliasing, planned: Sequence[Term] = ()) -> None:
        data, self._aliasing, self._planned = aliasing.data, aliasing, planned
        self.curvature = sorted(aliasing.squares)[:1]
        given = [*data.candidates.terms, *self.curvature, *process_terms(data)]
        self._shown = list(dict.fromkeys([*given, *aliasing.triples]))
        self.data = estimable_parts(data.with_candidates(sorted(self._shown, key=_by_name)))
        blending = blending_terms(data.runs)
        self.fixed = data.estimable_of([*blending, *process_terms(data)]) if blending else ()
        self._chains = {term: chain for chain in aliasing.chains for term in chain}
        self._chains |= dict.fromkeys(aliasing.squares, aliasing.squares)
        members, passed = [], {*self.fixed, *aliasing.confounded}
        for term in self.data.candidates.terms:
            if term not in passed:
                own = [alias for alias in self.chain(term) if alias != term and alias in self.data.candidates.slices]
                members.append([term, *own])
                passed.update(own)
        self.terms = tuple(own[0] for own in members)
        self._place = {term: place for place, term in enumerate(self.terms)}
        self._standard = set(given)

        flat, self._factors = [term for own in members for term in own], list(data.candidates.factors)
        self._firsts = np.cumsum([0, *map(len, members)])[:-1]
        self._orders = np.array([len(term) for term in flat], dtype=np.int64)
        place = {name: at for at, name in enumerate(self._factors)}
        self._needs = np.full((self._orders.max(initial=0), len(flat)), -1)  # each product's factors, filled up with −1
        for column, term in enumerate(flat):
            if len(term) > 1 and term not in aliasing.squares:
                self._needs[: len(set(term)), column] = [place[name] for name in set(term)]

    def chain(self, term: Term) -> tuple[Term, ...]:
        """The term and its exact aliases."""
        return self._chains.get(term, (term,))

    @property
    def standard_models(self) -> list[tuple[Term, ...]]:
        """Models that owe nothing to the results, the largest first: all the candidates, the planned terms, all but
        the squares and a mixture's products with process factors, and the main effects."""
        factors = self.data.candidates.factors
        everything = [term for term in self.terms if term in self._standard]
        planned = [term for term in everything if len(term) == 1 or not set(self.chain(term)).isdisjoint(self._planned)]
        products = [t for t in everything if len(set(t)) == len(t) and len({factors[name].mixture for name in t}) == 1]
        mains = [term for term in everything if len(term) == 1]
        models = dict.fromkeys((*self.fixed, *terms) for terms in (everything, planned, products, mains) if terms)
        return sorted(models, key=len, reverse=True)

    @property
    def projections(self) -> list[tuple[Term, ...]]:
        """For each set of three factors, the candidates in those alone."""
        if sum(factor.width for factor in self.data.candidates.factors.values()) > MOST_PROJECTED:
            return []
        own: dict[tuple[str, ...], list[Term]] = {}
        for term in filter(self._standard.__contains__, self.terms):
            for alias in self.chain(term):
                own.setdefault(tuple(sorted(set(alias))), []).append(term)
        models = (
            dict.fromkeys(term for size in (1, 2) for part in combinations(names, size) for term in own.get(part, ()))
            for names in combinations(sorted(self._factors), 3)
        )
        return [tuple(model) for model in models if model]

    def estimable(self, terms: Sequence[Term]) -> bool:
        """Whether the runs can estimate all of these terms together."""
        if self._root is not None:
            return len(set(terms)) == len(terms)
        columns, fixed = self._design(terms), self._design(())
        if len(columns) > 1 and sound_root(self._columns[:, columns]) is not None:
            return True
        return Span(self._columns[:, columns]).rank - Span(self._columns[:, fixed]).rank == len(columns) - len(fixed)

    def beside(self, model: Sequence[Term]) -> tuple[list[Term], Array]:
        """The terms that could join the model, and ln of their weights."""
        outside = np.ones(len(self.terms), dtype=bool)
        outside[self._places(model)] = False
        places = np.flatnonzero(outside)
        return [self.terms[place] for place in places.tolist()], np.log(WEIGHTS[self._kinds(model)[places]])

    @cached_property
    def strata(self) -> list[frozenset[Term]]:
        """The terms, sorted by the random terms within whose groups they do not vary. Each lot has its own error."""
        indices = random_terms(self.data).values()
        firsts = [np.unique(index, return_index=True)[1][index] for index in indices]
        held = [np.abs(self.data.matrix - self.data.matrix[first]).max(axis=0) < 1e-9 for first in firsts]
        found: dict[tuple[bool, ...], set[Term]] = {}
        for term in self.terms:
            found.setdefault(tuple(all(own[self.data.candidates.slices[term]]) for own in held), set()).add(term)
        return [frozenset(found[key]) for key in sorted(found)] or [frozenset()]

    def log_shares(self, model: Sequence[Term], weakest_first: Sequence[Term], spare_df: float) -> Array:
        """ln of the share of the level that goes to the set of a model's r weakest terms, for each r.

        Terms hide each other only within a stratum. So each stratum takes the weight of its terms, and shares that
        among its own sets. `spare_df` is what the model leaves of its error.
        """
        kinds = np.eye(len(WEIGHTS))[self._kinds(model)]
        unseen = np.eye(len(WEIGHTS))[-1] * self._aliasing.n_unseen_triples
        whole, taken = (kinds.sum(axis=0) + unseen) @ WEIGHTS, kinds[self._places(weakest_first)].cumsum(axis=0)
        if len(self.strata) > 1:
            stratum = next(own for own in self.strata if weakest_first[0] in own)
            kinds = kinds * np.array([[term in stratum] for term in self.terms])
            unseen = unseen * (stratum is self.strata[0])
        offered = kinds.sum(axis=0) + unseen
        outside = offered - kinds[self._places(model)].sum(axis=0)
        return np.asarray(log_shares(taken, outside + taken, spare_df) + np.log(offered @ WEIGHTS / whole))

    def rivals(self, model: Sequence[Term], terms: Iterable[Term]) -> dict[Term, list[Term]]:
        """For each of the model's `terms`, those outside that most resemble it once the others are allowed for.

        A three-factor interaction is no rival for a term of lower order, nor is one label in a crowd.
        """
        terms, crowded = [term for term in terms if term not in self.fixed], self.data.candidates.crowded
        outside = [term for term in self.beside(model)[0] if term[0] not in crowded]
        if not terms or not outside:
            return {}
        places = np.array(self._design(model))
        design, parts = self._columns[:, places], [self._columns[:, self._slices[term]] for term in outside]
        columns, owners = np.hstack(parts), np.repeat(np.arange(len(outside)), [part.shape[1] for part in parts])
        orders = np.array([len(term) for term in outside])[owners]
        # A row of the pseudo-inverse is what only that column of the model can explain.
        dual = pseudo_inverse(design)
        left = ((columns - design @ (dual @ columns)) ** 2).sum(axis=0)
        exact = np.isin(owners, owners[left <= 1e-14 * (columns**2).sum(axis=0)])
        found = {}
        for term in terms:
            own = (self._slices[term].start <= places) & (places < self._slices[term].stop)
            shared = ((columns - Span(dual[own].T).remainder(columns)) ** 2).sum(axis=0)
            overlap = np.where(exact | (orders > max(len(term), 2)), 0, shared / np.maximum(shared + left, 1e-300))
            closest = [at for at in np.argsort(-overlap.round(9), kind="stable") if overlap[at] > LEAST_OVERLAP]
            if closest:
                found[term] = [outside[owner] for owner in dict.fromkeys(owners[closest])][:MOST_RIVALS]
        return found

    def names(self, terms: Collection[Term], sure: Collection[Term]) -> dict[Term, Term]:
        """Each term's most plausible alias, in the order of the candidates. Unowned curvature is left out."""
        order = {term: place for place, term in enumerate(self._shown)}
        firm, any_ = ({term[0] for term in own if len(term) == 1} for own in (sure, terms))

        def doubt(term: Term) -> tuple[object, ...]:
            return len(term), len(set(term) - firm), len(set(term) - any_), _by_name(term)

        owned = [term for term in terms if term not in self._aliasing.squares]
        names = {term: min((alias for alias in self.chain(term) if alias in order), key=doubt) for term in owned}
        return dict(sorted(names.items(), key=lambda item: order[item[1]]))

    def has_equal_alias(self, term: Term, clear: Sequence[Term]) -> bool:
        """Whether the term is aliased with one that is about as plausible.

        A product of factors that seem idle is no rival for a main effect, or no saturated design could be acted on.
        """
        active = {real[0] for real in clear if len(real) == 1}
        aliases = [other for other in self.chain(term) if other != term]
        if len(term) == 1:
            return any(len(other) == 1 or (len(other) == 2 and active.intersection(other)) for other in aliases)
        return any(len(other) <= len(term) for other in aliases)

    @cached_property
    def _columns(self) -> Array:
        """The candidates' columns and then the blocks', in few rows with the same cross-products."""
        return compress(self._condensed.columns) if self._root is None else self._root

    @cached_property
    def _root(self) -> Array | None:
        """Such rows, if all of those columns are plainly independent."""
        return sound_root(self._condensed.columns)

    @cached_property
    def _condensed(self) -> Condensed:
        return self.data.all_columns.condensed()

    @cached_property
    def _slices(self) -> dict[Term, slice]:
        return {term: self._condensed.at(where) for term, where in self.data.candidates.slices.items()}

    def _design(self, terms: Iterable[Term]) -> list[int]:
        """Where the blocks, the intercept and these terms stand in `_columns`."""
        candidates, slices = self.data.candidates, self._slices
        blocks = range(self._condensed.at(slice(0, candidates.width)).stop, self._columns.shape[1])
        own = (column for term in terms for column in range(slices[term].start, slices[term].stop))
        return [*blocks, *range(candidates.intercept), *own]

    def _places(self, terms: Iterable[Term]) -> list[int]:
        return [self._place[term] for term in terms if term in self._place]

    def _kinds(self, model: Sequence[Term]) -> IntArray:
        """Each term's place in `WEIGHTS` beside this model. An alias chain is as plausible as its best member."""
        present = {term[0] for term in model if len(term) == 1}
        strikes = np.array([*(name not in present for name in self._factors), False])[self._needs].sum(axis=0) + (
            self._orders > 2
        )
        kinds = np.where(self._orders == 1, 0, np.minimum(1 + strikes, len(WEIGHTS) - 1))
        return np.asarray(np.minimum.reduceat(kinds, self._firsts) if len(kinds) else kinds, dtype=np.int64)


def _by_name(term: Term) -> tuple[int, list[str]]:
    return len(term), sorted(term)
