"""Times, short enough for a list."""

import time


def span(seconds: float) -> str:
    for unit, length in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds >= length:
            return f"{seconds // length:.0f}{unit}"
    return f"{max(seconds, 0) // 1:.0f}s"


def age(moment: float) -> str:
    return span(time.time() - moment)


def clock(moment: float) -> str:
    """The time of day, or the date once a day has passed. Always eight characters."""
    return time.strftime("%H:%M:%S" if time.time() - moment < 86400 else "%b %d  ", time.localtime(moment))
