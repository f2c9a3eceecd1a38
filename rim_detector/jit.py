"""How hot loops are compiled."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

import numba
import numpy as np

from rim_detector.arrays import Floats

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


def packed(values: Floats) -> Floats:
    """In the one layout that kernels take, since numba compiles them anew for each other."""
    plain = values.flags.c_contiguous and values.flags.writeable and values.dtype == float
    return values if plain else np.array(values, float, order="C")


def _save_if_room(save: Callable[..., None], *arguments: Any) -> None:
    """Numba lets a full disk fail the call that it has just compiled, and has no option for it."""
    with suppress(OSError):
        save(*arguments)
