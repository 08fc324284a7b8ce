"""All that a snippet can have a helper do. Each function takes data and gives data, and is given no file or code.

A held run keeps the fronts that it began with, so a later release must still answer every call that they make.
"""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache
from importlib import import_module
from types import SimpleNamespace
from typing import Any

_DIRECT = {
    "ast": "literal_eval",
    "calendar": "isleap leapdays month monthcalendar monthrange timegm weekday",
    "difflib": "context_diff get_close_matches ndiff restore unified_diff",
    "email.utils": """format_datetime formataddr formatdate getaddresses mktime_tz parseaddr parsedate
        parsedate_to_datetime parsedate_tz""",
    "yaml": "safe_dump_all safe_load safe_load_all",
}
"""The libraries' own functions, by module."""
_CALENDAR_METHODS = """itermonthdates itermonthdays itermonthdays2 iterweekdays monthdatescalendar monthdayscalendar
    monthdays2calendar"""
_MATCHER_METHODS = """find_longest_match get_grouped_opcodes get_matching_blocks get_opcodes quick_ratio ratio
    real_quick_ratio"""
_CONFIG_CHANGES = "__setitem__ add_section keep_case read_dict read_string remove_option remove_section set"
_CONFIG_QUESTIONS = "defaults get getboolean getfloat getint has_option items options"
_HTML_EVENTS = """handle_charref handle_comment handle_data handle_decl handle_endtag handle_entityref handle_pi
    handle_startendtag handle_starttag unknown_decl"""
_ERROR_DETAILS = "code colno lineno msg offset option pos position problem section"
_MAX_MESSAGE = 100_000

Step = tuple[str, tuple[Any, ...], dict[str, Any]]
"""A method's name and arguments."""
Row = tuple[int, str, dict[str, str], str | None, str | None]
"""An element: its parent's place in the list, its tag, attributes, text and tail. A list has no limit of depth."""

_adapters: dict[str, Callable[..., Any]] = {}
_latest: dict[str, tuple[object, Any]] = {}


def call(name: str, given: tuple[Any, ...], named: dict[str, Any]) -> object:
    module, _, function = name.rpartition(".")
    if function in _DIRECT.get(module, "").split():
        value = getattr(import_module(module), function)(*given, **named)
    elif name in _adapters:
        value = _adapters[name](*given, **named)
    else:
        raise ValueError("No library function has that name.")
    return list(value) if isinstance(value, Iterator) else value


def failure(error: Exception) -> tuple[list[tuple[str, str]], str, dict[str, object]]:
    """The module and name of each of its classes from the most general, its text, and its attributes."""
    kinds = [(kind.__module__, kind.__name__) for kind in reversed(type(error).__mro__[:-2])]
    details: dict[str, Any] = {name: getattr(error, name) for name in _ERROR_DETAILS.split() if hasattr(error, name)}
    if mark := getattr(error, "problem_mark", None):
        details["problem_mark"] = (mark.line, mark.column)
    text = str(error.args[0] if isinstance(error, KeyError) and error.args else error)
    if isinstance(error, TypeError | AttributeError) and "SimpleNamespace" in text:
        text += ". In the sandbox this library takes only plain data, so convert other objects first, as with str()."
    return kinds, text[:_MAX_MESSAGE].encode(errors="backslashreplace").decode(), details


def _adapter(function: Callable[..., Any]) -> Callable[..., Any]:
    _adapters[function.__name__] = function
    return function


def _apply(target: object, step: Step, allowed: str) -> Any:
    name, given, named = step
    if name not in allowed.split():
        raise ValueError("No library method has that name.")
    return getattr(target, name)(*given, **named)


def _replayed(kind: str, make: Callable[[], Any], options: object, steps: list[Step], allowed: str) -> tuple[Any, Any]:
    """An object that has been through `steps`, and the last one's value.

    Its history stays in the sandbox, so that a held run can go on in any process. The latest object is kept, so that
    one more step does not repeat the others.
    """
    history, target = _latest.pop(kind, (None, None))
    if history != (options, steps[:-1]):
        target = make()
        for step in steps[:-1]:
            _apply(target, step, allowed)
    value = _apply(target, steps[-1], allowed)
    _latest[kind] = ((options, steps), target)
    return target, value


@_adapter
def json_error(text: str) -> dict[str, object]:
    import json

    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return failure(error)[2]
    raise ValueError("The sandbox cannot read this JSON, although CPython can.")


@_adapter
def yaml_documents(text: str | bytes) -> tuple[list[object], list[object]]:
    """The documents up to the first that is broken, and that one's failure if there is one."""
    import yaml

    documents: list[object] = []
    try:
        documents.extend(yaml.safe_load_all(text))
    except yaml.YAMLError as error:
        return documents, [failure(error)]
    return documents, []


@_adapter
def yaml_dump_all(documents: list[object], **options: Any) -> object:
    """As `yaml.dump_all`, which writes a tuple with a tag of Python's."""
    import yaml

    class Dumper(yaml.Dumper):
        pass

    Dumper.add_representer(SimpleNamespace, lambda dumper, item: dumper.represent_undefined(item.text))
    return yaml.dump_all(documents, None, Dumper, **options)


@_adapter
def calendar_method(first_weekday: int, step: Step) -> object:
    return _apply(import_module("calendar").Calendar(first_weekday), step, _CALENDAR_METHODS)


