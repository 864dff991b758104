"""From all the runs to one response's dataset: its rows, its candidate terms, and the terms that must stay in."""

from dataclasses import replace
from math import prod

import numpy as np

from analysis.dataset import Dataset
from analysis.options import Settings
from studyspec.absorbing import CROWD
from studyspec.aliasing import alias_chains, estimable_terms
from studyspec.arrays import Array, BoolArray, IntArray
from studyspec.errors import DoeplanError
from studyspec.factors import Factor
from studyspec.model import MOST_CELLS, Model
from studyspec.notices import Notice, Option
from studyspec.runs import Runs
from studyspec.scheffe import ScheffeModel, SkewTerm, with_skew_terms
from studyspec.terms import MOST_TERMS, Term, keyword_in, parse_model, parse_term
from studyspec.wording import counted

MOST_PLANNED_SETTINGS = 9  # only a design with few settings makes two squares coincide
DECADES = 100  # from the least setting to the greatest, for a factor to be modelled on its log
WIDEST_PRODUCT = 500  # columns; a wider one, or one with a crowd of labels, is a candidate only where it is asked for
MOST_BINARY_BLOCKS = 7  # eight are enough to estimate their variance
MOST_UNMEASURED = 0.2  # the share of the runs that may be given up to adjust for covariates
PLANNED_GAP = 0.2  # of a factor's range: measured settings this far apart were meant to differ


def dataset_for(runs: Runs, response: str, settings: Settings) -> Dataset:
    if unknown := sorted(set(settings.exclude) - set(runs.number.tolist())):
        raise DoeplanError(
            Notice(
                "no-such-run",
                "{option.exclude} names run {unknown}, but the runs go from {first} to {last} and none has that "
                "number. Correct it.",
                unknown=unknown,
                first=int(runs.number.min()),
                last=int(runs.number.max()),
            )
        )
    present = runs.results[response].present
    rows, unmeasured = _measured(runs, np.flatnonzero(present & _counting(runs, settings)))
    reasons = runs.excluded or ()
    set_aside = tuple((int(runs.number[row]), reasons[row]) for row in np.flatnonzero(present & runs.left_out).tolist())
    if len(rows) < 2 and set_aside:
        run, why = set_aside[0]
        raise DoeplanError(
            f"The sheet leaves out {counted(len(set_aside), 'result')} of {response}, and too few remain. Any entry, "
            f'such as "{why:.60}" in run {run}, is a reason to leave its run out. Clear it for the runs that count.'
        )
    if len(rows) < 2:
        raise DoeplanError(f"{response} has {counted(len(rows), 'result')} so far, too few to analyze.")
    given, runs = runs.study.factors, with_log_scales(runs, settings)
    used = _without_unused_levels(runs.take(rows))
    factors = used.study.factors
    terms = _model_terms(settings.model or _default_model(used), used)
    if settings.model is None:
        widths = {term: [factors[name].width for name in term] for term in terms}
        terms = [
            term for term, own in widths.items() if len(own) == 1 or (max(own) <= CROWD and prod(own) <= WIDEST_PRODUCT)
        ]
        terms += with_skew_terms((parse_term(text, factors) for text in settings.planned or ()), used.study.components)
        # A square that cannot be told from another factor's would pin the curvature on the wrong factor.
        lost = inseparable_squares(used)
        terms = [term for term in terms if term not in lost]
    steady = set(unvaried(used) if settings.model and not keyword_in(settings.model) else not_free(used))
    terms = [term for term in terms if steady.isdisjoint(term) or term in blending_terms(used)]
    terms += [parse_term(text, factors) for text in settings.force]
    untried = {
        name: tuple(str(level) for level in factor.levels if level not in factors[name].levels)
        for name, factor in runs.study.factors.items()
        if factor != factors[name]
    }
    skewed = any(isinstance(term, SkewTerm) for term in terms)
    candidates = (ScheffeModel if skewed else Model)(factors, tuple(dict.fromkeys(terms)))
    logged = tuple(name for name, factor in factors.items() if factor.transform != given[name].transform)
    return Dataset(
        response=response,
        runs=used,
        rows=rows,
        candidates=candidates,
        untried=untried,
        excluded=settings.exclude,
        set_aside=set_aside,
        unmeasured=unmeasured,
        logged=logged,
    )


def _counting(runs: Runs, settings: Settings) -> BoolArray:
    """The rows that neither the sheet nor the options leave out."""
    return ~runs.left_out & ~np.isin(runs.number, settings.exclude)


