"""How one task of a snippet waits for another, or for a deadline. It is all data, and so outlasts a suspension."""

import math

from meshtui.sandbox.steps import SavedState

MAX_WAITERS = 100_000


class Signals:
    def __init__(self, state: SavedState) -> None:
        self._state = state

    def handle(self, call_id: int, args: tuple[object, ...], now: float) -> bool:
        """Whether the call stays open. Raises ValueError for one that the library would not make."""
        state = self._state
        match args:
            case ("wake", int(key), None):
                if waiter := state.waiters.pop(str(key), None):
                    state.woken.append(int(waiter[0]))
                return False
            case ("wait", int(key), None | int() | float() as seconds):
                # A snippet can make this call itself, and the host keeps each key.
                if not 0 <= key < 2**63 or str(key) in state.waiters:
                    raise ValueError("A signal needs a small number that no other task waits on.")
                if len(state.waiters) + len(state.woken) >= MAX_WAITERS:
                    raise ValueError(f"At most {MAX_WAITERS:,} tasks may wait at once.")
                is_timed = seconds is not None and abs(seconds) < math.inf and seconds < 10**9
                state.waiters[str(key)] = [call_id, *([now + max(seconds or 0, 0)] if is_timed else [])]
                return True
        raise ValueError("A timeout must be a number of seconds, or None.")

    def take_due(self, now: float) -> None:
        """Wake those whose deadline has passed."""
        for key, (call_id, *deadline) in list(self._state.waiters.items()):
            if deadline and deadline[0] <= now:
                del self._state.waiters[key]
                self._state.woken.append(int(call_id))

    def take_woken(self, pending: list[int]) -> list[int]:
        woken, self._state.woken = self._state.woken, []
        still_open = set(pending) if woken else ()
        return [call_id for call_id in woken if call_id in still_open]

    def others(self, pending: list[int]) -> list[int]:
        own = {waiter[0] for waiter in self._state.waiters.values()}
        return [call_id for call_id in pending if call_id not in own]

    @property
    def deadline(self) -> float | None:
        return min((waiter[1] for waiter in self._state.waiters.values() if len(waiter) > 1), default=None)
