"""Finding tools by words, and by meaning where a model is at hand."""

from meshtui.catalog.search.found import Confidence, Found
from meshtui.catalog.search.service import Search

__all__ = ["Confidence", "Found", "Search"]
