"""FS-RIM and FARO (Mendoza, Simmons and Veloso, 2016): evidence in, regions out."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rim_detector.search.evidence import Evidence
from rim_detector.search.search import Fit, Search

if TYPE_CHECKING:
    from rim_detector.detect.find import Rim, find_rims

__all__ = ["Evidence", "Fit", "Rim", "Search", "find_rims"]


def __getattr__(name: str) -> Any:
    """`find_rims` runs the whole engine, which imports this package, so it is loaded on use."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("rim_detector.detect.find"), name)
