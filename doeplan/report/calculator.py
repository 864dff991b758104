"""A tab where typing settings gives predictions through live formulas, and the tab of workings behind it.

Users' text only ever goes into cells as text. Formulas are made of cell addresses, numbers and quoted labels.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from openpyxl import Workbook
from openpyxl.styles import Alignment, Border, Font, Side
from openpyxl.utils import get_column_letter
from openpyxl.worksheet.datavalidation import DataValidation
from openpyxl.worksheet.worksheet import Worksheet
from scipy.special import stdtrit

from analysis.prediction.level_noise import LevelNoise
from analysis.prediction.prediction import TAILS, Predictor
from analysis.prediction.profile import Profile
from doeplan.text.decisions.prediction import INTERVALS
from studyspec.arrays import Array
from studyspec.constraints import AtMost, Exclusion, Rule
from studyspec.factors import Factor
from studyspec.notices import Notice
from studyspec.sections import Value
from studyspec.wording import listing, plain
from worksheets.tabs import INK, MUTED, PALE, RULE, new_tab, put, solid

ENTRY, WARNING = "FFF8DC", "B3261E"
MOST_LIMITS = 500
MOST_COVARIANCE = 450  # coefficients; beyond this the matrix would make the file slow, and intervals are left out
MOST_IN_ARRAY = 200  # numbers of up to 25 characters, in a formula that may have 8,192
FIRST_FACTOR_ROW = 5
RESULT_COLUMNS = ("Response", "Predicted", "Average from", "Average to", "One run from", "One run to", "Remark")


@dataclass(frozen=True, eq=False)
class Limit:
    """Settings with weights · settings above `bound` get this remark."""

    weights: Array
    bound: float
    remark: str


def add_calculator(book: Workbook, profile: Profile, start: Array) -> None:
    """Evaluates each response's `Predictor`, beginning at the settings in `start`."""
    tab, workings = new_tab(book, "Calculator"), _Workings(new_tab(book, "Workings"))
    tab.sheet_view.showGridLines = False
    tab.page_setup.orientation = "landscape"
    factors, responses = profile.factors, list(profile.responses)
    names, ranges = (
        [*factors, *map(profile.heading, profile.specs)],
        np.column_stack([profile.studied.low, profile.studied.high]),
    )
    for column, width in enumerate([min(max(map(len, names)) + 12, 50), 16, 16, 16, 16, 16, 34], 1):
        tab.column_dimensions[get_column_letter(column)].width = width
    put(tab, 1, 1, "Prediction calculator").font = Font(name="Calibri", size=13, bold=True, color=INK)
    _note(tab, 2, "Type settings in the yellow cells. If no predictions show, click Enable Editing.")
    _header(tab, FIRST_FACTOR_ROW - 1, ("Factor", "Setting", "Studied", "", "Remark", "", ""))
    for place, name in enumerate(factors):
        _add_factor(tab, workings, factors, name, start[place], ranges[place])
    row = FIRST_FACTOR_ROW + len(factors)
    for name, part in profile.runs.study.fixed_parts.items():
        put(tab, row, 1, f"{name} ({part.unit})" if part.unit else name)
        put(tab, row, 2, part.amount)
        put(tab, row, 3, "a fixed part").alignment = Alignment(horizontal="left", indent=1)
        row += 1
    row = _add_checks(tab, row, workings, profile)
    _header(tab, row + 1, RESULT_COLUMNS)
    filled = [_add_response(tab, place, workings, profile, name) for place, name in enumerate(responses, row + 2)]
    for place, name in enumerate(profile.exact, row + 2 + len(responses)):
        _add_exact(tab, place, workings, profile, name)
    row += len(profile.specs) + 3
    _note(tab, row, INTERVALS)
    if not all(filled):
        _note(
            tab,
            row + 1,
            str(Notice("no-formula", "An empty interval has no simple formula: {command.predict} gives it.")),
        )


