"""What a set of runs can tell, before any result is in: aliasing, power and precision."""

from planner.evaluation.quality import Quality, evaluate

__all__ = ["Quality", "evaluate"]
