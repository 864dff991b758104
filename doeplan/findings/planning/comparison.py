"""The tradeoff study in words and tables."""

import math
import re

from doeplan.findings.planning.design import size_of
from planner.evaluation.power import as_chance
from planner.tradeoffs import Tradeoffs
from planner.tradeoffs.candidate import Candidate
from planner.tradeoffs.recommendation import reason
from studyspec.options import MOST_RUNS
from studyspec.sections import Section, Value
from studyspec.wording import counted, number

TABLE_TITLE = "The designs side by side"


def lines_of(candidate: Candidate) -> str:
    """The `[design]` table, as the study's own file would hold it."""
    import tomli_w

    return tomli_w.dumps({"design": candidate.keys}).strip()


def _on_one_line(candidate: Candidate) -> str:
    return re.sub(r"\n +|,\n(?=\])", " ", lines_of(candidate)).removeprefix("[design]\n").replace("\n", "; ")


def reach_of(candidate: Candidate) -> str:
    """What the runs can estimate, in a few words."""
    if candidate.reach == "quadratic":
        return "quadratic"
    if candidate.aim.study.components:
        return "quadratic" if candidate.has_interactions else "linear"
    return ("interactions" if candidate.has_interactions else "main") + " + curve" * candidate.shows_curvature


def comparison_sections(tradeoffs: Tradeoffs, seed_drawn: bool) -> list[Section]:
    best, aim = tradeoffs.recommended, tradeoffs.aim
    text = [
        f"Design {_number(tradeoffs, best)}. {best.plan.title}: {size_of(best.plan.runs)}.",
        reason(best),
        *tradeoffs.remarks,
    ]
    if aim.effect.assumed:
        text.append("Give a response its noise_sd and effect to size the design for your own process.")
    text.append("To take it, make this the [design] table of your study:")
    keys = [(_number(tradeoffs, one), _on_one_line(one)) for one in tradeoffs.candidates]
    hint = "Each part between semicolons is one line under [design]."
    if seed_drawn:
        hint += f" For the very runs compared here, put seed = {aim.study.seed} at the top of the study."
    return [
        Section(title="Recommended", text=text, code=lines_of(best)),
        _table(tradeoffs),
        Section(title=f"Runs for {100 * aim.power:g}% power", text=[_size_sentence(tradeoffs)]),
        Section(title="To take another", columns=["#", "[design]"], rows=keys, hint=hint),
    ]


def _number(tradeoffs: Tradeoffs, candidate: Candidate) -> int:
    return tradeoffs.candidates.index(candidate) + 1


def _rounded(value: float | None, digits: int = 3) -> float | None:
    return None if value is None or not math.isfinite(value) else float(number(value, digits))


def _table(tradeoffs: Tradeoffs) -> Section:
    aim = tradeoffs.aim
    rows: list[dict[str, Value]] = [
        {
            "#": _number(tradeoffs, candidate),
            "Design": short_title(candidate),
            "Runs": candidate.n_runs,
            "Whole plots": candidate.n_plots or None,
            "Cost": _rounded(candidate.cost, 5),
            "Estimates": reach_of(candidate),
            "Power": candidate.power and as_chance(candidate.power),
            "Aliasing": None if len(aim.study.factors) == 1 else _rounded(candidate.aliasing, 2),
            "Error df": candidate.quality.error_df,
            "Variance": _rounded(candidate.quality.average_variance),
            "Verdict": _verdict(tradeoffs, candidate),
        }
        for candidate in tradeoffs.candidates
    ]
    columns = [name for name in rows[0] if any(row[name] is not None for row in rows)]
    model = "the study's model" if aim.study.design.model else "a model of main effects"
    hint = (
        f"All are judged for {model}. Power is the chance of finding {aim.effect} in the weakest main effect. "
        + "Aliasing is a main effect's largest correlation with another effect: 0 is best. " * ("Aliasing" in columns)
        + "Error df are the runs left to measure the noise. Variance is that of an average prediction: lower is "
        "better. A design is beaten when another is as good in every column and better in one."
    )
    return Section(
        title=TABLE_TITLE, columns=columns, rows=[[row[name] for name in columns] for row in rows], hint=hint
    )


def short_title(candidate: Candidate) -> str:
    """The kind of design, and what is added to it."""
    design, kind = candidate.plan.study.design, candidate.plan.title.split(",")[0]
    if design.type == "central-composite":
        kind = "Composite, face" if design.alpha == "face" else "Composite"
    elif design.type == "optimal":
        kind = kind.removesuffix(" design")
    copies = f" × {design.replicates}" if design.replicates > 1 else ""
    return kind + copies + (f" + {design.center_points} centre" if design.center_points else "")


def _verdict(tradeoffs: Tradeoffs, candidate: Candidate) -> str:
    if candidate is tradeoffs.recommended:
        verdict = "RECOMMENDED"
    elif tradeoffs.is_unbeaten(candidate):
        verdict = "unbeaten"
    else:
        better = next(
            other for other in tradeoffs.candidates if other.beats(candidate) and tradeoffs.is_unbeaten(other)
        )
        verdict = f"beaten by {_number(tradeoffs, better)}"
    return verdict + ", yours" * (candidate is tradeoffs.own)


def _size_sentence(tradeoffs: Tradeoffs) -> str:
    aim, size = tradeoffs.aim, tradeoffs.sample_size
    if size is None:
        return f"Finding {aim.effect} that often would take over {MOST_RUNS:,} runs. Look for a larger change."
    listed = size.candidate in tradeoffs.candidates
    design = f"design {_number(tradeoffs, size.candidate)}" if listed else _on_one_line(size.candidate)
    how = design if size.copies == 1 else f"{design}, done {size.copies:,} times"
    factor = next(iter(aim.study.factors))
    each = f", {size.per_level:,} at each setting of {factor}" if size.per_level else ""
    beyond = " That is over the budget." if size.runs > (aim.budget.most or MOST_RUNS) else ""
    return f"Finding {aim.effect} that often takes {counted(size.runs, 'run')}{each} ({how}).{beyond}"
