"""The tables of an analysis. Each takes a response at any step of its path, and is None where it does not apply."""

import math
from collections.abc import Iterable, Mapping, Sequence

from analysis.fitting.families.ranges import as_typed
from analysis.fitting.fit import TermTest
from analysis.fitting.mixed.components import RESIDUAL
from analysis.options import Inputs
from analysis.prediction.importance import PROMISED_ERROR, Importance
from analysis.response import ResponseAnalysis
from analysis.selection.path import Step
from analysis.significance.coefficients import Coefficient
from analysis.significance.comparisons import Pair
from doeplan.text.analysis import signal_to_noise
from doeplan.text.analysis.variation import variation_table
from studyspec.notices import Notice, Text
from studyspec.runs import Results
from studyspec.sections import PValue, Section, Setting, Value
from studyspec.terms import Term
from studyspec.wording import listing

MOST_RIVALS = 12
ALLOWANCES = {True: "Tukey", False: "Games-Howell"}  # by whether the groups' scatter is pooled
RATIOS = {"log": "Ratio", "logit": "Odds ratio"}
SCALES = {"identity": "", "log": " They are on the log scale.", "logit": " They are log odds."}
VARYING: Mapping[Inputs, str] = {
    "uniform": "over the factors' ranges. The main effect is a factor's alone, and the total effect has its "
    "interactions too.",
    "independent": "over each factor's own settings in the runs. The main effect is a factor's alone, and the total "
    "effect has its interactions too.",
    "dependent": "with the factors tied as in the runs. The main effect counts what a factor shares with those tied "
    "to it; the total effect is what no other factor can account for.",
    "region": "over the allowed region. The main effect counts what a factor shares with those tied to it; the total "
    "effect is what it moves while the others stay, or keep their proportions in a mixture.",
}


def step_tables(response: ResponseAnalysis) -> list[Section]:
    """The tables that change with the step and are quick to build."""
    return present([fit_table(response), coded_table(response), natural_table(response), tests_table(response)])


def response_tables(response: ResponseAnalysis, importance: Section | None) -> list[Section]:
    """Every table, the effects model's first."""
    first = [fit_table(response), variation_table(response), tests_table(response, verdict=True)]
    first += [coded_table(response), natural_table(response)]
    return present([*first, importance, *further_tables(response)])


def further_tables(response: ResponseAnalysis) -> list[Section]:
    tables = [anova_table, path_table, rivals_table, families_table, aliases_table, lenth_table, unusual_table]
    own = [*comparison_tables(response), *pair_tables(response), *taguchi_tables(response)]
    return [*own, *present(table(response) for table in tables)]


def taguchi_tables(response: ResponseAnalysis) -> list[Section]:
    """Where they were asked for; the response table of the ratios comes first."""
    if (found := response.signal_to_noise) is None:
        return []
    return [signal_to_noise.ratio_section(response, found), *signal_to_noise.further_tables(response, found)]


def present(sections: Iterable[Section | None]) -> list[Section]:
    return [section for section in sections if section]


def fit_table(response: ResponseAnalysis) -> Section:
    fit, variation = response.fit, response.checks.variation
    cells: dict[str, Value] = {"Runs": len(response.data), "Distribution": response.distribution}
    hint = "Lower AICc and BIC are better."
    if variation:
        cells |= {"R²": variation.r2, "Adjusted R²": variation.r2_adj, "RMSE": variation.rmse}
        hint = f"R² is the share of the variation explained, and RMSE the noise that is left. {hint}"
        if response.least_squares:
            cells |= {"PRESS": variation.press, "Predicted R²": variation.r2_predicted}
    else:
        for name, variance in fit.variance_components.items():
            cells[f"{name[:1].upper()}{name[1:].replace('_', '-')} SD"] = math.sqrt(variance)
        if RESIDUAL not in fit.variance_components or fit.distribution.link != "identity":  # else that is its sigma
            cells |= dict(fit.distribution.parameters)
    if fit.score.rss != 0:
        cells |= {"AICc": fit.score.aicc, "BIC": fit.score.bic}
    cells |= {"Penalty": response.path[response.step].penalty}
    cells = {name: value for name, value in cells.items() if isinstance(value, str) or _finite(value) is not None}
    return _table(response, "fit", list(cells), [list(cells.values())], hint)


