"""Interpreter settings for a process that must answer keys."""

import gc
import sys

_THRESHOLDS = (10_000, 5, 20)
"""Drawing makes thousands of objects a key, and a full collection takes as long as many frames."""
_SWITCH_SECONDS = 0.001
"""A key passes through the input, search and output threads, and may wait this long for each."""


def tune_for_keys() -> None:
    """Call this once the first screen is drawn. What is loaded by then stays, so the collector can skip it."""
    gc.freeze()
    gc.set_threshold(*_THRESHOLDS)
    gc.enable()
    sys.setswitchinterval(_SWITCH_SECONDS)
