"""Arrays in, regions out."""

from rim_detector.search.evidence import Evidence
from rim_detector.search.rim import Rim
from rim_detector.search.rims import find_rims
from rim_detector.search.search import Fit, Search

__all__ = ["Evidence", "Fit", "Rim", "Search", "find_rims"]
