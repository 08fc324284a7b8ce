import re

from textual.widgets import Input, TextArea

from meshtui.tui.app import Workbench
from meshtui.tui.keys import actions_of, tab_actions
from tests.support import until
from tests.tui.driving import open_app, see

# macOS's Terminal sends no alt key, and adds no modifier to enter, a page key or a function key.
NOT_IN_EVERY_TERMINAL = re.compile(r"alt\+|\+(enter|page|f\d)|^f11$")


def test_the_key_that_help_shows_for_an_action_works_in_every_terminal():
    first_keys = {
        action.binding.id: action.binding.key.split(",")[0] for action in tab_actions() + actions_of(Workbench)
    }
    assert "code.close" in first_keys
    assert {name: key for name, key in first_keys.items() if NOT_IN_EVERY_TERMINAL.search(key)} == {}


async def test_ctrl_z_suspends_from_a_dialog_but_not_from_a_text_field(project):
    async with open_app(project.root) as pilot:
        app = pilot.app
        await pilot.press("slash")
        assert isinstance(app.focused, Input)
        await pilot.press("ctrl+z", "ctrl+o", "2")
        await until(lambda: isinstance(app.focused, TextArea))
        await pilot.press("x")
        assert app.focused.text == "x"
        await pilot.press("ctrl+z")
        assert (app.focused.text, list(app._notifications)) == ("", [])
        await pilot.press("f1", "ctrl+z")
        await see(pilot, "cannot suspend")
