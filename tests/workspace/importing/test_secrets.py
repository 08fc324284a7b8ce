import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui.workspace.config.editing import check_server
from meshtui.workspace.config.launch import resolve_launch
from meshtui.workspace.config.variables import literal
from meshtui.workspace.importing import apply_import, plan_import, read_pasted
from meshtui.workspace.importing.credentials import find_secrets
from meshtui.workspace.importing.moving import store_secrets
from meshtui.workspace.masking import Masker
from meshtui.workspace.paths import Workspace
from meshtui.workspace.scratch import editor_for

KEY = "hunter2Hunter2hunter2"
ENCODED = base64.b64encode(json.dumps({"apiKey": KEY}).encode()).decode()


def run(*words, **more):
    return {"command": "srv", "args": list(words), **more}


@pytest.mark.parametrize(
    "entry",
    [
        run("--config", json.dumps({"region": "eu", "apiKey": KEY})),
        run("--config=" + json.dumps({"db": {"pass": f'a "b" \\ é {KEY}'}, "tokens": [KEY + "2"]})),
        run("--config", json.dumps(json.dumps({"accessKey": KEY}))),
        run(json.dumps({"inner": json.dumps({"secret": KEY}), "args": ["--token", KEY[::-1]]})),
        run(json.dumps([{"name": "API_KEY", "value": KEY}])),
        run(f"{{apiKey: '{KEY}'}}"),
        run("-e", f"DB_PASSWORD=a&b; c {KEY}"),
        run(f"--env=SHOP_KEY={KEY}", f"-Dshop.api.key={KEY}2"),
        run("--header", f"Authorization: Bearer {KEY}", "-H", f"Cookie: a=1; session={KEY}2"),
        run(f"--header=X-Api-Key:{KEY}"),
        run("--headers", "X-Api-Key", KEY),
        run("-u", f"me:{KEY}"),
        run(f"postgres://me:p@ss/{KEY}@db/shop"),
        run(f"Server=db;User Id=me;Pwd=two {KEY};Port=1"),
        run(KEY, env={"API_KEY": KEY}),
        run(env={"HEADERS": json.dumps({"X-Shop": f"Bearer {KEY}"}), "TOKEN": f"${{TOKEN:-{KEY}2}}"}),
        {
            "command": "sh",
            "args": ["-c", f"API_KEY='a {KEY}' exec srv --token {KEY}2 --config '{{\"pat\": \"{KEY}3\"}}'"],
        },
        {"command": "cmd", "args": ["/c", f'srv --config "{{\\"apiKey\\": \\"{KEY}\\"}}"']},
        {"url": f"https://{KEY}@host/mcp"},
        run("--key", KEY, json.dumps({"key": KEY[::-1]})),
        run(env={"AWS_SECRET_ACCESS_KEY": f"/K7b/{KEY}", "DB_PASSWORD": f"/abc/d+{KEY[::-1]}"}),
        run("--dsn", f"root:{KEY}@tcp(db:3306)/app", f"jdbc:oracle:thin:scott/{KEY[::-1]}@db:1521/X"),
        run(env={"ORACLE_CONNECTION_STRING": f"scott/{KEY}@ORCL", "NEO4J_AUTH": f"neo4j/{KEY[::-1]}"}),
        run(env={"ALERTS": f"https://hooks.chat.test/services/T0/{KEY}"}),
        {"url": f"https://host/runtime/webhooks/mcp/sse?code={KEY}=="},
        {"url": f"https://host/mcp?sig={KEY}&x=1&accessKey={KEY}2"},
        {"url": f"https://host/mcp?config={ENCODED}"},
        {"url": f"https://host/mcp?config={quote(json.dumps({'apiKey': KEY}))}"},
    ],
    ids=lambda entry: json.dumps(entry.get("args") or entry).replace(KEY, "K")[:50],
)
def test_a_secret_is_moved_wherever_it_stands_and_the_server_gets_the_same_text(tmp_path, entry):
    workspace = Workspace(tmp_path)
    editor, source = editor_for(workspace), read_pasted(json.dumps(entry), tmp_path)
    [planned] = (plan := plan_import([source], editor.current)).entries
    apply_import(plan, editor, workspace, move_secrets=True)
    stored, mask = editor.current.servers[planned.id], Masker()
    launch = resolve_launch(planned.id, stored, tmp_path)
    assert launch.settings == resolve_launch(planned.id, check_server("a", planned.settings), tmp_path).settings
    mask.add_server(stored, launch)
    seen = workspace.config_file.read_text() + planned.summary + mask(" ".join(launch.command))
    assert [part for part in (KEY, KEY[::-1], ENCODED) if part in seen] == []
    assert plan_import([source], editor.current).new == []


