"""D-, I- and A-optimal designs, from one search."""

from planner.optimal.family import optimal

__all__ = ["optimal"]