def coded_table(response: ResponseAnalysis) -> Section:
    vif = response.checks.vif
    rows = [[*_coefficient_row(response, *item), vif.get(item[0])] for item in response.coded_coefficients.items()]
    hint = "Factors run from −1 to 1, so a main effect from low to high is twice its coefficient."
    if not response.fit.model.intercept:
        hint = "Components are shares of what is blended, from 0 to 1; other factors run from −1 to 1."
    columns = ["Term", "Estimate", "Std error", "p-value", "VIF"]
    return _table(response, "coded coefficients", columns, rows, hint + _coefficient_hint(response))


def natural_table(response: ResponseAnalysis) -> Section:
    rows = [_coefficient_row(response, *item) for item in response.coefficients.items()]
    hint = "The effects model's equation, in the factors' own units."
    if changed := [f"{f.transform}({name})" for name, f in response.fit.model.factors.items() if f.transform]:
        hint += f" It uses {listing(changed)}; log is the natural one."
    columns = ["Term", "Estimate", "Std error", "p-value"]
    return _table(response, "natural coefficients", columns, rows, hint + _coefficient_hint(response))


def tests_table(response: ResponseAnalysis, verdict: bool = False) -> Section | None:
    """With `verdict`, a last column marks the clear terms."""
    terms = {term.name: term for term in response.terms}
    components = response.data.runs.study.components
    rows = [
        [
            response.label(terms[name]) if name in terms else name,
            *_test_cells(test),
            "clear" if verdict and terms.get(name) in response.verdict.clear else None,
        ]
        for name, test in response.tests.items()
        if name not in components and not math.isnan(test.p_value)
    ]
    statistic = "F" if any(test.den_df is not None for test in response.tests.values()) else "χ²"
    hint = "Each term is tested with all the others in the model (type III)."
    if response.settings.select != "none":
        hint += " These p-values ignore the search, so they look stronger than they are."
    columns = ["Term", "df", "Error df", statistic, "p-value", "Verdict"]
    return _table(response, "tests", columns, rows, hint) if rows else None


def anova_table(response: ResponseAnalysis) -> Section | None:
    checks = response.checks
    if not response.least_squares or not (whole := checks.variation) or not whole.total:
        return None

    def row(source: str, df: float, squares: float | None, test: TermTest | None = None) -> list[Value]:
        mean = squares / df if squares is not None and df else None
        return [source, round(df), squares, mean, *(_test_cells(test)[2:] if test else [None, None])]

    rows = [row("Model", whole.test.df, whole.total - whole.rss, whole.test), row("Error", whole.df, whole.rss)]
    if lack := checks.lack_of_fit:
        rows += [row("Lack of fit", lack.test.df, lack.squares, lack.test)]
        rows += [row("Pure error", lack.test.den_df or 0, lack.pure_error)]
    rows.append([*row("Total", whole.n_runs - 1, whole.total)[:3], None, None, None])
    if checks.curvature:
        rows.append(row("Curvature (centre points)", 1, None, checks.curvature.test))
    hint = "The model includes any blocks."
    if lack:
        hint += " A small p-value for lack of fit means that it misses something."
    columns = ["Source", "df", "Sum of squares", "Mean square", "F", "p-value"]
    return _table(response, "analysis of variance", columns, rows, hint)


def path_table(response: ResponseAnalysis) -> Section | None:
    if len(response.path) < 2:
        return None
    ranking, rows = response.ranking, []
    extra = ranking.label not in ("AICc", "BIC")
    for index, (step, zone) in enumerate(zip(response.path, ranking.zones, strict=True)):
        judged = [_finite(step.score.aicc), step.score.bic] if step.score.rss != 0 else [None, None]
        remarks = [
            _in_use(response) if index == response.step else "",
            "exact fit" if step.score.rss == 0 else step.score.remark,
        ]
        rows.append(
            [
                *(index, _move(response, index), len(step.terms), step.penalty),
                None if step.p_value is None else PValue(step.p_value),
                *judged,
                _finite(float(ranking.values[index])) if extra else None,
                *(zone, "; ".join(filter(None, remarks)) or None),
            ]
        )
    columns = ["Step", "Change", "Terms", "Penalty", "p-value", "AICc", "BIC", ranking.label, "Zone", "Note"]
    hint = Notice(
        "solution-path",
        "Green is within 4 of the best {label}, and yellow within 10. Choose another with {option.step}.",
        label=ranking.label,
    )
    return _table(response, "solution path", columns, rows, hint)


