"""How hot loops are compiled, and where their machine code is kept.

Numba's own cache is not read from a read-only install, goes stale when a kernel calls one in
another file that has changed, and in older versions is lost when a file is copied. So each kernel
is filed here under a digest of all that it was compiled from.
"""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from numbers import Number
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core.caching import IndexDataCacheFile, NullCache
from numba.core.compiler import CompileResult
from numba.misc.appdirs import user_cache_dir

from rim_detector.arrays import Floats

Function = TypeVar("Function", bound=Callable[..., Any])

INSTALLED = Path(__file__).resolve().with_name("_kernels")
_USERS = Path(vars(numba.config).get("CACHE_DIR") or user_cache_dir("numba"), "rim_detector")
folders = [_USERS, INSTALLED]  # all are read, and the first that can be is written

# Enough for sums to vectorise, while NaN and inf keep their meaning.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}
_ANY_CPU = "generic", ""  # the name and features under NUMBA_CPU_NAME=generic
_digests: dict[str, str] = {}  # by module


def kernel(function: Function) -> Function:
    """Compile on first use, release the GIL, and keep the result on disk where that is possible."""
    compiled: Any = numba.njit(**_OPTIONS)(function)
    compiled._cache = _KernelCache(function)
    return cast(Function, compiled)


def packed(values: Floats) -> Floats:
    """In the one layout that kernels take, since numba compiles them anew for each other."""
    plain = values.flags.c_contiguous and values.flags.writeable and values.dtype == float
    return values if plain else np.array(values, float, order="C")


class _KernelCache(NullCache):
    """One file for each signature and CPU, so that processes never write over each other's."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._name, self._source = function.__qualname__, _module_digest(function.__globals__)

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        system, *cpu = context.codegen().magic_tuple()
        for target in ((system, *cpu), (system, *_ANY_CPU)):
            for folder in folders:
                with suppress(Exception):  # a file that a power loss left empty is compiled anew
                    if stored := self._file(folder, signature, target).load(None):
                        return CompileResult._rebuild(context, *stored)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # addresses, which hold in this process only
            return
        for folder in folders:
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                file = self._file(folder, signature, result.library.codegen.magic_tuple())
                file.flush()  # in case its index is damaged
                file.save(None, result._reduce())
                return

    def _file(self, folder: Path, signature: Any, target: tuple[str, ...]) -> Any:
        versions = numba.__version__, sys.implementation.cache_tag
        name = f"{self._name}-{_digest(self._source, str(signature), target, versions)}"
        return IndexDataCacheFile(str(folder), name, None)


def _module_digest(module: dict[str, Any]) -> str:
    """Of its text, and of the kernels, constants and named tuples that it has imported."""
    if (name := module["__name__"]) not in _digests:
        texts = [Path(file).read_bytes() for file in (module["__file__"], __file__)]
        _digests[name] = _digest(name, texts, [*filter(None, map(_compiled_in, module.values()))])
    return _digests[name]


def _compiled_in(value: Any) -> Any:
    """What a kernel keeps of a global that it uses."""
    if isinstance(cache := getattr(value, "_cache", None), _KernelCache):
        return cache._source
    if isinstance(value, tuple):
        return [*map(_compiled_in, value)]
    if isinstance(value, np.ndarray):
        return value.tobytes()
    if isinstance(value, Number):
        return repr(value)
    return getattr(value, "_fields", None) if isinstance(value, type) else None


def _digest(*parts: Any) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:24]
