"""How long work reports on itself."""

from collections.abc import Callable

Progress = Callable[[str, float | None], None]
"""Called with what is happening and the share done, if known. It may raise to cancel the work."""


def silent(message: str, done: float | None) -> None:
    """The `Progress` that tells no one."""
