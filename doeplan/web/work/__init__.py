"""Slow work: the worker processes, and the tasks that they run."""