def _limits(profile: Profile) -> Iterator[list[Limit]]:
    """In groups, each of which shares the remark of its first."""
    region, studied = profile.region, profile.studied
    slack = 1e-9 * (region.high - region.low)
    for row in region.inequalities:
        yield [Limit(row.weights, row.bound + np.abs(row.weights) @ slack, f'This breaks the constraint "{row.text}".')]
    if cuts := studied.cuts()[-MOST_LIMITS:]:
        remark = "Extrapolation: the runs never combined settings like these."
        yield [Limit(weights, bound + np.abs(weights) @ slack, remark) for weights, bound in cuts]


class _Workings:
    """Rows of a label and cells, and the addresses of what later formulas need."""

    def __init__(self, tab: Worksheet) -> None:
        self.tab, self.row = tab, 0
        self.coded: dict[str, list[str]] = {}  # each factor's model columns
        self.level: dict[str, str] = {}  # a categorical factor's level, from 1; 0 if it is none of them
        self.valid: dict[str, str] = {}
        self.cells: dict[str, str] = {}  # each factor's setting, with a label as the study spells it
        self.blended = "TRUE"
        tab.column_dimensions["A"].width = 44
        self.title("The steps behind the calculator, with factors coded as in the model")

    def title(self, *names: str) -> None:
        self.row += 1 + bool(self.row)
        _header(self.tab, self.row, names)

    def add(self, label: str, *cells: str | float) -> str:
        """Text among `cells` is a formula. Returns the first one's address."""
        self.row += 1
        put(self.tab, self.row, 1, label)
        for column, cell in enumerate(cells, 2):
            self.tab.cell(self.row, column, _local(cell) if isinstance(cell, str) else float(cell))
        return f"Workings!$B${self.row}"

    def across(self, count: int, row: int) -> str:
        """So many cells of a row, after its first."""
        return f"$C${row}:${get_column_letter(2 + count)}${row}"

    def span(self, column: int, count: int) -> str:
        """A column of `count` rows, which end with the last one added."""
        last, letter = self.row, get_column_letter(column)
        return f"Workings!${letter}${last - count + 1}:${letter}${last}"

    def quadratic_form(self, label: str, names: Sequence[str], values: range, matrix: Array) -> str:
        """Returns the address of v' × matrix × v, for a symmetric matrix and the v in the rows `values`.

        Half of the matrix stands in the formulas as array constants: a cell for each number is far slower to write.
        """
        self.title(label, "Value × values × its row of the matrix, doubled below the diagonal")
        folded, top = (matrix * (2 - np.eye(len(matrix)))).tolist(), self.row
        for place, name in enumerate(names):
            for first in range(0, place + 1, MOST_IN_ARRAY):
                part = folded[place][first : min(first + MOST_IN_ARRAY, place + 1)]
                cells = f"$B${values[first]}:$B${values[first + len(part) - 1]}"
                self.add(name, f"$B${values[place]}*SUMPRODUCT({cells},{{{';'.join(map(repr, part)).upper()}}})")
        return self.add(label, f"SUM({self.span(2, self.row - top)})")


def _local(formula: str) -> str:
    """Without the tab's own name, which would take a formula over many factors past Excel's 8,192 characters."""
    return "=" + formula.replace("Workings!", "")


def _setting(place: int) -> str:
    return f"Calculator!$B${FIRST_FACTOR_ROW + place}"