def rivals_table(response: ResponseAnalysis) -> Section | None:
    """The other models that the data support nearly as well, by how they differ from the one in use."""
    zoned = [step for step, zone in zip(response.path, response.ranking.zones, strict=True) if zone]
    steps = [
        *response.path[response.step :][: not response.added],
        *zoned,
        *(rival for step in zoned for rival in step.rivals),
    ]
    distinct: dict[frozenset[Term], Step] = {}
    for step in sorted(steps, key=lambda step: step.score.aicc):
        distinct.setdefault(frozenset(step.terms), step)
    if len(distinct) < 2 or response.fit.score.rss == 0:
        return None
    rows: list[list[Value]] = [
        [
            _names(response, (term for term in step.terms if term not in response.terms)),
            _names(response, (term for term in response.terms if term not in step.terms)),
            *(len(step.terms), _finite(step.score.aicc), step.score.bic, _finite(response.selection.cp(step.score))),
            "in use" if terms == set(response.terms) else None,
        ]
        for terms, step in list(distinct.items())[:MOST_RIVALS]
    ]
    hint = "Models that fit about as well. Where they differ, the data do not settle the matter."
    return _table(response, "rival models", ["With", "Without", "Terms", "AICc", "BIC", "Cp", "Note"], rows, hint)


def families_table(response: ResponseAnalysis) -> Section | None:
    return response.families.section if response.families else None


def aliases_table(response: ResponseAnalysis) -> Section | None:
    rows = [[response.label(term)] for term in response.terms if response.label(term) != term.name]
    hint = "Each line is one estimate, of all its terms together. These runs cannot tell them apart."
    return _table(response, "aliases", ["Alias chain"], rows, hint) if rows else None


def lenth_table(response: ResponseAnalysis) -> Section | None:
    if not (found := response.checks.lenth):
        return None
    rows: list[list[Value]] = [
        [response.label(term), effect, "SME" if abs(effect) > found.sme else "ME" if abs(effect) > found.me else None]
        for term, effect in reversed(found.effects.items())
    ]
    hint = (
        f"Low-to-high effects, with a pseudo standard error of {found.pse:.4g}. Once in 20, noise takes a given "
        f"effect beyond {found.me:.4g} (ME, the margin of error), and any of them beyond {found.sme:.4g} (SME)."
    )
    return _table(response, "Lenth's margins", ["Term", "Effect", "Beyond"], rows, hint)


def unusual_table(response: ResponseAnalysis) -> Section | None:
    data, fitted = response.data, response.fitted
    rows: list[list[Value]] = [
        [
            *(int(data.runs.number[run.index]), _result(data.results, run.index), float(fitted[run.index])),
            *(run.residual, run.leverage, run.cooks_distance, " ".join(run.flags)),
        ]
        for run in response.checks.unusual
    ]
    columns = ["Run", "Result", "Fitted", "Std residual", "Leverage", "Cook's distance", "Flags"]
    hint = "R: far from the model, as 1 run in 20 is by chance. X: unusual settings, with a strong pull on the fit."
    return _table(response, "unusual runs", columns, rows, hint) if rows else None


def comparison_tables(response: ResponseAnalysis) -> list[Section]:
    hint = "Means adjusted for the other terms. Levels that share a letter cannot be told apart ({}, 5%)."
    return [
        _table(
            response,
            f"means by {name}",
            [name, "Runs", "Mean", "95% low", "95% high", "Letters"],
            [[mean.level, mean.n, mean.mean, mean.low, mean.high, mean.letters or None] for mean in found.means],
            hint.format(ALLOWANCES[found.pooled]),
        )
        for name, found in response.checks.comparisons.items()
    ]


