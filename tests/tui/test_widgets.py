import pytest
from textual import events
from textual.binding import Binding
from textual.content import Content

from meshtui.tui.code.picker import Picker
from meshtui.tui.forms.long_text import LongText
from meshtui.tui.widgets.dialogs import Dialog, Prompt
from meshtui.tui.widgets.rows import Rows
from meshtui.tui.widgets.time_format import duration
from tests.support import until
from tests.tui.driving import open_app, screen_text, see

PLACES_TO_TYPE = {
    "prompt": lambda app: app.push_screen(Prompt("Name")),
    "picker": lambda app: app.push_screen(Picker("Open", [], "")),
    "long text": lambda app: app.push_screen(LongText("Text", "", lambda text: None)),
    "question": lambda app: app.show_tab("ask"),
}


@pytest.mark.long
@pytest.mark.parametrize("place", PLACES_TO_TYPE)
async def test_editing_keys_in_a_burst_keep_their_order(project, place):
    async with open_app(project.root) as pilot:
        await PLACES_TO_TYPE[place](pilot.app)
        await pilot.pause()
        for key in ["q", "x", "backspace", "z", "left", "j", "end", "v"]:
            pilot.app.post_message(events.Key(key, key if len(key) == 1 else None))
        await pilot.pause()
        await pilot.pause()
        field = pilot.app.focused
        assert (field.value if hasattr(field, "value") else field.text) == "qjzv"


async def test_an_item_of_several_lines_is_drawn_clicked_and_scrolled_to_as_one(project):
    class Listing(Dialog):
        def compose_body(self):
            yield rows

    rows = Rows(int, lambda item, width: Content(f"top {item}\nbottom {item}"), "", height=lambda item: 2)
    async with open_app(project.root) as pilot:
        await pilot.app.push_screen(Listing("List", wide=True))
        rows.show(range(50))
        await see(pilot, "bottom 3")
        await pilot.click(rows, offset=(3, 5))
        await until(lambda: rows.selected == 2)
        await pilot.press("end")
        await see(pilot, "▌bottom 49")
        assert "▌top 49" in screen_text(pilot.app)


def test_a_duration_has_a_unit_that_suits_its_size():
    assert list(map(duration, (0.0042, 0.25, 0.9996, 180))) == ["4.2 ms", "250 ms", "1.0 s", "3 min"]


async def test_keys_typed_ahead_at_any_list_act_on_the_row_of_their_moment(project):
    class Listing(Dialog):
        BINDINGS = [Binding("x", "take"), Binding("z", "take", priority=True)]
        shown = 0

        def compose_body(self):
            yield rows

        def on_rows_moved(self):
            self.shown = rows.selected

        def action_take(self):
            taken.append(self.shown)

    rows, taken = Rows(int, lambda item, width: Content(str(item)), ""), []
    async with open_app(project.root) as pilot:
        await pilot.app.push_screen(Listing("List"))
        rows.show(range(50))
        rows.focus()
        await until(lambda: rows.has_focus)
        for key in ["down", "x", "down", "down", "z", "end", "x", "up", "z", "home"]:
            pilot.app.post_message(events.Key(key, None))
        await until(lambda: len(taken) == 4)
        assert taken == [1, 3, 49, 48]
