import collections
from typing import Any

_mesh__helper: Any

get_close_matches = _mesh__helper.function("difflib.get_close_matches")
context_diff = _mesh__helper.iterator("difflib.context_diff")
ndiff = _mesh__helper.iterator("difflib.ndiff")
restore = _mesh__helper.iterator("difflib.restore")
unified_diff = _mesh__helper.iterator("difflib.unified_diff")
Match = collections.namedtuple("Match", "a b size")


class Differ:
    def compare(self, a: Any, b: Any) -> Any:
        return ndiff(a, b, None, None)


def _method(name: str, finish: Any = lambda value: value) -> Any:
    def method(self: Any, *given: Any, **named: Any) -> Any:
        junk = [item for item in set(self.b) if self.isjunk(item)] if self.isjunk else []
        step = (name, given, named)
        return finish(_mesh__helper.compute("sequence_matcher", junk, self.a, self.b, self.autojunk, step))

    return method


class SequenceMatcher:
    def __init__(self, isjunk: Any = None, a: Any = "", b: Any = "", autojunk: bool = True) -> None:
        self.isjunk, self.a, self.b, self.autojunk = isjunk, a, b, autojunk

    def set_seqs(self, a: Any, b: Any) -> None:
        self.a, self.b = a, b

    def set_seq1(self, a: Any) -> None:
        self.a = a

    def set_seq2(self, b: Any) -> None:
        self.b = b

    ratio = _method("ratio")
    quick_ratio = _method("quick_ratio")
    real_quick_ratio = _method("real_quick_ratio")
    get_opcodes = _method("get_opcodes")
    get_grouped_opcodes = _method("get_grouped_opcodes", iter)
    find_longest_match = _method("find_longest_match", lambda found: Match(*found))
    get_matching_blocks = _method("get_matching_blocks", lambda blocks: [Match(*found) for found in blocks])