def _measured(runs: Runs, rows: IntArray) -> tuple[IntArray, dict[str, tuple[int, ...]]]:
    """The rows to fit, and the runs that lack each covariate.

    A few such runs are left out, since a made-up value would pass for an outlier. Where that would cost too many
    runs, they stay, and `Runs.nuisance` then does without the covariate.
    """
    lacking = {name: rows[np.isnan(values[rows])] for name, values in runs.covariates.items()}
    kept = rows
    for own in sorted(lacking.values(), key=len):
        if len(fewer := np.setdiff1d(kept, own)) >= (1 - MOST_UNMEASURED) * len(rows):
            kept = fewer
    return kept, {name: tuple(runs.number[own].tolist()) for name, own in lacking.items() if len(own)}


def with_log_scales(runs: Runs, settings: Settings) -> Runs:
    """Puts on its log each factor that spans two decades, with settings that are more evenly spread there.

    Not where the user names the model, or takes all of its terms: that is fitted as written.
    """

    def unevenness(values: Array) -> float:
        return float(np.abs((values - values[0]) / np.ptp(values) - np.linspace(0, 1, len(values))).mean())

    factors, counting = dict(runs.study.factors), _counting(runs, settings)
    for (name, factor), column in zip(factors.items(), runs.points.T, strict=True):
        plain = not (factor.categorical or factor.mixture or factor.transform) and factor.bounds[0] > 0
        if plain and not as_written(settings) and column.min() > 0:
            values = np.unique(column[counting])
            wide = len(values) >= 3 and DECADES * values[0] <= values[-1] * (1 + 1e-9)
            if wide and unevenness(np.log(values)) < unevenness(values) / 2:
                factors[name] = factor.model_copy(update={"transform": "log"})
    if factors == runs.study.factors:
        return runs
    return replace(runs, study=runs.study.model_copy(update={"factors": factors}))


def with_blocks_for_a_likelihood(data: Dataset, settings: Settings) -> Dataset:
    """Takes a blocking as random where a likelihood cannot bear a coefficient for each block.

    A crowd of them would take time by their cube. Among single passes and fails, every block that is all one or the
    other has no finite effect, and pairs double the other effects; a model as written keeps those.
    """
    results, runs = data.results, data.runs
    single = results.outcomes is not None or (results.trials is not None and results.trials.max() == 1)
    most = MOST_BINARY_BLOCKS if single and not as_written(settings) else CROWD
    moved = {name: own for name, own in runs.fixed_blocks.items() if len(own.labels) > most}
    if not moved:
        return data
    blocks = {name: own for name, own in runs.blocks.items() if name not in moved}
    return replace(data, runs=replace(runs, blocks=blocks, random={**runs.random, **moved}), pooled_blocks=tuple(moved))


def as_written(settings: Settings) -> bool:
    """Whether the user chose the model, so that doeplan neither transforms its factors nor adds a drift."""
    return settings.model is not None or settings.select == "none"


def forced_terms(data: Dataset, settings: Settings) -> tuple[Term, ...]:
    """A mixture's linear terms, and the user's with the parents that strong heredity asks for."""
    asked = [parse_term(text, data.candidates.factors) for text in settings.force]
    wanted = [*blending_terms(data.runs), *asked]
    if settings.heredity in (None, "strong"):
        for term in wanted:  # grows as it goes, and so reaches the parents' parents
            wanted += [parent for parent in term.parents if parent in data.candidates.slices and parent not in wanted]
    model = data.candidates.with_terms(sorted(dict.fromkeys(wanted), key=len))
    kept = estimable_terms(model, data.runs.points, data.nuisance_columns) if wanted else ()
    if lost := [term.name for term in asked if term not in kept]:
        raise DoeplanError(
            Notice(
                "cannot-force",
                "{option.force} names {lost}, but the {count} runs with {response} cannot tell that from the blocks, "
                "the mean or the other forced terms. Force fewer terms, or add runs.",
                lost=lost,
                count=len(data),
                response=data.response,
            )
        )
    return kept


def blending_terms(runs: Runs) -> list[Term]:
    return [Term.of(name) for name in runs.study.components]


def process_terms(data: Dataset) -> list[Term]:
    """The plain effects of the factors that the candidates multiply with a mixture's components."""
    components = set(data.runs.study.components)
    crossed = {name for term in data.candidates.terms if components.intersection(term) for name in term} - components
    return [Term.of(name) for name in data.candidates.factors if name in crossed]


