from typing import Any

_mesh__helper: Any


def _ignore(self: object, *given: object) -> None:
    pass


class HTMLParser:
    """The real parser lists what it finds, and the handlers are called from that list."""

    def __init__(self, *, convert_charrefs: bool = True) -> None:
        self.convert_charrefs = convert_charrefs
        self.reset()

    def reset(self) -> None:
        self._html_steps: list[object] = []
        self._html_position, self._html_start_tag = (1, 0), None

    def feed(self, data: str) -> None:
        self._html_step("feed", data)

    def close(self) -> None:
        self._html_step("close")

    def _html_step(self, method: str, *given: str) -> None:
        steps = [*self._html_steps, (method, given, {})]
        events = _mesh__helper.compute("html_events", self.convert_charrefs, steps)
        self._html_steps = steps
        for name, arguments, position, start_tag in events:
            self._html_position, self._html_start_tag = position, start_tag
            getattr(self, name)(*arguments)

    def getpos(self) -> tuple[int, int]:
        return self._html_position

    def get_starttag_text(self) -> str | None:
        return self._html_start_tag

    def handle_startendtag(self, tag: str, attrs: object) -> None:
        self.handle_starttag(tag, attrs)
        self.handle_endtag(tag)

    handle_starttag = _ignore
    handle_endtag = _ignore
    handle_data = _ignore
    handle_comment = _ignore
    handle_charref = _ignore
    handle_entityref = _ignore
    handle_decl = _ignore
    handle_pi = _ignore
    unknown_decl = _ignore
