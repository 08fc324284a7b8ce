"""Waiting until Review would let a key decide."""

from tests.support import until


async def until_armed(tab):
    """The end of a rehearsal shows the write anew, as a step, and starts the wait again. So that comes first."""
    await until(lambda: tab.steps.waiting and not tab.steps.is_rehearsing and tab.is_armed)
