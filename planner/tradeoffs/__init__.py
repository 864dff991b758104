"""The tradeoff study: every sensible design for a study, side by side, and the one to take."""

from planner.tradeoffs.study import Tradeoffs, recommended_plan, tradeoffs

__all__ = ["Tradeoffs", "recommended_plan", "tradeoffs"]