def _add_factor(
    tab: Worksheet, workings: _Workings, factors: Mapping[str, Factor], name: str, start: float, studied: Array
) -> None:
    factor, place = factors[name], list(factors).index(name)
    row, setting = FIRST_FACTOR_ROW + place, _setting(place)
    put(tab, row, 1, f"{name} ({factor.unit})" if factor.unit else name)
    entry = put(tab, row, 2, factor.shown(start))
    entry.fill, entry.alignment = solid(ENTRY), Alignment(horizontal="right")
    rule = Side("thin", color=RULE)
    entry.border = Border(left=rule, right=rule, top=rule, bottom=rule)
    if factor.categorical:
        entry.number_format = "@"
        for level, label in enumerate(factor.levels, 1):
            workings.add(str(label), level)
        labels, numbers = (workings.span(column, len(factor.levels)) for column in (1, 2))
        choices = DataValidation(type="list", formula1=labels, showErrorMessage=True)
        tab.add_data_validation(choices)
        choices.add(entry)
        exact, alike = f'EXACT({labels},{setting}&"")', f'EXACT(LOWER({labels}),LOWER(TRIM({setting}&"")))'
        found = f"MAX(SUMPRODUCT({exact}*{numbers}),IF(SUMPRODUCT(1*{alike})=1,SUMPRODUCT({alike}*{numbers}),0))"
        level_cell = workings.level[name] = workings.add(f"{name}: level", found)
        workings.valid[name] = f"{level_cell}>0"
        workings.cells[name] = workings.add(f"{name}: label", f'IF({level_cell}>0,INDEX({labels},{level_cell}),"")')
        workings.coded[name] = [
            workings.add(f"{name}[{label}]", f"({level_cell}={level})-({level_cell}={len(factor.levels)})")
            for level, label in enumerate(factor.levels[:-1], 1)
        ]
        shown, remark = listing(factor.levels, "or", 4), f'IF({level_cell}>0,"","Pick a level from the list")'
    else:
        domain = {"log": f"{setting}>0", "sqrt": f"{setting}>=0", None: "TRUE"}[factor.transform]
        workings.cells[name], total = setting, factor.scaling[1]
        if factor.mixture:
            domain = f"AND({setting}>=0,{setting}<={_literal(total)})"
        valid = workings.valid[name] = workings.add(f"{name}: usable", f"IF(ISNUMBER({setting}),{domain},FALSE)")
        scaled = {"log": f"LN({setting})", "sqrt": f"SQRT({setting})", None: setting}[factor.transform]
        centre, half = map(_literal, factor.scaling)
        workings.coded[name] = [workings.add(f"{name}: coded", f"IF({valid},({scaled}-{centre})/{half},0)")]
        low, high = studied.tolist()
        amount = f"{'a share' if total == 1 else 'an amount'} from 0 to {plain(total)}"
        wanted = amount if factor.mixture else "a positive number" if factor.transform else "a number"
        outside = f"OR({setting}<{_literal(low)},{setting}>{_literal(high)})"
        shown = f"{plain(low)} to {plain(high)}"
        remark = f'IF({valid},IF({outside},"Extrapolation: outside what was studied",""),"Type {wanted}")'
    put(tab, row, 3, shown).alignment = Alignment(horizontal="left", indent=1)
    _warning(tab, row, 5, remark)


