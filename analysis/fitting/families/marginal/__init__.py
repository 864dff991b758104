"""The families under random terms, by the marginal likelihood.

`laplace` and `fitter` hold what all of them share. `rows` serves the families whose rows are independent within a
group, `cox` the partial likelihood, and `quantile` builds on `rows`.
"""
