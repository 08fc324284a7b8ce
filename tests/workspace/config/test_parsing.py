import codecs

import pytest

from meshtui.errors import ConfigError
from meshtui.events import ConfigChanged, Events
from meshtui.workspace.config.codemesh import parse_codemesh
from meshtui.workspace.config.parsing import parse_config
from meshtui.workspace.config.source import ConfigSource
from meshtui.workspace.files import MAX_FILE_BYTES, read_text
from meshtui.workspace.paths import Workspace


@pytest.mark.parametrize(
    ("text", "place", "fix"),
    [
        ("[policy]\nmode = queue", "line 2", "Put text in quotes"),
        ("[policy]\nmode = “queue”", "line 2", "curly quotes"),
        ('[servers.a]\ncommand = "C:\\Users\\x"', "line 2", "single quotes"),
        ('[servers.a]\ncommand = "x"\n[servers.a]', "line 3", "appears twice"),
        ('{"mcpServers": {}}', "line 1", "meshtui import"),
        ('[policy]\nmode = "qeue"', "policy.mode", "Did you mean queue?"),
        ('[policy]\nmode = "AUDIT"', "policy.mode", "Did you mean audit?"),
        ("```toml\n[policy]\n```", "line 1", "Remove the ```"),
        ('[servers.a]\ncomand = "x"', "servers.a.comand", "Did you mean command?"),
        ('[mcpServers.a]\ncommand = "x"', "mcpServers", "Did you mean servers?"),
        ('[servers.a]\ncommand = "x"\ndisabled = true', "servers.a.disabled", "Did you mean enabled?"),
        ("[servers.a]", "servers.a", "needs one of command, url"),
        ('[servers.a]\ncommand = "x"\nurl = "http://h"', "servers.a", "has command and url"),
        ('[servers.a]\nurl = "example.com"', "servers.a", "must start with http://"),
        ("[servers.a]\ncommand = 3", "servers.a.command", "list of words"),
        ('[servers.a]\ncommand = "x \'y"', "servers.a.command", "closing quotation"),
        ('[servers.a]\ncommand = "x"\nenv = { V = 1.10 }', "servers.a.env.V", "in quotes"),
        ('[servers.a]\ncommand = "x"\ntools = { rm = "denied" }', "servers.a.tools.rm", "Did you mean deny?"),
        ('[[servers]]\ncommand = "x"', "servers", "[servers.NAME]"),
        ("a = " + "[" * 5000, "config.toml", "nested too deeply"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_names_its_file_its_place_and_its_fix(text, place, fix):
    with pytest.raises(ConfigError) as raised:
        parse_config(text, "config.toml")
    assert str(raised.value).startswith("config.toml")
    assert place in str(raised.value)
    assert fix in str(raised.value)


def test_a_syntax_error_does_not_quote_the_value():
    with pytest.raises(ConfigError) as raised:
        parse_config("[servers.a.env]\nTOKEN = hunter2hunter2", "config.toml")
    assert "TOKEN" in str(raised.value)
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"servers": {}}', "should be a list"),
        ('{"servers": [{"command": ["x"]}]}', r'servers\[0\]: needs an "id"'),
        ('{"servers": [{"id": "a", "url": "http://h"}, {"id": "a"}]}', "appears twice"),
        ('{\n"servers" []}', "line 2"),
    ],
)
def test_a_mistake_in_codemeshs_config_is_named(text, message):
    with pytest.raises(ConfigError, match=message):
        parse_codemesh(text, "config.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_alike_however_it_was_saved(tmp_path, encoding):
    (tmp_path / "f").write_bytes("# é\r\na = 1\r\n".encode(encoding))
    assert read_text(tmp_path / "f") == "# é\na = 1\n"


@pytest.mark.parametrize(
    ("data", "message"),
    [(codecs.encode("a = 1\n# é", "cp1252"), "line 2: not UTF-8"), (b" " * (MAX_FILE_BYTES + 1), "limit of 16 MiB")],
    ids=["legacy encoding", "too large"],
)
def test_an_unreadable_file_is_refused_with_its_cause(tmp_path, data, message):
    (tmp_path / "f").write_bytes(data)
    with pytest.raises(ConfigError, match=message):
        read_text(tmp_path / "f")


def test_the_last_good_config_holds_while_the_file_is_broken_or_gone(project):
    events, changes = Events(), []
    source = ConfigSource(Workspace(project.root), events)
    events.subscribe(ConfigChanged, changes.append)
    good = source.refresh()
    for damage in (lambda: project.config_file.write_text("[oops"), project.config_file.unlink):
        damage()
        assert source.refresh() is source.refresh() is good
        assert source.error
    project.configure()
    assert (source.refresh(), source.error, len(changes)) == (good, None, 3)


def test_the_nearest_workspace_is_found_from_below(tmp_path):
    for folder in (".meshtui", "inner/.codemesh", "inner/src"):
        (tmp_path / folder).mkdir(parents=True)
    assert Workspace.require(tmp_path / "inner/src").root == tmp_path / "inner"


@pytest.mark.parametrize("timeout", ["30000", '"30000"'])
def test_codemeshs_timeout_is_in_milliseconds_even_in_quotes(timeout):
    text = f'{{"servers": [{{"id": "a", "command": ["x"], "timeout": {timeout}}}]}}'
    assert parse_codemesh(text, "config.json").servers["a"].timeout == 30
