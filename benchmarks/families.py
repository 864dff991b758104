"""The whole `analyze(...).to_dict()` on simulated results: 10 factors with interactions in 64 runs.

R's `step` is made to walk the whole forward path, as doeplan does, by a penalty of 0 for each term.
"""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import doeplan
from benchmarks.measure import Row, in_r, timed

RUNS, FACTORS, TRIALS = 64, list("ABCDEFGHIJ"), 20
STEP = """
table <- as.data.frame(given$table)
family <- if (given$family == "poisson") poisson() else Gamma(link = "log")
scope <- as.formula(paste("~ (", paste(setdiff(names(table), "Y"), collapse = " + "), ")^2"))
walk <- function() step(glm(Y ~ 1, family, table), scope, direction = "forward", k = 0, trace = 0)
seconds <- min(replicate(3, system.time(suppressWarnings(fit <<- walk()))[["user.self"]]))
answer <- list(seconds = seconds, steps = length(coef(fit)) - 1, first = substring(fit$anova$Step[2:11], 3))
"""


def simulated(rng: np.random.Generator, eta: Any) -> dict[str, Any]:
    """Results for each job, whose name ends in its family."""
    n = len(eta)
    mean, share, kept = np.exp(eta), expit(eta), rng.random(n) > 0.2
    results = {
        "poisson": rng.poisson(8 * mean),
        "gamma": mean * rng.gamma(5, 1 / 5, n),
        "lognormal": mean * rng.lognormal(0, 0.4, n),
        "exponential": rng.exponential(mean),
        "weibull": mean * rng.weibull(2.5, n),
        "beta": rng.beta(30 * share, 30 * (1 - share)),
        "negative-binomial": rng.poisson(8 * mean * rng.gamma(4, 1 / 4, n)),
        "binomial": rng.binomial(TRIALS, share),
        "beta-binomial": rng.binomial(TRIALS, rng.beta(10 * share, 10 * (1 - share))),
        "cauchy": eta + 0.2 * rng.standard_cauchy(n),
        "quantile": eta + 0.4 * rng.standard_t(3, n),
        "cox": mean * rng.weibull(2.5, n),
    }
    for name in ("poisson", "negative-binomial", "binomial", "beta-binomial", "gamma"):
        results[f"zi-{name}"] = results[name] * kept
    low, high = np.quantile(results["weibull"], [0.25, 0.75])
    for name in ("normal", "lognormal", "gamma"):
        results[f"left-censored {name}"] = [f"<{low:.4f}" if y < low else f"{y:.4f}" for y in results["weibull"]]
    for name in ("weibull", "cox"):
        results[f"right-censored {name}"] = [f">{high:.4f}" if y > high else f"{y:.4f}" for y in results["weibull"]]
    return results


def analyzed(table: pd.DataFrame, family: str) -> Any:
    options: dict[str, Any] = {"trials": "Trials"} if "Trials" in table else {}
    found = doeplan.analyze(table, response="Y", model="interactions", distribution=family, **options)
    return found.to_dict()["responses"]["Y"]


def rows() -> Iterator[Row]:
    rng = np.random.default_rng(64)
    settings = pd.DataFrame(rng.choice([-1.0, 1.0], (RUNS, len(FACTORS))), columns=FACTORS)
    eta = settings.eval("0.5 * A - 0.4 * B + 0.3 * C + 0.25 * A * B")
    for job, results in simulated(rng, np.asarray(eta)).items():
        family, table = job.split()[-1], settings.assign(Y=results)
        if family.removeprefix("zi-") in ("binomial", "beta-binomial"):
            table["Trials"] = TRIALS
        seconds, found = timed(partial(analyzed, table, family))
        if job not in ("poisson", "gamma"):
            yield Row(job=job, seconds=seconds)
            continue
        peer = in_r(STEP, {"table": table.to_dict("list"), "family": family})
        ours = [sorted(step["term"].split("*")) for step in found["path"][1:]]
        same = sum(sorted(term.split(":")) == own for term, own in zip(peer["first"], ours, strict=False))
        quality = f"{len(ours)} steps against {peer['steps']}; {same} of the first 10 are the same"
        yield Row(job=job, seconds=seconds, peer="R step(glm)", peer_seconds=peer["seconds"], quality=quality)
