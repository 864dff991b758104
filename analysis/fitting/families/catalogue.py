"""From a distribution's name to its family and its fitter."""

from collections.abc import Callable

from analysis.dataset import Dataset
from analysis.fitting.families.censoring import Censored
from analysis.fitting.families.continuous import Beta, Cauchy, Exponential, Gamma, Located, Lognormal, Normal, Weibull
from analysis.fitting.families.counts import BetaBinomial, Binomial, NegativeBinomial, Poisson
from analysis.fitting.families.cox import CoxFitter, Survival
from analysis.fitting.families.family import Family
from analysis.fitting.families.fitter import FamilyFitter
from analysis.fitting.families.inflation import ZeroInflated
from analysis.fitting.families.logs import LogFitter
from analysis.fitting.families.marginal.cox import FrailtyFitter
from analysis.fitting.families.marginal.quantile import GroupedQuantileFitter
from analysis.fitting.families.marginal.rows import GroupedFamilyFitter
from analysis.fitting.families.quantile import Empirical, QuantileFitter
from analysis.fitting.families.ranges import require_range, whole_of
from analysis.fitting.fit import Fitter
from analysis.fitting.likelihood.models import quietly
from studyspec.runs import Results

FAMILIES: dict[str, Callable[[Results], Family]] = {
    family.name: family
    for family in (
        *(Normal, Lognormal, Gamma, Exponential, Weibull, Cauchy),
        *(Poisson, NegativeBinomial, Binomial, BetaBinomial),
    )
}


@quietly
def family_for(data: Dataset, name: str) -> Family:
    if name.startswith("zi-"):
        return ZeroInflated(family_for(data, name.removeprefix("zi-")))
    family = Beta(whole_of(data)) if name == Beta.name else FAMILIES[name](data.results)
    return Censored(family) if isinstance(family, Located) and data.results.censored.any() else family


@quietly
def checked_fitter(data: Dataset, name: str, quantile: float) -> Fitter:
    require_range(data, name)
    grouped = bool(data.runs.random_terms)
    if name == Survival.name:
        return FrailtyFitter(data) if grouped else CoxFitter(data)
    if name == Empirical.name:
        return GroupedQuantileFitter(data, quantile) if grouped else QuantileFitter(data, quantile)
    if isinstance(family := family_for(data, name), Lognormal):
        return LogFitter(FamilyFitter(data, family))
    return GroupedFamilyFitter(data, family) if grouped else FamilyFitter(data, family)
