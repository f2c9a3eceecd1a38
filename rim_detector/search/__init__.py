"""Arrays in, regions out."""

from rim_detector.search.evidence import Evidence
from rim_detector.search.search import Fit, Search

__all__ = ["Evidence", "Fit", "Search"]