def pair_tables(response: ResponseAnalysis) -> list[Section]:
    hint = "The change in the mean from one level to the other, allowing for comparing every pair ({})."
    family = response.fit.distribution
    ratio = "Hazard ratio" if family.capabilities.predicts == "hazard" else RATIOS.get(family.link)

    def row(pair: Pair) -> list[Value]:
        ratios = [math.exp(min(-end, 700)) if ratio else None for end in (pair.difference, pair.high, pair.low)]
        return [pair.a, pair.b, -pair.gap, -pair.gap_high, -pair.gap_low, *ratios, PValue(pair.p_value), pair.standing]

    ratios = [ratio or "Ratio", "Ratio low", "Ratio high"]
    return [
        _table(
            response,
            f"differences by {name}",
            ["From", "To", "Change", "95% low", "95% high", *ratios, "p-value", "Against the margin"],
            [row(pair) for pair in found.pairs],
            hint.format(ALLOWANCES[found.pooled]),
        )
        for name, found in response.checks.comparisons.items()
    ]


def importance_table(response: ResponseAnalysis, shares: dict[str, Importance], inputs: Inputs) -> Section | None:
    ranked = sorted(shares.items(), key=lambda item: -item[1].total)
    rows: list[list[Value]] = [[name, round(of.main, 3), round(of.total, 3)] for name, of in ranked if of.total > 0]
    return (
        _table(response, "importance", ["Factor", "Main effect", "Total effect"], rows, importance_hint(shares, inputs))
        if rows
        else None
    )


def importance_hint(shares: Mapping[str, Importance], inputs: Inputs) -> str:
    """How to read the indices, and how rough they are where the sampling reached its limit."""
    error = max(share.std_error for share in shares.values())
    rough = f" These are rough, with standard errors up to {error:.2f}: a small corner holds most of the variation."
    return f"Sobol indices: shares of the predicted variation {VARYING[inputs]}{rough * (error > PROMISED_ERROR)}"


def _table(
    response: ResponseAnalysis, title: str, columns: list[str], rows: Sequence[Sequence[Value]], hint: Text
) -> Section:
    """Without the columns that would be empty."""
    kept = [at for at in range(len(columns)) if any(row[at] is not None and row[at] == row[at] for row in rows)]
    return Section(
        title=f"{response.name}: {title}",
        columns=[columns[at] for at in kept],
        rows=[[row[at] for at in kept] for row in rows],
        hint=hint,
    )


def _coefficient_row(response: ResponseAnalysis, name: str, found: Coefficient) -> list[Value]:
    label = name + response.label(found.term).removeprefix(found.term.name)
    return [label, found.estimate, found.std_error, PValue(found.p_value)]


def _coefficient_hint(response: ResponseAnalysis) -> str:
    model = response.fit.model
    hint = ""
    if any(model.factors[name].categorical for term in model.terms for name in term):
        hint += " A factor's last label is minus the sum of its others."
    hint += _scale(response)
    if response.penalized:
        hint += " The penalty biases them, so errors and p-values are only a rough guide."
    return hint


def _scale(response: ResponseAnalysis) -> str:
    family = response.fit.distribution
    return " They are log hazard ratios." if family.capabilities.predicts == "hazard" else SCALES[family.link]


def _result(results: Results, row: int) -> Value:
    """On the scale of the fitted value."""
    if results.censored[row]:
        return as_typed(results, row)
    return Setting(results.low[row]) if results.trials is None else float(results.low[row] / results.trials[row])


def _test_cells(test: TermTest) -> list[Value]:
    return [test.df, test.den_df, test.statistic, PValue(test.p_value)]


def _in_use(response: ResponseAnalysis) -> str:
    return f"in use, with {_names(response, response.added)}" if response.added else "in use"


def _move(response: ResponseAnalysis, index: int) -> str:
    now, before = response.path[index].terms, response.path[max(index - 1, 0)].terms
    if (step := response.path[index]).term is not None and step.action in ("add", "drop"):
        return f"{step.action} {response.label(step.term)}"
    added, dropped = set(now) - set(before), set(before) - set(now)
    moves = [("add", [term for term in now if term in added]), ("drop", [term for term in before if term in dropped])]
    return "; ".join(f"{verb} {_names(response, terms)}" for verb, terms in moves if terms) if index else "start"


def _names(response: ResponseAnalysis, terms: Iterable[Term]) -> str | None:
    return listing((response.label(term) for term in terms), most=6) or None


def _finite(value: float | None) -> float | None:
    return value if value is not None and math.isfinite(value) else None
