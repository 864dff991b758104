"""Split plots: a random intercept for each whole plot, fitted by REML, with Satterthwaite tests."""

from analysis.mixed.reml import Reml

__all__ = ["Reml"]