def nominal_points(runs: Runs) -> Array:
    """The settings as they were meant: a factor that scatters closely about two or three levels is put on those.

    Measured settings hide what a design cannot tell apart, since their scatter makes all columns differ a little.
    """
    points = runs.points.copy()
    for factor, column in zip(runs.study.factors.values(), points.T, strict=True):
        if factor.categorical or factor.mixture or factor.levels or len(values := np.unique(column)) <= 4:
            continue
        values = factor.code(values)[:, 0]
        groups = np.split(values, np.flatnonzero(np.diff(values) > PLANNED_GAP * np.ptp(values)) + 1)
        tight = max(map(np.ptp, groups)) < PLANNED_GAP * np.ptp(values)
        if tight and len(groups) <= 3 and len(values) > 2 * len(groups):
            middles = np.array([group.mean() for group in groups])
            even = np.linspace(-1, 1, len(groups))  # even steps about the middle keep a fraction's aliases exact
            spaced = np.abs(np.interp(middles, middles[[0, -1]], [-1, 1]) - even).max() < PLANNED_GAP
            at = np.searchsorted([group[-1] for group in groups[:-1]], factor.code(column)[:, 0])
            column[:] = factor.decode((even if spaced else middles)[at])
    return points


def unvaried(runs: Runs) -> list[str]:
    """The factors that have one setting in all these runs."""
    return [name for name, span in zip(runs.study.factors, np.ptp(runs.points, axis=0), strict=True) if span == 0]


def followers(runs: Runs) -> list[str]:
    """The factors whose settings follow from the others' by the study's equations, if the runs keep to those."""
    if not runs.study.constraints:
        return []
    from studyspec.region import Region

    region = Region(runs.study)
    kept = all(rule.holds(runs.points).mean() > 0.5 for rule in region.equations)
    return region.followers if kept else []


def not_free(runs: Runs) -> list[str]:
    """The factors that can have no effect of their own in these runs: the unvaried ones, and the followers."""
    return list(dict.fromkeys([*unvaried(runs), *followers(runs)]))


def inseparable_squares(runs: Runs) -> tuple[Term, ...]:
    """The squares that are one and the same column, as in a two-level design with centre points."""
    factors, points = runs.study.factors, nominal_points(runs)
    squares = [
        Term.of(name, name)
        for (name, factor), values in zip(factors.items(), points.T, strict=True)
        if not (factor.categorical or factor.mixture) and 3 <= len(np.unique(values)) <= MOST_PLANNED_SETTINGS
    ]
    mains = [Term.of(square[0]) for square in squares]
    linear = Model(factors, tuple(mains)).matrix(points)
    chains = alias_chains(Model(factors, tuple(squares)), points, linear) if len(squares) > 1 else []
    return tuple(term for chain in chains for term in chain)


def _default_model(runs: Runs) -> str:
    """All second-order terms, unless they are more than can be held."""
    count, columns = len(runs.study.factors), sum(factor.width for factor in runs.study.factors.values())
    widths = sum(factor.width * (factor.width - 1) for factor in runs.study.factors.values())
    cells = (columns * (columns + 3) - widths) // 2 * len(runs)
    return "quadratic" if count * (count + 3) // 2 <= MOST_TERMS and cells < MOST_CELLS else "main"


def _model_terms(text: str, runs: Runs) -> list[Term]:
    """Blocks, covariates and random terms are in every model. One that is named, as textbooks do, is passed over."""
    kinds = {"a block": runs.blocks, "a covariate": runs.covariates, "a random term": runs.random_terms}
    always = {name.casefold(): kind for kind, names in kinds.items() for name in names}
    random = {frozenset(_words(name.casefold())) for name in runs.random_terms}
    factors, kept = {name.casefold() for name in runs.study.factors}, []
    for part in text.split("+"):
        words = _words(part.casefold())
        if len(words) > 1 and frozenset(words) in random:
            continue
        if not (named := [word for word in words if word in always and word not in factors]):
            kept.append(part)
        elif len(words) > 1:
            raise DoeplanError(
                Notice(
                    "block-interaction",
                    "{term}: {kind} only shifts the results, and has no interactions. Remove that term, or make the "
                    "column a factor with {option.factor}.",
                    term=Option("model", part.strip()[:60]),
                    kind=always[named[0]],
                )
            )
    if not kept:
        return blending_terms(runs)
    terms = parse_model("+".join(kept), runs.study.factors, nominal_points(runs))
    return with_skew_terms(terms, runs.study.components) if "cubic" in map(keyword_in, kept) else list(terms)


def _words(term: str) -> list[str]:
    return [word.strip(" `") for word in term.split("*")]


def _without_unused_levels(runs: Runs) -> Runs:
    """A level with no result would make its whole factor inestimable."""
    factors: dict[str, Factor] = dict(runs.study.factors)
    points = runs.points.copy()
    for column, (name, factor) in enumerate(factors.items()):
        if factor.categorical:
            used, index = np.unique(points[:, column], return_inverse=True)
            if 1 < len(used) < len(factor.levels):
                factors[name] = factor.model_copy(update={"levels": tuple(factor.levels[int(at)] for at in used)})
                points[:, column] = index
    if factors == runs.study.factors:
        return runs
    return replace(runs, study=runs.study.model_copy(update={"factors": factors}), points=points)
