import pytest

from meshtui.errors import ConfigError
from meshtui.tui.app import Workbench
from meshtui.tui.keys import actions_of, tab_actions
from meshtui.tui.settings import load_settings, settings_file
from meshtui.tui.themes import load_theme, load_themes, user_folder
from meshtui.tui.widgets.text_view import excerpt
from tests.support import until
from tests.tui.driving import open_app, screen_text, see

UNPORTABLE = ("ctrl+enter", "shift+enter", "ctrl+shift+", "ctrl+tab", "super+", "ctrl+i", "ctrl+m")


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


async def test_a_cloned_workspace_starts_nothing_until_its_settings_are_accepted(project):
    project.configure({"mock": project.mock | {"env": {"MODE": "[b]old"}}})
    async with open_app(project.root, trust=False) as pilot:
        await see(pilot, 'MODE = "[b]old"')
        await pilot.press("enter", "y", "space")
        server = pilot.app.mesh.servers["mock"]
        assert server.state == "unaccepted"
        await pilot.press("ctrl+s")
        await until(lambda: server.state == "ready")
        project.configure({"mock": project.mock | {"env": {"MODE": "new"}}})
        await see(pilot, 'MODE = "new"')
        assert server.state == "unaccepted"


async def test_a_broken_config_is_explained_and_the_app_opens(project):
    project.config_file.write_text("[policy]\nmode = queue\n")
    async with open_app(project.root) as pilot:
        await see(pilot, "config error")
        assert "line 2" in next(iter(pilot.app._notifications)).message


@pytest.mark.long
async def test_help_and_quit_stay_in_the_footer_of_every_tab_in_a_small_terminal(project):
    async with open_app(project.root, size=(80, 24)) as pilot:
        for number in "1234567":
            await pilot.press("ctrl+o", number)
            await pilot.pause()
            assert screen_text(pilot.app).splitlines()[-1].startswith(" f1 Help  ^q Quit")


@pytest.mark.long
async def test_the_palette_runs_an_action_and_the_choice_of_theme_is_kept(project):
    async with open_app(project.root) as pilot:
        await pilot.press("ctrl+p", *"change the theme")
        await see(pilot, "Change the theme")
        await pilot.app.screen.workers.wait_for_complete(
            [worker for worker in pilot.app.workers if worker.node is pilot.app.screen]
        )
        await pilot.press("enter")
        await see(pilot, "linen")
        await pilot.press("end", "enter")
        await until(lambda: load_settings().theme == "paper")


async def test_the_palette_reaches_an_action_in_another_tab(project):
    async with open_app(project.root) as pilot:
        await pilot.app.perform(next(action for action in tab_actions() if action.binding.id == "code.run"))
        assert (
            pilot.app.current_tab,
            [item for item in pilot.app._notifications if "nothing to do" in item.message],
        ) == ("code", [])


async def test_a_key_is_rebound_and_a_theme_reloads_when_it_is_saved(project):
    write(settings_file(), 'theme = "mine"\n[keys]\napp.help = "f12"\n')
    write(user_folder() / "mine.toml", 'primary = "#112233"')
    async with open_app(project.root) as pilot:
        await see(pilot, "f12 Help")
        write(user_folder() / "mine.toml", 'primary = "#445566"')
        await until(lambda: pilot.app.current_theme.primary == "#445566")


def test_every_action_has_its_own_id_and_a_key_that_works_in_tmux():
    actions = [*actions_of(Workbench), *tab_actions()]
    meanings = {}
    for action in actions:
        binding = action.binding
        assert any(not key.startswith(UNPORTABLE) for key in binding.key.split(",")), binding
        assert meanings.setdefault(binding.id, binding.action) == binding.action, binding


def test_the_built_in_themes_are_light_and_dark():
    themes, errors = load_themes()
    assert (errors, {theme.dark for theme in themes}, len(themes) >= 4) == ([], {True, False}, True)


def test_a_mistake_in_a_theme_is_named(tmp_path):
    write(tmp_path / "mine.toml", 'primary = "#112233"\nacent = "red"')
    with pytest.raises(ConfigError, match="Did you mean accent"):
        load_theme(tmp_path / "mine.toml")


@pytest.mark.parametrize(
    ("text", "size"),
    [("x" * 3_000_000, "3,000,000 characters in 1 line"), ("a\n" * 50_000, "50,001 lines")],
    ids=["line", "lines"],
)
def test_a_large_text_is_shown_in_part_with_its_true_size(text, size):
    shown, notice = excerpt(text)
    assert (len(shown) < 10_000, size in notice) == (True, True)
