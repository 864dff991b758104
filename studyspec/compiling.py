"""How search kernels are compiled. Importing this imports numba, so only the job that needs a kernel does."""

import inspect
import pickle
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache
from numba.extending import register_jitable

from studyspec.progress import Progress

Function = TypeVar("Function", bound=Callable[..., Any])
_BARE = {"_nrt": False, "error_model": "numpy"}  # counting references would cost more than a small problem's algebra


class _Cache(FunctionCache):  # type: ignore[misc]
    """numba's own, but a file that is cut short or cannot be written, as on a full disk, only means compiling again."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except (EOFError, pickle.UnpicklingError):
            self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def cached(function: Function, **options: Any) -> Function:
    """Compiled on its first call and kept on disk. It releases the GIL."""
    kernel = njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # neither the package nor the user's cache folder can be written to
        kernel._cache = _Cache(function)
    return cast("Function", kernel)


def entry(function: Function) -> Function:
    """A `cached` kernel that allocates nothing: its caller provides every array."""
    # numba's cache watches only the kernel's own file. Its name takes in the sibling modules that it imports from.
    homes = {getattr(value, "__module__", None) or "" for value in function.__globals__.values()}
    siblings = sorted(home for home in homes if home.rpartition(".")[0] == function.__module__.rpartition(".")[0])
    sources = "".join(inspect.getsource(sys.modules[home]) for home in siblings)
    function.__qualname__ += f"_{zlib.crc32(sources.encode()):08x}"
    return cached(function, no_cfunc_wrapper=True, **_BARE)


def shared(function: Function) -> Function:
    """A part of a kernel, which allocates nothing."""
    return cast("Function", register_jitable(**_BARE)(function))


def inlined(function: Function) -> Function:
    """A `shared` part that is copied into its caller, where passing its arrays would cost more than its work."""
    return cast("Function", register_jitable(forceinline=True, **_BARE)(function))


@contextmanager
def announced(kernel: Callable[..., Any], what: str, progress: Progress) -> Iterator[None]:
    """Tells the user if a call within has to compile the kernel, as opposed to loading it from the cache."""

    class Announcer(event.Listener):  # type: ignore[misc]
        def on_start(self, compilation: Any) -> None:
            if compilation.data["dispatcher"] is kernel:
                progress(f"Compiling {what} for this computer. That takes some seconds, the first time only.", None)

        def on_end(self, compilation: Any) -> None:
            pass

    with event.install_listener("numba:compile", Announcer()):
        yield
