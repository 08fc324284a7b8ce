"""How much a server may send, and the handling of JSON that is nested past that."""

import itertools
import re

from meshtui.values import Json

MAX_FRAME_BYTES = 64 * 1024 * 1024
MAX_PAGES = 2_000
MAX_LIST_ITEMS = 50_000
MAX_INPUT_ROUNDS = 10
MAX_DEFINITION_DEPTH = 100
"""Levels of JSON in one tool's definition. A nested object takes two."""
MAX_FRAME_DEPTH = 400
"""Newer Pythons parse far deeper JSON than the code that then walks it can follow."""

FRAME_TOO_LARGE = f"sent a frame over the limit of {MAX_FRAME_BYTES // 2**20} MiB"

_PARSER_DEPTH = 150
"""Past the limit on a definition, and well within that on a frame."""
_STRING = rb'"(?:[^"\\]++|\\.)*+"?'
_NOT_BRACKETS = re.compile(_STRING + rb'|[^"\[\]{}]++', re.DOTALL)
_TOKENS = re.compile(_STRING + rb"|[\[\]{}]", re.DOTALL)
_STEPS = {ord("["): 1, ord("{"): 1, ord("]"): -1, ord("}"): -1}


def is_too_deep(value: Json, limit: int = MAX_DEFINITION_DEPTH) -> bool:
    level = [value]
    for _ in range(limit):
        children = itertools.chain.from_iterable(node.values() if isinstance(node, dict) else node for node in level)
        level = [child for child in children if isinstance(child, dict | list)]
        if not level:
            return False
    return True


def cut_deep_nesting(data: bytes) -> bytes:
    """JSON text with null in place of whatever no parser would take, so that the rest of a list can be read."""
    brackets = _NOT_BRACKETS.sub(b"", data)
    if max(itertools.accumulate(map(_STEPS.__getitem__, brackets)), default=0) < _PARSER_DEPTH:
        return data
    kept, start, depth = [], 0, 0
    for token in _TOKENS.finditer(data):
        step = _STEPS.get(data[token.start()], 0)
        depth += step
        if (step, depth) == (1, _PARSER_DEPTH):
            kept += [data[start : token.start()], b"null"]
            start = len(data)
        elif (step, depth) == (-1, _PARSER_DEPTH - 1):
            start = token.end()
    return b"".join([*kept, data[start:]])
