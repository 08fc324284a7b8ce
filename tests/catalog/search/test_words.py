import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui.catalog.search.documents import Document
from meshtui.catalog.search.word_index import WordIndex
from meshtui.catalog.search.words import Query
from meshtui.catalog.tool import Tool


async def test_a_tool_is_found_however_its_words_are_written(names):
    for query, first in {
        "what are the warnings?": "get_alerts",
        "closing issues": "close_issue",
        "add an issue": "create_issue",
        "pull request": "mergePullRequest",
        "github": "mergePullRequest",
        "event grid": "eventgrid_topics",
        "config": "eventgrid_topics",
        "forcast": "get_forecast",
        "ｒａｉｎ": "get_forecast",
        "火车票": "find_tickets",
        "票": "find_tickets",
        'NOT "alerts* (': "get_alerts",
    }.items():
        assert (query, (await names(query))[:1]) == (query, [first])


async def test_every_keystroke_of_a_word_finds_its_tool(names):
    for word, tool in {"forecast": "get_forecast", "temperature": "get_forecast", "merge": "mergePullRequest"}.items():
        for end in range(3, len(word) + 1):
            assert await names(word[:end], typing=True) == [tool]
    assert "get_alerts" in await names("a", typing=True)
    assert (await names("issue cl", typing=True))[0] == "close_issue"


async def test_confidence_follows_the_match_and_low_says_what_to_try(mesh):
    for spelling in ("list_issues", "tracker.listIssues"):
        named = await mesh.tools.search(spelling)
        assert (named.tools[0].wire_name, named.confidence, named.advice) == ("list_issues", "high", "")
    assert (await mesh.tools.search("issue")).confidence == "medium"
    for query in ("bake bread in rain or snow", "zebra", "***"):
        vague = await mesh.tools.search(query)
        assert vague.confidence == "low"
        assert "Try other words" in vague.advice or "Say what" in vague.advice


async def test_a_filter_applies_before_the_limit(mesh, configure, names):
    configure(rules={"list_*": "deny"})
    assert await names("list issues", mesh.as_agent("a"), limit=2) in (
        ["create_issue", "close_issue"],
        ["close_issue", "create_issue"],
    )
    assert await names("list issues rain", server_id="weather", limit=1) == ["get_forecast"]


async def test_the_index_follows_notes_and_servers(mesh, names):
    assert await names("picnic") == []
    await mesh.add_note("weather.get_forecast", "Uses kelvin.\n\n## Example Questions\n\n- Good day for a picnic?")
    assert await names("picnic") == await names("kelvin") == ["get_forecast"]
    await mesh.add_note("weather.get_forecast", "Uses celsius.")
    assert await names("picnic") == []
    mesh.config_editor.set_enabled("tracker", False)
    mesh.config_editor.remove_server("weather")
    assert await names("issue rain celsius") == []


async def test_a_cancelled_search_leaves_the_index_whole(names):
    first = asyncio.create_task(names("iss", typing=True))
    await asyncio.sleep(0)
    first.cancel()
    assert await names("rain") == ["get_forecast"]


def test_example_questions_end_at_the_next_heading():
    note = "## example questions\n1. One?\n\n* Two?\n## Fields\n- three"
    assert Document(Tool("s", "t", "s", "t", {}), note).questions == ["One?", "Two?"]


ANY_TEXT = st.text(st.characters() | st.sampled_from('"*^:(){}-+\0\ud800火 '), max_size=20)


@given(ANY_TEXT, st.booleans())
def test_any_text_is_a_valid_query_and_a_valid_description(text, typing):
    index, query = WordIndex(), Query.parse(f"needle {text}", typing=typing)
    index.replace("s", [Document(Tool("s", "needle", "s", "needle", {"description": text}), text)])
    assert list(index.scores(query)) == [1]
    assert 0 < index.coverage(query, 1) <= 1
    index.replace("s", [])
    assert index.scores(query) == {}


@pytest.mark.parametrize("schema", [None, 3, {"properties": [1]}, {"properties": {"a": True, "b": {"enum": [{}]}}}])
def test_a_malformed_tool_is_still_found_by_name(schema):
    index = WordIndex()
    index.replace("s", [Document(Tool("s", "odd", "s", "odd", {"description": 1, "inputSchema": schema}))])
    assert list(index.scores(Query.parse("odd"))) == [1]
