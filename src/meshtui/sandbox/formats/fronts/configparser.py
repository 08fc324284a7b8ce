"""A parser is the list of changes that were made to it, and a copy of its sections as the real one then has them."""

from typing import Any, Iterator

_mesh__helper: Any

DEFAULTSECT = "DEFAULT"
Error = _mesh__helper.error_class("configparser", "Error", Exception)
DuplicateOptionError = _mesh__helper.error_class("configparser", "DuplicateOptionError", Error)
DuplicateSectionError = _mesh__helper.error_class("configparser", "DuplicateSectionError", Error)
InterpolationError = _mesh__helper.error_class("configparser", "InterpolationError", Error)
NoOptionError = _mesh__helper.error_class("configparser", "NoOptionError", Error)
NoSectionError = _mesh__helper.error_class("configparser", "NoSectionError", Error)
ParsingError = _mesh__helper.error_class("configparser", "ParsingError", Error)
MissingSectionHeaderError = _mesh__helper.error_class("configparser", "MissingSectionHeaderError", ParsingError)


def BasicInterpolation() -> str:
    return "basic"


def ExtendedInterpolation() -> str:
    return "extended"


def _change(name: str) -> Any:
    def method(self: Any, *given: Any, **named: Any) -> Any:
        steps = [*self._history(), _mesh__helper.plain((name, given, named), {})]
        value, self._sections = _mesh__helper.compute("config", self._options, steps)
        self._steps = steps
        return value

    return method


def _question(name: str) -> Any:
    def method(self: Any, *given: Any, **named: Any) -> Any:
        # A fallback may be any object, so it stays here.
        asked = named | {"fallback": ()} if "fallback" in named else named
        value = _mesh__helper.compute("config", self._options, self._history(), (name, given, asked))
        return named["fallback"] if value == () else value

    return method


class _Mapping:
    def keys(self) -> list[str]:
        raise NotImplementedError

    def __getitem__(self, key: str) -> Any:
        raise NotImplementedError

    def values(self) -> list[Any]:
        return [self[key] for key in self.keys()]

    def items(self) -> Any:
        return [(key, self[key]) for key in self.keys()]

    def __iter__(self) -> Iterator[str]:
        return iter(self.keys())

    def __len__(self) -> int:
        return len(self.keys())

    def __eq__(self, other: object) -> bool:
        return bool(_mapping(self) == _mapping(other))


class ConfigParser(_Mapping):
    _is_raw = False

    def __init__(self, defaults: Any = None, **options: Any) -> None:
        self._kept_case = self._keeps_case()
        usual: dict[str, Any] = {"defaults": _texts(defaults or {}), "interpolation": "basic"}
        if self._is_raw:
            usual = {"defaults": defaults, "interpolation": None}
        self._options = usual | options | {"is_raw": self._is_raw, "keeps_case": self._kept_case}
        self._steps: list[object] = []
        self._sections: dict[str, dict[str, Any]] = {}
        self.read_dict({})

    def optionxform(self, optionstr: str) -> str:
        return optionstr.lower()

    def _keeps_case(self) -> bool:
        if (sample := self.optionxform("a-B c_")) not in ("a-B c_", "a-b c_"):
            raise NotImplementedError("In the sandbox, optionxform may only be str.")
        return sample == "a-B c_"

    def _history(self) -> list[object]:
        """A new `optionxform` is one more step, so that the names which were read before it stay as they are."""
        if self._keeps_case() != self._kept_case:
            self._kept_case = not self._kept_case
            self._steps = [*self._steps, ("keep_case", (self._kept_case,), {})]
        return self._steps

    add_section = _change("add_section")
    read_string = _change("read_string")
    remove_option = _change("remove_option")
    remove_section = _change("remove_section")
    set = _change("set")
    _read_dict = _change("read_dict")
    _replace_section = _change("__setitem__")
    defaults = _question("defaults")
    get = _question("get")
    getboolean = _question("getboolean")
    getfloat = _question("getfloat")
    getint = _question("getint")
    has_option = _question("has_option")
    options = _question("options")
    _items = _question("items")

    def _assign(self, section: str, values: Any) -> None:
        self._replace_section(section, _texts(values))

    def read_dict(self, dictionary: Any, source: str = "<dict>") -> None:
        self._read_dict({str(section): _texts(values) for section, values in dictionary.items()}, source)

    def read_file(self, f: Any, source: str = "<???>") -> None:
        self.read_string("".join(line.removesuffix("\n") + "\n" for line in f), source)

    def write(self, fp: Any, space_around_delimiters: bool = True) -> None:
        style = "spaced" if space_around_delimiters else "tight"
        fp.write(_mesh__helper.compute("config", self._options, self._history(), style))

    def sections(self) -> list[str]:
        return list(self._sections)[1:]

    def has_section(self, section: str) -> bool:
        return section in self.sections()

    def keys(self) -> list[str]:
        return list(self._sections)

    def items(self, *given: Any, **named: Any) -> Any:
        return self._items(*given, **named) if given or named else _Mapping.items(self)

    def __contains__(self, section: str) -> bool:
        return section in self._sections

    def __getitem__(self, section: str) -> "SectionProxy":
        if section not in self._sections:
            raise KeyError(section)
        return SectionProxy(self, section)


class RawConfigParser(ConfigParser):
    _is_raw = True


def _of_section(name: str) -> Any:
    return lambda self, option, fallback=None, **named: getattr(self.parser, name)(
        self.name, option, fallback=fallback, **named
    )


class SectionProxy(_Mapping):
    def __init__(self, parser: ConfigParser, name: str) -> None:
        self.parser, self.name = parser, name

    get = _of_section("get")
    getboolean = _of_section("getboolean")
    getfloat = _of_section("getfloat")
    getint = _of_section("getint")

    def _assign(self, key: str, value: Any) -> None:
        self.parser.set(self.name, key, value)

    def keys(self) -> list[str]:
        return list(self.parser._sections[self.name])

    def __contains__(self, key: str) -> bool:
        return self.parser.optionxform(key) in self.parser._sections[self.name]

    def __getitem__(self, key: str) -> Any:
        if key not in self:
            raise KeyError(key)
        value = self.parser._sections[self.name][self.parser.optionxform(key)]
        return _mesh__helper.fail(*value) if isinstance(value, tuple) else value

    def __repr__(self) -> str:
        return f"<Section: {self.name}>"


def _mapping(value: Any) -> Any:
    return dict(value.items()) if isinstance(value, _Mapping) else value


def _texts(values: Any) -> dict[str, Any]:
    """The real parser keeps the text of each value, and only the sandbox can make that of its own objects."""
    return {str(key): None if value is None else str(_mesh__helper.as_str(value)) for key, value in values.items()}


def _store(value: Any, owner: Any, key: Any) -> None:
    if isinstance(owner, (ConfigParser, SectionProxy)):
        owner._assign(key, value)
    else:
        owner[key] = value
