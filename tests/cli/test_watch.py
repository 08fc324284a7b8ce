import tomllib

import pytest

from meshtui.cli.invocation import Invocation


@pytest.mark.long
def test_add_keeps_a_watch_relative_to_the_workspace_and_offers_one_for_a_local_file(project):
    (project.root / "app").mkdir()
    (project.root / "app" / "server.py").touch()
    offered = [
        project.cli("add", "a", "--", "python", "app/server.py").stderr,
        project.cli("add", "b", "--", "npx", "some-server.js").stderr,
        project.cli(
            "-C", str(project.root / "app"), "add", "c", "--watch", "**/*.py", "--", "python", "app/server.py"
        ).stderr,
    ]
    assert ['watch = ["app/server.py"]' in offered[0], "watch" in offered[1].rpartition("config.toml")[2]] == [
        True,
        False,
    ]
    assert tomllib.loads(project.config_file.read_text())["servers"]["c"]["watch"] == ["app/**/*.py"]


def test_a_one_off_server_watches_from_where_it_was_started(project):
    with Invocation(project.root, stdio="python server.py", watch=("*.py",)).workspace() as workspace:
        settings = tomllib.loads(workspace.config_file.read_text())["servers"]["server"]
    assert settings["watch"] == [(project.root / "*.py").as_posix()]
    done = project.cli("--watch", "*.py", "tools")
    assert (done.returncode, "needs --stdio" in done.stderr) == (2, True)
