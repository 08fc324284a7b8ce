"""A call's few short keywords skip the converter, and must come out as if they had not."""

import math

import pytest

from meshtui.errors import ArgumentError
from meshtui.sandbox import values


@pytest.mark.parametrize("keywords", [{}, {"text": 'é"\n', "n": -(2**63), "flag": True}, {"n": 1, "pair": (1, 2)}])
async def test_they_are_what_the_converter_gives(keywords):
    args, kwargs, _ = await values.take_arguments((), keywords)
    assert (values.to_argument(args), values.to_argument(kwargs)) == ([], values.to_argument(keywords))


@pytest.mark.parametrize("value", [math.nan, b"bytes", 2**14_000, "x" * 2_001], ids=["nan", "bytes", "integer", "text"])
async def test_they_are_refused_where_the_converter_refuses(value, monkeypatch):
    monkeypatch.setattr(values, "MAX_CHARACTERS", 2_000)
    args, _, _ = await values.take_arguments((), {"value": value})
    with pytest.raises(ArgumentError, match="Nothing was sent"):
        values.to_argument(args)
