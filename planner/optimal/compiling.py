"""How the kernels are compiled.

They allocate nothing, so reference counting is off: it would cost more than the arithmetic on a small problem.
numba's cache watches only the entry's file, so touch that file after editing a function that it calls.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def inlined(function: Function) -> Function:
    return cast("Function", register_jitable(forceinline=True, **_OPTIONS)(function))


def shared(function: Function) -> Function:
    return cast("Function", register_jitable(**_OPTIONS)(function))


def entry(function: Callable[..., None]) -> Any:
    options = {"nogil": True, "no_cfunc_wrapper": True, "error_model": "numpy"}
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package nor the user's cache folder can be written to
        return njit(**options)(function)