@_adapter
def sequence_matcher(junk: list[object], a: Any, b: Any, autojunk: bool, step: Step) -> object:
    from difflib import SequenceMatcher

    return _apply(SequenceMatcher(set(junk).__contains__, a, b, autojunk), step, _MATCHER_METHODS)


@_adapter
@cache
def zone_keys() -> set[str]:
    # Some systems keep a link to /etc/localtime among their zones.
    return set(import_module("zoneinfo").available_timezones()) - {"localtime"}


@_adapter
def in_zone(key: str, moment: datetime | None = None, fold: int = 0) -> object:
    """The wall time, offset, name, daylight saving and fold of an instant, or of a wall time, in a zone."""
    from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

    # Only a listed key is looked up, so none can name another file, a device or a package.
    if key not in zone_keys():
        raise ZoneInfoNotFoundError(f"No time zone found with key {key}")
    if moment is None:
        return None
    local = moment.astimezone(ZoneInfo(key)) if moment.tzinfo else moment.replace(tzinfo=ZoneInfo(key), fold=fold)
    return local.replace(tzinfo=None, fold=0), local.utcoffset(), local.tzname(), local.dst(), local.fold


@_adapter
def html_events(convert_charrefs: bool, steps: list[Step]) -> object:
    """What the last step makes the parser report, each with its position and the latest start tag."""
    from html.parser import HTMLParser

    def recorder(name: str) -> Callable[..., None]:
        return lambda self, *given: self.events.append((name, given, self.getpos(), self.get_starttag_text()))

    def reporting(method: Callable[..., None]) -> Callable[..., object]:
        def step(self: Any, *given: Any) -> object:
            self.events = []
            method(self, *given)
            # This event calls no handler. It only brings the position to where the parser has stopped.
            recorder("getpos")(self)
            return self.events

        return step

    def make() -> object:
        members: dict[str, object] = {name: recorder(name) for name in _HTML_EVENTS.split()}
        members |= {"feed": reporting(HTMLParser.feed), "close": reporting(HTMLParser.close)}
        return type("Recorder", (HTMLParser,), members)(convert_charrefs=convert_charrefs)

    return _replayed("html", make, convert_charrefs, steps, "feed close")[1]


@_adapter
def config(options: dict[str, Any], steps: list[Step], question: Step | str | None = None) -> object:
    """Without a question, the last step's value and every section. A value that cannot be read is its failure."""
    import configparser
    import io

    def keep_case(self: Any, is_kept: bool) -> None:
        self.optionxform = str if is_kept else str.lower

    def make() -> Any:
        styles = {"basic": configparser.BasicInterpolation(), "extended": configparser.ExtendedInterpolation()}
        settings = options | {"interpolation": styles.get(options["interpolation"])}
        kind = configparser.RawConfigParser if settings.pop("is_raw") else configparser.ConfigParser
        members = {"optionxform": str} if settings.pop("keeps_case") else {}
        return type("Parser", (kind,), {"keep_case": keep_case, **members})(**settings)

    def read(section: str, key: str) -> object:
        try:
            return parser.get(section, key)
        except configparser.Error as error:
            return failure(error)

    if question and _latest.get("config", [None])[0] == (options, steps):
        parser, value = _latest["config"][1], None
    else:
        parser, value = _replayed("config", make, options, steps, _CONFIG_CHANGES)
    if question is None:
        return value, {name: {key: read(name, key) for key in section} for name, section in parser.items()}
    if isinstance(question, str):
        parser.write(text := io.StringIO(), question == "spaced")
        return text.getvalue()
    return _apply(parser, question, _CONFIG_QUESTIONS)


@_adapter
def xml_parse(text: str | bytes) -> list[Row]:
    """The parser fetches no external entity or DTD."""
    from xml.etree.ElementTree import fromstring

    rows: list[Row] = []
    stack = [(-1, fromstring(text))]
    while stack:
        parent, element = stack.pop()
        stack += [(len(rows), child) for child in reversed(element)]
        rows.append((parent, element.tag, element.attrib, element.text, element.tail))
    return rows


def _elements(rows: list[Row]) -> list[Any]:
    from xml.etree.ElementTree import Element

    elements: list[Element] = []
    for parent, tag, attributes, text, tail in rows:
        elements.append(element := Element(tag, attributes))
        element.text, element.tail = text, tail
        if parent >= 0:
            elements[parent].append(element)
    return elements


@_adapter
def xml_find(rows: list[Row], path: str, namespaces: dict[str, str] | None) -> list[int]:
    elements = _elements(rows)
    places = {element: place for place, element in enumerate(elements)}
    return [places[element] for element in elements[0].findall(path, namespaces)]


@_adapter
def xml_indent(rows: list[Row], space: str, level: int) -> list[tuple[str | None, str | None]]:
    elements = _elements(rows)
    import_module("xml.etree.ElementTree").indent(elements[0], space, level)
    return [(element.text, element.tail) for element in elements]


@_adapter
def xml_text(rows: list[Row], prefixes: dict[str, str], *given: Any, **named: Any) -> object:
    tree = import_module("xml.etree.ElementTree")
    # The library keeps prefixes for the whole process, and the next call may be another run's.
    before = dict(tree.register_namespace._namespace_map)
    try:
        for prefix, uri in prefixes.items():
            tree.register_namespace(prefix, uri)
        return tree.tostring(_elements(rows)[0], *given, **named)
    finally:
        tree.register_namespace._namespace_map.clear()
        tree.register_namespace._namespace_map.update(before)