def _add_checks(tab: Worksheet, row: int, workings: _Workings, profile: Profile) -> int:
    """Remarks on the settings as a whole, in one line at `row`. Returns the row after it."""
    factors, region, limits, remarks = profile.factors, profile.region, list(_limits(profile)), []
    if components := [_setting(place) for place, factor in enumerate(factors.values()) if factor.mixture]:
        whole, fixed = region.study.mixture_total, list(map(_literal, region.study.fixed_amounts.values()))
        total = workings.add("Sum of the components", "+".join([*(f"N({cell})" for cell in components), *fixed]))
        workings.blended = f"ABS({total}/{_literal(whole)}-1)<0.000001"
        remark = f'"The components add up to "&ROUND({total},6)&", not to {plain(whole)}. "'
        remarks.append(f'IF({workings.blended},"",{remark})')
    if limits:
        workings.add("Settings as numbers", 0, *(f"N({_setting(place)})" for place in range(len(factors))))
        settings = workings.across(len(factors), workings.row)
    for group in limits:
        for limit in group:
            excess = f"SUMPRODUCT({settings},{workings.across(len(factors), workings.row + 1)})-{_literal(limit.bound)}"
            workings.add(limit.remark, excess, *limit.weights)
        remarks.append(f'IF(MAX({workings.span(2, len(group))})>0,$A${workings.row}&" ","")')
    for rule in region.rules:
        broken = workings.add(f'This breaks the constraint "{rule.text}".', _breaks(workings, rule))
        remarks.append(f'IF({broken},$A${workings.row}&" ","")')
    for exclusions, remark in (
        (region.exclusions, "The study disallows this combination. "),
        (profile.studied.gaps, "Extrapolation: the runs never combined this level with this setting. "),
    ):
        for exclusion in exclusions:
            workings.add(remark, _matches(workings, factors, exclusion))
        if exclusions:
            remarks.append(f'IF(SUM({workings.span(2, len(exclusions))})>0,"{remark}","")')
    if remarks:
        for remark in remarks:
            workings.add("Remark", remark)
        _warning(tab, row, 1, "&".join(f"Workings!$B${workings.row - back}" for back in range(len(remarks))))
    return row + bool(remarks)


def _breaks(workings: _Workings, rule: Rule | AtMost) -> str:
    """TRUE where the rule is broken, or has no value."""
    if isinstance(rule, AtMost):
        return "+".join(f"(N({_setting(column)})>0)" for column in rule.columns) + f">{rule.count}"
    excess = rule.excess.spreadsheet(workings.cells)
    return f"IFERROR({'ABS' * rule.equation}({excess})>{_literal(rule.slack)},TRUE)"


def _matches(workings: _Workings, factors: Mapping[str, Factor], exclusion: Exclusion) -> str:
    """1 at a disallowed combination, else 0."""
    names, parts = list(factors), []
    for place, values in exclusion.settings.items():
        cell = f"{workings.level[names[place]]}-1" if factors[names[place]].categorical else _setting(place)
        parts.append("+".join(f"({cell}={_literal(value)})" for value in values))
    for place, ends in exclusion.intervals.items():
        parts += [
            f"N({_setting(place)}){sign}{_literal(end)}"
            for sign, end in zip("><", ends, strict=True)
            if math.isfinite(end)
        ]
    return "*".join(["1", *(f"({part})" for part in parts)])


def _add_response(tab: Worksheet, row: int, workings: _Workings, profile: Profile, name: str) -> bool:
    """Returns whether both intervals have formulas."""
    predictor, names = profile.for_new_runs[name], list(profile.factors)
    model, products = predictor.fit.model, predictor.polynomial.products
    workings.title(profile.heading(name), "Value", "Coefficient")
    for label, parts, coefficient in zip(model.column_names, products, predictor.coefficients, strict=True):
        workings.add(label, "*".join(workings.coded[names[factor]][own] for factor, own in parts) or "1", coefficient)
    rows, values = range(workings.row + 1 - model.width, workings.row + 1), workings.span(2, model.width)
    eta = workings.add("Linear predictor", f"SUMPRODUCT({values},{workings.span(3, model.width)})")
    formulas = _Formulas(workings, predictor, rows, eta).results()
    needed = [workings.valid[factor] for factor in names if any(factor in term for term in model.terms)]
    for factor, level in workings.level.items():
        tried = profile.points_of(name)[:, names.index(factor)]
        needed += [f"{level}<>{untried + 1:g}" for untried in np.setdiff1d(profile.factors[factor].grid(), tried)]
    usable = workings.add("Settings usable", "*".join(f"({part})" for part in [workings.blended, *needed]) + "=1")
    put(tab, row, 1, profile.heading(name))
    _show(tab, row, usable, formulas, profile.responses[name].fitted)
    return len(formulas) == 5


