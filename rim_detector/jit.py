"""How hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Enough for sums to vectorise, while NaN and inf keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
}


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and cache on disk where that is possible."""
    try:
        compiled: Any = numba.njit(cache=True, **_OPTIONS)(function)
    except RuntimeError:  # no cache directory is writable
        return cast(Function, numba.njit(**_OPTIONS)(function))
    if cache := getattr(compiled, "_cache", None):  # absent under NUMBA_DISABLE_JIT
        cache.save_overload = partial(_save_if_room, cache.save_overload)
    return cast(Function, compiled)


def _save_if_room(save: Callable[..., None], *arguments: Any) -> None:
    """Numba lets a full disk fail the call that it has just compiled, and has no option for it."""
    with suppress(OSError):
        save(*arguments)
