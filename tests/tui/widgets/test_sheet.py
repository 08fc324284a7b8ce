import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

from textual.app import App
from textual.content import Content

from meshtui.tui.widgets import background
from meshtui.tui.widgets import sheet as sheet_module
from meshtui.tui.widgets.sheet import Sheet
from meshtui.tui.widgets.wrapping import Line, wrap
from tests.support import until
from tests.tui.driving import running, screen_text, see


class OneSheet(App):
    def compose(self):
        self.sheet = Sheet()
        yield self.sheet


def lines(*texts):
    return [Line(body=Content(text)) for text in texts]


def test_wrapped_rows_stay_right_of_the_margin_and_of_the_indentation():
    def rows(text):
        return [(row.margin + row.body).plain for row in wrap(Line(Content("+ "), Content(text)), 22)]

    assert rows("first second third - fourth") == ["+ first second third -", "  fourth"]
    assert rows("    first second third") == ["+     first second", "        third"]


async def test_text_that_is_still_being_prepared_never_replaces_newer_text():
    started, release = threading.Event(), threading.Event()

    def slow():
        yield from lines("stale")
        started.set()
        release.wait(60)

    async with running(OneSheet()) as pilot:
        sheet = pilot.app.sheet
        sheet.show(lines("oldest"))
        await see(pilot, "oldest")
        sheet.prepare(slow)
        await see(pilot, "Preparing")
        await until(started.is_set)
        assert not sheet.lines_in_view
        sheet.show(lines("newest"))
        release.set()
        await pilot.app.workers.wait_for_complete()
        await pilot.pause()
        assert screen_text(pilot.app).split() == ["newest"]


async def test_preparing_stops_once_its_text_is_no_longer_wanted():
    made, release = [], threading.Event()

    def many():
        for number in range(100):
            made.append(number)
            release.wait(60)
            yield Line()

    async with running(OneSheet()) as pilot:
        pilot.app.sheet.prepare(many)
        await until(lambda: made)
        pilot.app.sheet.prepare(lambda: lines("next"))
        release.set()
        await see(pilot, "next")
        assert made == [0]


async def test_long_text_is_wrapped_off_the_loop_and_again_for_a_new_width(monkeypatch):
    threads = set()
    monkeypatch.setattr(sheet_module, "wrap", lambda *given: threads.add(threading.get_ident()) or wrap(*given))
    async with running(OneSheet(), size=(102, 10)) as pilot:
        sheet = pilot.app.sheet
        sheet.show(lines("x" * 100_000))
        await until(lambda: sheet.rows_below == 990)
        await pilot.resize_terminal(52, 10)
        await until(lambda: sheet.rows_below == 1990)
        assert threads and threading.get_ident() not in threads


async def test_work_in_the_thread_pauses_while_the_loop_is_busy(monkeypatch):
    monkeypatch.setattr(background, "_GRACE_SECONDS", 0)
    monkeypatch.setattr(background, "_LONGEST_PAUSE", 60)
    with ThreadPoolExecutor(1) as executor:
        job = background.Job(executor, lambda: "made")
        assert not wait([job.future], 0.2).done
        assert await asyncio.wrap_future(job.future) == "made"


async def test_rows_are_drawn_again_in_the_colours_of_a_new_theme():
    async with running(OneSheet()) as pilot:
        app = pilot.app
        app.sheet.show([Line(body=Content.styled("text", "$primary"))])
        await see(pilot, "text")
        app.register_theme(replace(app.current_theme, name="red", primary="#ff0000"))
        app.theme = "red"
        await until(lambda: any(part.style.color.triplet.green == 0 for part in app.sheet.render_line(0)))