def _add_exact(tab: Worksheet, row: int, workings: _Workings, profile: Profile, name: str) -> None:
    formula = profile.exact[name]
    workings.title(profile.heading(name), "Value")
    value = workings.add("By its formula", f'IFERROR({formula.expression.spreadsheet(workings.cells)},"")')
    needed = [workings.blended, f"ISNUMBER({value})", *(workings.valid[factor] for factor in formula.depends_on)]
    usable = workings.add("Settings usable", "*".join(f"({part})" for part in needed) + "=1")
    put(tab, row, 1, profile.heading(name))
    _show(tab, row, usable, [value], formula.means(profile.runs.points))
    put(tab, row, 3, "exact, by its formula").alignment = Alignment(horizontal="left", indent=1)


def _show(tab: Worksheet, row: int, usable: str, formulas: Sequence[str], usual: Array) -> None:
    """A response's figures, to as many decimals as suit its `usual` values."""
    size = float(np.median(np.abs(np.nan_to_num(usual)))) or 1
    digits = min(max(3 - math.floor(math.log10(size)), 0), 12)
    for column, formula in enumerate(formulas, 2):
        cell = tab.cell(row, column, f'=IF({usable},{formula},"")')
        cell.number_format = f"0.{'0' * digits}".rstrip(".") if 1e-7 < size < 1e11 else "0.000E+00"
        cell.font = Font(name="Calibri", bold=column == 2)
    _warning(tab, row, 7, f'IF({usable},"","No prediction at these settings")')


