import pytest

from meshtui.trust.policy import rule_for
from meshtui.workspace.config.parsing import parse_config
from meshtui.workspace.config.settings import Config
from meshtui.workspace.importing import plan_import, read_found

TOOLS = ("get", "get_secret", "drop", "drop_all")
SHOP = {"mcpServers": {"shop": {"command": "shop"}}}
OPEN = {"mcp": {"shop": {"type": "local", "command": ["shop"]}}}
ZED = {"context_servers": {"shop": {"command": "shop"}}}


def planned(root, existing=None):
    return plan_import(read_found(root), existing or Config())


def denied(entry):
    return " ".join(tool for tool in TOOLS if rule_for(entry.settings.get("tools", {}), tool) == "deny")


def opencode(**settings):
    return {"opencode.json": OPEN | settings}


def claude(name, *rules):
    return {".mcp.json": SHOP, name: {"permissions": {"deny": ["Bash(rm *)", "mcp__other", *rules]}}}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (opencode(tools={"shop_drop": False, "other_get": False, "bash": False}), "drop"),
        (opencode(tools={"sh*": False, "shop_get": True}), "get_secret drop drop_all"),
        (opencode(permission={"*_drop*": "deny", "shop_get_secret": {"*": "deny"}}), "get_secret drop drop_all"),
        (opencode(permission={"shop_get": "allow", "shop_*": "deny"}), "get get_secret drop drop_all"),
        (opencode(permission={"*": "deny", "shop_*": "allow", "shop_drop": "deny"}), "drop"),
        (opencode(permission="deny"), "get get_secret drop drop_all"),
        (opencode(tools={"shop_drop*": False}, permission={"*": "ask"}), "drop drop_all"),
        (opencode(permissions=[{"action": "shop_drop", "resource": "*", "effect": "deny"}]), "drop"),
        ({"~/.config/opencode/opencode.json": OPEN, "opencode.json": {"tools": {"shop_drop": False}}}, "drop"),
        (claude(".claude/settings.local.json", "mcp__shop__drop"), "drop"),
        (claude("~/.claude/settings.json", "mcp__*__drop*", "mcp__shop__get(id:1)"), "get drop drop_all"),
        (claude(".claude/settings.json", "mcp__shop"), "get get_secret drop drop_all"),
        (
            {
                "~/.gemini/settings.json": SHOP,
                ".gemini/settings.json": {"tools": {"exclude": ["mcp_shop_get", "shop__drop"]}},
                "~/.gemini/policies/a.toml": '[[rule]]\nmcpName = "shop"\ntoolName = "drop_all"\ndecision = "deny"',
            },
            "get drop drop_all",
        ),
        ({".cursor/mcp.json": SHOP, ".cursor/cli.json": {"permissions": {"deny": ["Mcp(shop:drop)"]}}}, "drop"),
        (
            {
                ".zed/settings.json": ZED
                | {"agent": {"profiles": {"write": {"context_servers": {"shop": {"tools": {"get": False}}}}}}},
                "~/.config/zed/settings.json": {
                    "agent": {"tool_permissions": {"tools": {"mcp:shop:drop": {"default": "deny"}}}}
                },
            },
            "get drop",
        ),
        (
            {
                "~/.config/goose/config.yaml": "extensions:\n  shop: {cmd: shop}",
                "~/.config/goose/permission.yaml": "user:\n  never_allow: [shop__drop]",
            },
            "drop",
        ),
        (
            {
                ".codex/config.toml": '[mcp_servers.shop]\ncommand = "shop"\n'
                'enabled_tools = ["get", "drop", "drop_all"]\ndisabled_tools = ["drop_*"]\ntools.get.enabled = false'
            },
            "get get_secret drop_all",
        ),
        ({".mcp.json": SHOP} | opencode(tools={"shop_drop": False}), "drop"),
    ],
    ids=lambda value: value if isinstance(value, str) else list(value)[-1],
)
def test_what_a_client_denies_stays_denied(tmp_path, write, files, expected):
    for name, content in files.items():
        write(name, content)
    [entry] = planned(tmp_path).new
    assert denied(entry) == expected
    assert set(entry.settings["tools"].values()) <= {"deny", "write"}


@pytest.mark.parametrize(
    ("settings", "expected", "note"),
    [
        ({"agent": {"plan": {"tools": {"shop_drop": False}}}}, "", "Only the agent plan is denied drop"),
        ({"permission": {"shop_*": "deny", "shop_get*": "allow"}}, " ".join(TOOLS), "get* stays denied"),
    ],
)
def test_a_rule_with_no_counterpart_gets_a_note(tmp_path, write, settings, expected, note):
    write("opencode.json", OPEN | settings)
    [entry] = planned(tmp_path).new
    assert (denied(entry), note in entry.dropped[0]) == (expected, True)


def test_a_denial_that_a_server_here_lacks_is_named(tmp_path, write):
    write("opencode.json", OPEN | {"tools": {"shop_drop": False, "shop_get": False}})
    existing = parse_config('[servers.mine]\ncommand = "shop"\ntools = { get = "deny" }', "config")
    [entry] = planned(tmp_path, existing).entries
    assert entry.dropped == ['Add "deny" rules under [servers.mine.tools] for what only this entry denies: drop.']


def test_a_server_is_not_imported_while_the_file_of_its_denials_is_broken(tmp_path, write):
    write(".mcp.json", SHOP)
    write(".claude/settings.json", '{"permissions": {"deny": ["mcp__shop"}}')
    plan = planned(tmp_path)
    assert (plan.entries, "settings.json: not valid JSON" in plan.skipped[0]) == ([], True)


def test_a_moved_config_folder_is_followed(tmp_path, write, monkeypatch):
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(tmp_path / "moved"))
    write("~/.claude.json", {"mcpServers": {"unused": {"command": "x"}}})
    write("moved/.claude.json", {"mcpServers": SHOP["mcpServers"] | {"banned": {"command": "y"}}})
    settings = {"permissions": {"deny": ["mcp__shop__drop"]}, "deniedMcpServers": [{"serverName": "banned"}]}
    write("moved/settings.json", settings)
    assert {entry.id: entry.settings for entry in planned(tmp_path).new} == {
        "shop": {"command": ["shop"], "tools": {"drop": "deny"}},
        "banned": {"command": ["y"], "enabled": False},
    }
