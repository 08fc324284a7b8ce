import json

import pytest

from meshtui.workspace.importing import read_file, read_pasted


def pasted(root, **entry):
    return read_pasted(json.dumps({"mcpServers": {"a": entry, "other": {"command": "x"}}}), root)


@pytest.mark.parametrize(
    "command",
    [
        "meshtui serve",
        ["/opt/my tools/meshtui", "-C", "/work/shop", "--trust", "serve"],
        ["C:\\Tools\\MeshTUI.EXE", "-CC:\\shop", "serve"],
        "python3.12 -P -m meshtui serve",
        "py -3 -mmeshtui serve",
        "python src/meshtui/__main__.py serve",
        "uvx meshtui@latest serve",
        "uvx --from 'meshtui[semantic]==1.0' meshtui serve",
        "uv run --directory /src/meshtui meshtui serve",
        "pipx run 'meshtui[semantic]' serve",
        ["cmd", "/c", "meshtui", "serve"],
        ["cmd.exe", "/d", "/c", '"C:\\My Tools\\meshtui.exe" -C C:\\shop serve'],
        ["bash", "-lc", "cd /work/shop && exec meshtui serve"],
        ["powershell", "-Command", "& 'C:\\Tools\\meshtui.exe' serve"],
        "meshtui tap -- meshtui serve",
        ["sh", "-c", "meshtui serve; echo done"],
        ["sh", "-c", "cd /shop;(/opt/meshtui serve>log)"],
        "env A=1 /opt/meshtui serve",
        "corp-run --quiet /opt/venv/bin/meshtui serve",
    ],
    ids=str,
)
def test_the_gateway_is_skipped_however_it_is_spelled(tmp_path, command):
    imported = pasted(tmp_path, command=command)
    assert [entry.id for entry in imported.entries] == ["other"]
    assert "own gateway" in imported.skipped[0]


@pytest.mark.parametrize(
    ("command", "real"),
    [
        ("meshtui -C /shop tap --name a -- npx -y srv -- --x", "npx -y srv -- --x"),
        ("uvx meshtui tap --name=a srv serve", "srv serve"),
        ("cmd /c python -m meshtui tap -- srv", "srv"),
        ("env A=1 meshtui tap -- meshtui tap -- srv", "env A=1 srv"),
        ("sh -c 'A=1 exec meshtui tap -- srv'", "env A=1 srv"),
        ("uv run --directory /src/meshtui serve", "uv run --directory /src/meshtui serve"),
        ("npx fs /src/meshtui serve", "npx fs /src/meshtui serve"),
        ("python fs.py meshtui serve", "python fs.py meshtui serve"),
        ("files ../meshtui tap x", "files ../meshtui tap x"),
        ("meshtui mock serve", "meshtui mock serve"),
    ],
)
def test_a_tap_gives_way_to_its_server_and_other_commands_stay(tmp_path, command, real):
    assert pasted(tmp_path, command=command).entries[0].settings == {"command": real.split()}


def test_a_tapped_server_keeps_its_folder(tmp_path):
    for folder, cwd in ((tmp_path, None), (tmp_path / "api", "api"), ("/srv", "/srv")):
        entry = pasted(tmp_path, command="meshtui", args=["tap", "--cwd", str(folder), "--", "srv"]).entries[0]
        assert (entry.settings["command"], entry.settings.get("cwd")) == (["srv"], cwd)


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ({"command": "/opt/My App/bin/srv", "args": []}, ["/opt/My App/bin/srv"]),
        ({"command": "/opt/app/My Server", "args": ["-x"]}, ["/opt/app/My Server", "-x"]),
        ({"command": "~/My App/srv --stdio"}, ["~/My App/srv", "--stdio"]),
        ({"command": "C:\\My App\\node.exe C:\\srv.js", "args": []}, ["C:\\My App\\node.exe", "C:\\srv.js"]),
        ({"command": "npx -y @org/srv", "args": []}, ["npx", "-y", "@org/srv"]),
        ({"command": "uv run", "args": ["srv"]}, ["uv", "run", "srv"]),
        ({"command": "bin/python src/srv.py", "args": []}, ["bin/python", "src/srv.py"]),
    ],
    ids=str,
)
def test_a_path_with_spaces_is_told_from_a_command_line(tmp_path, write, entry, words):
    write("bin/python", "")
    assert pasted(tmp_path, **entry).entries[0].settings["command"] == words


@pytest.mark.parametrize(
    ("command", "names"),
    [
        ("docker run -i --rm -e SHOP_KEY -v a:b --env=REGION -e OWN -e SET=1 image -e AFTER", ["SHOP_KEY", "REGION"]),
        ("cmd /c podman.exe run -ie SHOP_KEY image", ["SHOP_KEY"]),
        ("sh -c 'DIR=$HOME; srv $DIR --key $SHOP_KEY ${FILLED}'", ["SHOP_KEY"]),
        ("srv run -e MODE x", None),
    ],
)
def test_the_variables_that_a_command_relies_on_are_passed_with_a_note(tmp_path, command, names):
    entry = pasted(tmp_path, command=command, env={"OWN": "1"}).entries[0]
    assert entry.settings.get("pass_env") == names
    assert any("pass_env" in note for note in entry.dropped) == bool(names)


def test_a_clients_own_variables_are_filled_in_or_noted(tmp_path, write, home):
    entry = {"command": "${CLAUDE_PLUGIN_ROOT}/srv", "args": ["${CLAUDE_PROJECT_DIR:-.}", "${user_config.region}"]}
    for name in ("~/plugin/.mcp.json", "~/plugin/.claude-plugin/plugin.json"):
        [read] = read_file(write(name, {"mcpServers": {"a": entry}}), tmp_path).entries
        assert read.settings["command"] == [f"{home / 'plugin'}/srv", "${MESHTUI_WORKSPACE}", "${USER_CONFIG_REGION}"]
        assert "Set the variable USER_CONFIG_REGION" in read.dropped[1]
    for source in (pasted(tmp_path, **entry), read_file(write(".mcp.json", {"mcpServers": {"a": entry}}), tmp_path)):
        assert "Set the variable CLAUDE_PLUGIN_ROOT" in source.entries[0].dropped[0]