class _Formulas:
    """One predictor's `IntervalForm`, written out in cells."""

    def __init__(self, workings: _Workings, predictor: Predictor, values: range, eta: str) -> None:
        self.workings, self.predictor, self.form = workings, predictor, predictor.interval
        self.values, self.eta, self.curve = values, eta, []
        if (baseline := self.form.baseline) is not None:
            for step in zip(baseline.hazards, baseline.spans, baseline.variances, strict=True):
                workings.add("Cumulative hazard, for how long, and its log's variance", *step)
            self.curve = [workings.span(column, len(baseline.spans)) for column in (2, 3, 4)]

    def results(self) -> list[str]:
        """The mean, its limits, and those of one run, as far as they have formulas."""
        predictor, form, names = self.predictor, self.form, self.predictor.fit.model.column_names
        found = [mean := self._mean(self.eta)]
        if len(names) > MOST_COVARIANCE or not np.isfinite(predictor.covariance).all() or not np.min(form.df) > 0:
            return found
        variance = f"MAX({self.workings.quadratic_form('Variance', names, self.values, predictor.covariance)},0)"
        matrices = () if predictor.slopes is None else predictor.slopes
        slopes = [self.workings.quadratic_form("Its slope", names, self.values, matrix) for matrix in matrices]
        df, t = self._student(variance, slopes)
        total = f"{_literal(form.inflation**2)}*{variance}+{_literal(form.variance_per_df)}/{df}"
        if self.curve:
            place = f"MIN(1+SUMPRODUCT(1*({self.curve[0]}<LN(2)*EXP(-{self.eta}))),ROWS({self.curve[0]}))"
            total += f"+INDEX({self.curve[2]},{place})"
        margin = self.workings.add("Margin of the average", f"{'-' * bool(self.curve)}{t}*SQRT({total})")
        for sign in "-+":
            limit = self._mean(f"({self.eta}{sign}{margin})")
            if form.factor_variance:
                limit = f"{mean}*EXP({sign}SQRT(LN({limit}/{mean})^2+{t}^2*{_literal(form.factor_variance)}))"
            found.append(f"MIN({limit},1)" if form.factor_variance and form.link == "logit" else limit)
        if form.run_variance is not None and math.isfinite(extra := form.run_variance + predictor.shared_variance):
            eta, total, error = self.eta, f"({variance}+{_literal(extra)})", predictor.fit.variance_error
            futures = zip(slopes, error.future_slopes if error else (), strict=True)
            if (noise := predictor.level_noise) is None:
                _, t = self._student(total, [f"({slope}+{_literal(more)})" for slope, more in futures])
            else:
                further = self.workings.add("Further variance at this level", self._at(noise, noise.variances))
                total, eta = f"{total}+{further}", f"{eta}-{_literal(predictor.lift)}*{further}"
                t = self._t(self.workings.add("Its degrees of freedom", self._at(noise, noise.df)))
            margin = self.workings.add("Margin of one run", f"{t}*SQRT({total})")
            found += [_unlinked(form.link, f"({eta}{sign}{margin})") for sign in "-+"]
        return found

    def _mean(self, eta: str) -> str:
        shares = ""
        if self.form.group_sd:  # the groups lie along a row, and so cross the curve's column
            shifts, weights = (",".join(f"{value:.12E}" for value in own) for own in self.form.groups)
            eta, shares = f"({eta}+{{{shifts}}})", f"*{{{weights}}}"
        if self.curve:
            return f"SUMPRODUCT(EXP(-EXP({eta})*{self.curve[0]})*{self.curve[1]}{shares})"
        formula = _unlinked(self.form.link, eta)
        formula = f"SUMPRODUCT({formula}{shares})" if shares else formula
        return formula if self.form.factor == 1 else f"({_literal(self.form.factor)}*{formula})"

    def _student(self, variance: str, slopes: Sequence[str]) -> tuple[str, str]:
        """The degrees of freedom and t. With random terms, each variance has its own, as in `Fit.df_of`."""
        if (error := self.predictor.fit.variance_error) is None:
            fixed = float(np.min(self.form.df))
            return _literal(min(fixed, 1e300)), _literal(stdtrit(fixed, TAILS[1]))
        squares = "".join(f"+({slope}/{variance})^2" for slope in slopes)
        df = self.workings.add("Degrees of freedom", f"1/(1/{_literal(error.residual_df)}{squares})")
        return df, self._t(df)

    def _t(self, df: str) -> str:
        """TINV would cut the degrees of freedom to a whole number."""
        return self.workings.add("Student's t", f"SQRT({df}*(1/BETAINV(0.05,{df}/2,0.5)-1))")

    def _at(self, noise: LevelNoise, values: Array) -> str:
        """One of these values for each level, as `LevelNoise.at` takes it."""
        if noise.factor in self.workings.level:
            return f"CHOOSE(MAX({self.workings.level[noise.factor]},1),{','.join(map(_literal, values))})"
        (low, high), (first, last) = map(_literal, noise.settings), map(_literal, values)
        return f"{first}+({last}-{first})*MEDIAN(0,1,(N({self.workings.cells[noise.factor]})-{low})/({high}-{low}))"


def _unlinked(link: str, eta: str) -> str:
    return {"identity": eta, "log": f"EXP({eta})", "logit": f"(1/(1+EXP(-{eta})))"}[link]


def _literal(value: float) -> str:
    text = repr(plain(value) if float(value).is_integer() else float(value)).upper()
    return f"({text})" if value < 0 else text


def _header(tab: Worksheet, row: int, names: Sequence[Value]) -> None:
    for column, name in enumerate(names, 1):
        cell, words = put(tab, row, column, name), name in ("Studied", "Remark")
        cell.font, cell.fill = Font(name="Calibri", bold=True), solid(PALE)
        cell.alignment = Alignment(horizontal="left" if words or column == 1 else "right", indent=int(words))


def _note(tab: Worksheet, row: int, text: str) -> None:
    put(tab, row, 1, text).font = Font(name="Calibri", size=10, italic=True, color=MUTED)


def _warning(tab: Worksheet, row: int, column: int, formula: str) -> None:
    cell = tab.cell(row, column, f"={formula}")
    cell.font, cell.alignment = (
        Font(name="Calibri", color=WARNING),
        Alignment(horizontal="left", indent=int(column > 1)),
    )
