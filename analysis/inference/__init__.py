"""What follows from a fitted model: coefficients, tests, comparisons and checks."""
