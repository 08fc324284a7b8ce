import pytest

from meshtui.errors import UsageError
from meshtui.tui.explore.server_fields import Editing, suggest_id


def hide(text):
    return text.replace("swordfish", "•••")


@pytest.mark.parametrize(
    "settings",
    [
        {"command": "npx -y", "args": ["a b", "it's", ""], "env": {"A": " x=1 ", "B": ""}, "type": "stdio"},
        {
            "url": "https://u:swordfish@example.com/mcp",
            "type": "sse",
            "headers": {"K": "a: b"},
            "oauth": {"scopes": ["a"]},
        },
        {"inline": "web", "allow_hosts": ["localhost"], "timeout": 5.0, "enabled": False},
        {"openapi": "spec.yaml", "base_url": "http://localhost", "paths": ["."], "protocol": "legacy"},
    ],
)
def test_settings_that_are_not_touched_stay_as_they_were(settings, tmp_path):
    editing = Editing(settings, tmp_path, hide)
    assert "swordfish" not in str(editing.fields())
    assert editing.settings(editing.fields(), editing.kind) == settings


def test_another_kind_drops_the_old_source_and_keeps_the_rules(tmp_path):
    editing = Editing({"command": "x", "args": ["y"], "env": {"A": "1"}, "tools": {"*": "read"}}, tmp_path, hide)
    fields = editing.fields() | {"url": " ws://localhost ", "headers": ["K:  v"]}
    assert editing.settings(fields, "URL") == {"url": "ws://localhost", "headers": {"K": "v"}, "tools": {"*": "read"}}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"command": " "}, "Fill in command"),
        ({"command": "run 'a"}, "no closing quotation"),
        ({"command": "run ••• --more"}, "hides a secret"),
        ({"command": "run", "env": ["A=1", "A=2"]}, "A is given twice"),
        ({"command": "run", "env": ["A=1\nB=2"]}, "one to an item"),
    ],
)
def test_a_mistake_is_named(fields, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        Editing({"command": "run swordfish"}, tmp_path, hide).settings(fields, "Command")


@pytest.mark.parametrize(
    ("settings", "name"),
    [
        ({"command": ["npx", "-y", "@modelcontextprotocol/server-filesystem@latest", "."]}, "filesystem"),
        ({"command": ["npx", "@playwright/mcp@latest"]}, "playwright"),
        ({"command": ["/opt/mcp/bin/python", "tools/weather.py"]}, "weather"),
        ({"command": ["uvx", "mcp-server-git"]}, "git"),
        ({"url": "https://mcp.example.com/mcp"}, "example"),
        ({"url": "http://127.0.0.1:8000/mcp"}, "local"),
        ({"inline": "filesystem"}, "filesystem"),
    ],
)
def test_a_blank_id_is_taken_from_the_source(settings, name):
    assert suggest_id(settings) == name
