"""The model and the criterion that a design is made for.

D minimizes the joint uncertainty of the coefficients. I minimizes the variance of a prediction, averaged uniformly over
the feasible region. A minimizes the average variance of the coded coefficients, the intercept included.
"""

from planner.layout import noise_terms
from planner.optimal.sizing import SPARE_RUNS, check_limits, least_runs, plot_width, unit_count
from planner.verification import lost_terms
from studyspec.choices import Optimality
from studyspec.model import Model
from studyspec.region import Region
from studyspec.schema import key_error
from studyspec.study import Study
from studyspec.terms import Term, keyword_in
from studyspec.wording import listing

MOST_UNASKED_WIDTH = 30  # a quadratic in six factors; with more, experimenters screen first
MODEL_WORDS = {
    "quadratic": "main effects, two-factor interactions and any curvature",
    "interactions": "main effects and two-factor interactions",
    "main": "main effects only",
}
CRITERION_WORDS = {
    "D": "estimate the effects as precisely as they can, taken together",
    "I": "predict the response as precisely as they can, on average over the region",
    "A": "make the average variance of the estimated effects as small as they can",
}


def model_of(study: Study, region: Region) -> tuple[Model, list[str]]:
    """The study's model, or else the richest that its runs can carry; and what to tell the user about that."""
    text = study.design.model or next(name for name in MODEL_WORDS if name == "main" or _affords(study, name))
    model = with_noise(study, text)
    check_limits(model.width, 0)
    remarks = [] if study.design.model else [f'No model was given, so it is "{text}": {MODEL_WORDS[text]}.']
    if keyword_in(text):
        followers, model = region.followers, without_followers(model, region)
    else:  # a blend's linear terms are in every model unasked, and a fixed ratio makes one of them needless
        followers = [name for name in region.followers if name in study.components]
        model = model.with_terms(term for term in model.terms if term not in map(Term.of, followers))
    if followers:
        remarks.append(
            f"{listing(followers)} {'follows' if len(followers) == 1 else 'follow'} from the other factors by an "
            "equation, so their effects include what it does."
        )
    if lost := beyond_reach(model, region):
        kept = [term for term in model.terms if term not in lost]
        cause = (
            f"no runs can tell {listing(term.name for term in lost)} from the other terms, because "
            f"{_obstacle(region, lost)}."
        )
        if any(len(term) == 1 for term in lost):
            key, mend = ("candidates", "List more") if _listed(region) else ("constraints", "Loosen the constraints")
            raise key_error(key, f"{cause} {mend}, or remove the factor or level.")
        if not keyword_in(text):
            raise key_error("design.model", f"{cause} Use model = '{' + '.join(term.text for term in kept)}'.")
        model = model.with_terms(kept)
        remarks.append(f"The model is shortened: {cause}")
    return model, remarks


def with_noise(study: Study, text: str) -> Model:
    """The model, with every control-by-noise interaction and the main effects under it."""
    model, added = study.model(text), noise_terms(study)
    if study.components:  # the components' products with a factor add up to its main effect
        added = tuple(sorted(added, key=lambda term: not set(term) & set(study.components)))
    else:
        added = (*(parent for term in added for parent in term.parents), *added)
    return model.with_terms(dict.fromkeys([*model.terms, *added]))


def without_followers(model: Model, region: Region) -> Model:
    return model.with_terms(term for term in model.terms if set(term).isdisjoint(region.followers))


def criterion_of(model: Model, asked: Optimality | None) -> Optimality:
    """A curved or mixture model is there to predict; any other is there to find the effects."""
    curved = any(len(set(term)) < len(term) for term in model.terms)
    return asked or ("I" if curved or not model.intercept else "D")


def beyond_reach(model: Model, region: Region) -> list[Term]:
    """The terms that no runs in the region could estimate. A large sample checks what a small one doubts."""
    if region.equations and (lost := lost_terms(model, region.sample(4 * model.width + 256))):
        return lost  # rounding would hide these
    if not lost_terms(model, region.runnable(4 * model.width + 256)):
        return []
    return lost_terms(model, region.runnable(min(60 * model.width + 4096, 20_000_000 // model.width)))


def _affords(study: Study, text: str) -> bool:
    design = study.design
    if len(study.factors) > MOST_UNASKED_WIDTH:
        return False
    model = with_noise(study, text)
    if design.whole_plots and plot_width(model) + (design.n_blocks or 1) > design.whole_plots:
        return False
    held = study.held_through.get("strip", study.hard_to_change)
    if (inner := design.strips or design.subplots) and plot_width(model, held) + (design.n_blocks or 1) > inner:
        return False
    runs = design.runs or (design.n_blocks or 0) * (design.block_size or 0) // design.replicates or unit_count(study)
    if not runs:
        return model.width <= MOST_UNASKED_WIDTH
    return least_runs(study, model) + max(SPARE_RUNS // 2 - design.replicate_runs, 0) <= runs


def _listed(region: Region) -> bool:
    return region.candidates is not None and bool(region.candidates.fixed.any())


def _obstacle(region: Region, lost: list[Term]) -> str:
    study = region.study
    if few := [name for term in lost for name in term if term.count(name) >= study.factors[name].n_settings]:
        return f"{few[0]} has only {study.factors[few[0]].n_settings:.0f} settings"
    if _listed(region):
        return "the candidates lack the settings that would"
    if study.constraints or study.disallowed or study.at_most:
        return "the constraints and disallowed combinations rule out the settings that would"
    return "the components have a fixed total" if study.components else "the factors have too few settings"
