"""The options that choose the model, which `analyze`, `predict` and `optimize` share."""

from typing import Annotated, Any

import typer

from doeplan.cli.app import Options


def _option(kind: Any, metavar: str, text: str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=text)]


MODEL_OPTIONS: Options = {
    "model": _option(
        str, "TERMS", 'The candidate terms: main, interactions, quadratic (the default), or as in "A + B + A*B".'
    ),
    "select": _option(
        str, "SEARCH", "forward (the default), backward, stepwise, best-subset, lasso, elastic-net, ridge or none."
    ),
    "criterion": _option(str, "NAME", "What picks the step: aicc (the default), aic, bic, cp, p or cv."),
    "alpha": _option(float, "P", "The p-value limit of --criterion p and of stepwise; 0.15 unless given."),
    "heredity": _option(str, "RULE", "Parents that a product needs: strong (all, the default), weak (one) or none."),
    "force": _option(list[str], "TERM", "Keep this term in every model. Repeats."),
    "step": _option(int, "N", "Take step N of the solution path, not the best one."),
    "penalty": _option(float, "X", "Fix the penalty of lasso, elastic-net or ridge."),
    "l1_ratio": _option(float, "X", "The lasso's share of the elastic net's penalty, from 0 to 1."),
    "distribution": _option(
        str,
        "NAME",
        "normal (the default), lognormal, gamma, exponential, weibull, beta, cauchy, binomial, beta-binomial, poisson, "
        "negative-binomial, zi-poisson, zi-negative-binomial, zi-binomial, zi-beta-binomial, zi-gamma, quantile, cox, "
        "or auto to compare them.",
    ),
    "quantile": _option(float, "Q", "The quantile for --distribution quantile; 0.5 unless given."),
    "exclude": _option(list[int], "RUN", "Leave out the run with this number. Repeats."),
    "transform": _option(list[str], "FACTOR=log", "Model a factor by its log or sqrt. Repeats."),
    "importance": _option(
        str, "INPUTS", "How the factors vary for their importance: uniform, independent, dependent or region."
    ),
}
