import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from meshtui import Mesh
from meshtui.errors import ServerError
from meshtui.workspace.config.env_files import append_values, read_values
from meshtui.workspace.config.launch import resolve_launch
from meshtui.workspace.config.settings import ServerConfig
from meshtui.workspace.config.variables import Expander, literal
from meshtui.workspace.masking import MASK, Masker
from meshtui.workspace.scratch import scratch_workspace


@pytest.fixture
def launch(tmp_path):
    return lambda **settings: resolve_launch("a", ServerConfig(**settings), tmp_path)


@pytest.mark.parametrize(
    ("text", "expanded"),
    [
        ("x${SET}y", "xvy"),
        ("${env:SET}", "v"),
        ("${UNSET:-a:b}", "a:b"),
        ("${EMPTY:-d}|${EMPTY}", "d|"),
        ("${SET:-${UNSET}}", "v"),
        ("${UNSET:-${SET}/x}", "v/x"),
        ("$${SET} $SET", "${SET} $SET"),
        ("${TRICK}", "${SET}"),
    ],
)
def test_variables_expand_once(text, expanded):
    expander = Expander({"SET": "v", "EMPTY": "", "TRICK": "${SET}"})
    assert (expander.expand(text), expander.missing) == (expanded, [])


@given(st.lists(st.sampled_from(["$", "${", "}", "A", ":-", "env:", " "])).map("".join))
def test_any_text_can_be_written_so_that_it_does_not_expand(text):
    assert Expander({"A": "x"}).expand(literal(text)) == text


async def test_a_missing_variable_disables_only_its_server_and_is_named(project):
    project.configure({"good": project.mock, "bad": project.mock | {"env": {"K": "${NO_SUCH_VARIABLE}"}}})
    async with Mesh.open(project.root) as mesh:
        with pytest.raises(ServerError, match="NO_SUCH_VARIABLE is not set"):
            await mesh.call("bad", "echo")
        assert await mesh.tools.look_up("good.echo")


def test_a_variable_is_never_split_into_words(launch, monkeypatch):
    monkeypatch.setenv("WORD", "a b; c")
    assert launch(command="run ${WORD} 'x y'").command == ["run", "a b; c", "x y"]


@pytest.mark.parametrize(
    ("command", "words"), [("/My Apps/run", ["/My Apps/run", "x"]), ("npx -y", ["npx", "-y", "x"])]
)
def test_a_command_beside_args_may_be_a_path_with_spaces(launch, command, words):
    assert launch(command=command, args=["x"]).command == words


def test_a_url_that_a_variable_spoils_is_a_problem_of_its_server(launch, monkeypatch):
    monkeypatch.setenv("ADDRESS", "example.com")
    assert "${ADDRESS}" in launch(url="${ADDRESS}").problem


def test_a_child_gets_the_base_and_what_its_settings_name(launch, tmp_path, monkeypatch):
    monkeypatch.setenv("OTHER_SECRET", "x")
    monkeypatch.setenv("UV_CACHE_DIR", "cache")
    (tmp_path / ".env").write_bytes(b'\xef\xbb\xbf# note\r\nexport A = "one two"  # why\r\nB=file\r\n')
    append_values(tmp_path / ".meshtui/state/secrets.env", {"MINE": "m", "THEIRS": "t"})
    env = {"B": "${A}", "C": "${MINE}", "D": "${MESHTUI_WORKSPACE}"}
    given = launch(command="x", env_file=".env", pass_env="UV_*", env=env).environment
    assert [given[name] for name in ("A", "B", "C", "D")] == ["one two", "one two", "m", str(tmp_path)]
    assert {"PATH", "UV_CACHE_DIR"} <= set(given)
    assert not {"OTHER_SECRET", "THEIRS"} & set(given)


@pytest.mark.parametrize(
    ("text", "problem"),
    [(None, "Create it"), ('A=1\n\nB="open', "line 3: should be NAME=value"), ("A=“x”", "line 1: has curly quotes")],
)
def test_a_faulty_env_file_is_named(launch, tmp_path, text, problem):
    if text:
        (tmp_path / ".env").write_text(text, encoding="utf-8")
    assert problem in launch(command="x", env_file=".env").problem


@given(st.lists(st.sampled_from([*"\\\"'\n\r#$ n=é“", "${A}"]), min_size=1).map("".join))
def test_any_secret_survives_the_secrets_file(value):
    with scratch_workspace("secrets") as workspace:
        append_values(workspace.secrets_file, {"A": value})
        append_values(workspace.secrets_file, {"B": "after"})
        assert read_values(workspace.secrets_file) == {"A": value, "B": "after"}


def masker(tmp_path, **settings):
    config, mask = ServerConfig(**settings), Masker()
    mask.add_server(config, resolve_launch("a", config, tmp_path))
    return mask


@pytest.mark.parametrize(
    "settings",
    [
        {"command": "x", "env": {"ANY": "${HIDDEN}"}},
        {"command": "x", "env": {"ANY": "${UNSET:-${HIDDEN}}"}},
        {"command": "x", "env": {"API_KEY": "correct-horse"}},
        {"command": "x --api-key correct-horse"},
        {"command": "x --token=correct-horse"},
        {"command": "x postgres://me:correct-horse@db/x"},
        {"url": "http://h", "headers": {"Authorization": "Bearer correct-horse"}},
        {"url": "http://h", "headers": {"X-Team": "${HIDDEN}"}},
        {"url": "http://correct-horse@h"},
        {"url": "http://h/?x=${HIDDEN}"},
        {"url": "http://h/?x=1&api_key=correct-horse"},
    ],
)
def test_a_credential_is_masked_wherever_the_config_puts_it(tmp_path, monkeypatch, settings):
    monkeypatch.setenv("HIDDEN", "correct-horse")
    assert masker(tmp_path, **settings).value({"a": ["is correct-horse."]}) == {"a": [f"is {MASK}."]}


def test_short_values_and_paths_stay_readable(tmp_path, monkeypatch, home):
    monkeypatch.setenv("LEVEL", "info")
    mask = masker(tmp_path, command="x", env={"A": "${LEVEL}", "B": "${HOME}/x", "C": "${MESHTUI_WORKSPACE}"})
    assert mask(text := f"info {home} {tmp_path}") == text


def test_a_secret_is_masked_inside_json_inside_json():
    mask = Masker()
    mask.add(['pa"ss\\wörd!'])
    frame = json.dumps({"text": json.dumps(['pa"ss\\wörd!'])})
    assert json.loads(json.loads(mask(frame))["text"]) == [MASK]


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"command": ["python", "~/m.py", "~"]}, ["python", "HOME/m.py", "HOME"]),
        ({"command": "~/run", "args": ["${UNSET:-~/e}"]}, ["HOME/run", "HOME/e"]),
        ({"command": "run --dir=~/d -v ~/a:/a"}, ["run", "--dir=HOME/d", "-v", "HOME/a:/a"]),
        ({"command": ["run", "~1.2", "a/~/b", "--sep=~", "${TOKEN}"]}, ["run", "~1.2", "a/~/b", "--sep=~", "~/secret"]),
        ({"command": "ssh host ~/bin/server"}, ["ssh", "host", "~/bin/server"]),
    ],
)
def test_a_leading_tilde_is_the_home_folder(launch, home, monkeypatch, settings, words):
    monkeypatch.setenv("TOKEN", "~/secret")
    given = launch(**settings, env={"DATA": "~/data"})
    assert given.command == [word.replace("HOME", str(home)) for word in words]
    assert given.environment["DATA"] == f"{home}/data"
