"""Adding runs to a study that has been run."""

from planner.augmenting.extension import Extension, extend
from planner.augmenting.request import Aim, Findings, Request

__all__ = ["Aim", "Extension", "Findings", "Request", "extend"]
