"""From a fitted model to a decision: prediction, importance and the best settings."""