def test_what_is_no_secret_stays():
    words = [
        *("docker", "run", "-e", "API_KEY", "mcp/shop", "--no-auth", "/data", "--auth", "oauth", "--token-file", "t"),
        *("--config", '{"maxTokens": "100000", "sortKey": "name", "apiKey": "${KEY}"}', "-u", "1000:1000000"),
        *(
            "--key",
            "${KEY:-}",
            "--header",
            "Authorization: Bearer ${TOKEN}",
            "@org/token-server@1.2.3",
            "org/secrets:beta",
        ),
        *("http://host:3000/@org/mcp", f"git+https://host/repo/{'a1' * 20}", "ssh://git@host/repo"),
    ]
    env = {"PWD": "/home/me/x", "TOKENIZER": "cl100k_base", "GOOGLE_APPLICATION_CREDENTIALS": "C:\\keys\\a.json"}
    assert find_secrets("a", {"command": words, "env": env}) == []


@pytest.mark.parametrize(
    ("entry", "is_noted"),
    [
        (run(json.dumps({"key": "customer_id", "keys": ["id", "title"], "auth": "sso"}), "--key", "orders2024"), False),
        (run(env={"JIRA_PROJECT_KEYS": "PLATFORM", "PWD": "/workspace", "API_KEY": "op://Private/x/key"}), False),
        (run("git+ssh://git@git.corp.test:team/srv.git@v1.2", "org/srv:1@sha256:12ab", "sk-learn-mcp-server"), False),
        (run("--header", "Authorization:${AUTH}", "-H", "X-Key: Bearer ${AUTH}", env={"AUTH": "${MINE}"}), False),
        ({"command": "sh", "args": ["-c", 'A_TOKEN=`gh auth token` srv --token $S3_TOKEN --secret "$my_2"']}, False),
        ({"url": "https://api.corp.test/DataPlatformServices2024/mcp"}, False),
        ({"url": "https://host/3f2b8c1e-1111-4222-8333-444455556666/mcp"}, True),
        (run(f"https://host/packages/{'0f3a' * 15}/srv.whl", f"https://host/spreadsheets/d/{KEY}/edit"), True),
        (run("run", "-u", "node:nodegroup", env={"SHOP_KEYS": "opensesame"}), True),
    ],
    ids=lambda value: json.dumps(value)[-40:],
)
def test_a_value_stays_without_good_evidence_and_a_doubt_gets_a_note(tmp_path, entry, is_noted):
    [read] = read_pasted(json.dumps(entry), tmp_path).entries
    assert (read.secrets, any("may be a secret" in note for note in read.dropped)) == ([], is_noted)


@given(st.lists(st.sampled_from([*"$\"'\\{}#=: \n\r\té“”", "${A}", "$${A}", "${A:-b}", "sk-" + KEY])).map("".join))
def test_any_text_reaches_the_server_unchanged(tmp_path_factory, text):
    workspace = Workspace(tmp_path_factory.mktemp("any"))
    words = ["srv", "--token", text, json.dumps({"password": text, "x": text}), f"a{text}"]
    settings = {"command": list(map(literal, words))}
    secrets = {"a": find_secrets("a", settings)}
    moved = store_secrets({"a": settings}, secrets, editor_for(workspace).current, workspace)["a"]
    launch = resolve_launch("a", check_server("a", moved), workspace.root)
    assert (launch.command, launch.problem) == (words, None)


@pytest.mark.long
def test_add_moves_secrets_unless_told_to_keep_them(project):
    project.cli("add", "moved", "--env", "A=${A:-1}", "--", f"srv --config '{json.dumps({'apiKey': KEY})}'")
    assert KEY not in project.config_file.read_text()
    config = editor_for(Workspace(project.root)).current.servers["moved"]
    assert config.command == ["srv", "--config", '{"apiKey": "${MOVED_API_KEY}"}']
    assert resolve_launch("moved", config, project.root).command[2] == json.dumps({"apiKey": KEY})
    project.cli("add", "kept", "--keep-secrets", "--url", "http://127.0.0.1:1/", "--header", f"X-Key: {KEY}")
    assert KEY in project.config_file.read_text()


def test_a_plain_word_in_a_variable_that_is_called_a_key_is_moved():
    [secret] = find_secrets("shop", {"env": {"SHOP_KEY": "opensesame"}})
    assert secret.value == "opensesame"
