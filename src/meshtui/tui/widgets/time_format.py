"""Times, short enough for a list."""

import time


def duration(seconds: float) -> str:
    """Say how long a call or a run took, as in `4.2 ms`, `1.5 s` or `3 min`."""
    if seconds < 0.9995:
        return f"{max(seconds, 0) * 1000:.{1 if seconds < 0.00995 else 0}f} ms"
    return f"{seconds:.1f} s" if seconds < 100 else f"{seconds / 60:.0f} min"


def span(seconds: float) -> str:
    """Say a time in whole units, as in `12s` or `3h`. This suits an age, or a counter that ticks."""
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit}"
    return f"{max(seconds, 0) // 1:.0f}s"


def age(moment: float) -> str:
    return span(time.time() - moment)


def clock(moment: float) -> str:
    """The time of day, or the date once a day has passed. Always eight characters."""
    return time.strftime("%H:%M:%S" if time.time() - moment < 86400 else "%b %d  ", time.localtime(moment))
