"""What a snippet can import: the sandbox's own modules, and those in `library/` and the fronts, which run inside it."""

import ast
import builtins
import collections
import datetime
import decimal
import re
from functools import cache
from pathlib import Path

_FOLDERS = (Path(__file__).parent / "library", Path(__file__).parents[1] / "formats" / "fronts")

_PARTIAL = {
    "asyncio": "ALL_COMPLETED FIRST_COMPLETED FIRST_EXCEPTION InvalidStateError Task create_task gather run sleep wait",
    "collections": "Counter defaultdict deque namedtuple",
    "copy": "copy deepcopy",
    "dataclasses": "FrozenInstanceError MISSING dataclass field is_dataclass",
    "datetime": "date datetime time timedelta timezone",
    "functools": "cache lru_cache partial reduce",
    "json": "JSONDecodeError dump dumps load loads",
    "pathlib": "Path",
    "re": """A ASCII DOTALL I IGNORECASE M MULTILINE Match NOFLAG Pattern PatternError S compile error escape findall
        finditer fullmatch match search split sub""",
    "statistics": """StatisticsError fmean mean median median_high median_low mode multimode pstdev pvariance
        quantiles stdev variance""",
    "typing": """Annotated Any Callable ClassVar Dict Final ForwardRef FrozenSet Generator Generic Iterable Iterator
        List Literal Mapping Never NoReturn Optional Protocol Self Sequence Set TYPE_CHECKING Tuple Type TypeVar Union
        assert_never assert_type cast get_type_hints""",
}
_OTHERS = """__future__ base64 binascii bisect colorsys csv decimal fnmatch hashlib itertools keyword math os os.path
    posixpath random stat sys time tomllib unicodedata"""

NATIVE: dict[str, frozenset[str] | None] = {
    **{module: frozenset(names.split()) for module, names in _PARTIAL.items()},
    **dict.fromkeys(_OTHERS.split()),
}
"""The sandbox's own modules, with their names where it has only some of CPython's."""

BORROWED = {
    "heapq": "heapify heappop heappush heappushpop heapreplace",
    "html": "escape unescape",
    "operator": """add and_ contains eq floordiv ge getitem gt iadd ior is_ is_not le lt mod mul ne neg not_ or_ pow
        sub truediv truth xor""",
    "textwrap": "TextWrapper dedent fill indent shorten wrap",
}
"""What is taken from the source of CPython's own modules, before any file of the same name in `library/`."""

_ABSENT_BUILTINS = """aiter anext ascii breakpoint bytearray callable classmethod compile copyright credits delattr dir
    exit globals help input license memoryview quit staticmethod super vars BaseExceptionGroup BlockingIOError
    BrokenPipeError BufferError ChildProcessError ConnectionAbortedError ConnectionError ConnectionRefusedError
    ConnectionResetError EOFError EnvironmentError ExceptionGroup FloatingPointError GeneratorExit IOError
    IndentationError InterruptedError ProcessLookupError ReferenceError StopAsyncIteration SystemError TabError
    PythonFinalizationError UnicodeError UnicodeTranslateError ImportCycleError frozendict sentinel"""
_REWRITTEN = ("ToolError", "classmethod", "staticmethod", "super")
NATIVE_BUILTINS = frozenset(
    name for name in dir(builtins) if not name.startswith("_") and not name.endswith("Warning")
) - set(_ABSENT_BUILTINS.split())


BUILTIN_METHODS = {
    kind.__name__: [name for name in dir(kind) if callable(getattr(kind, name)) and name != "__class__"]
    for kind in (
        *(str, bytes, int, float, list, tuple, dict, set, frozenset, re.Pattern, re.Match, decimal.Decimal),
        *(collections.Counter, collections.defaultdict, collections.deque),
        *(datetime.date, datetime.datetime, datetime.time, datetime.timedelta),
    )
}
"""By the name of their type. In the sandbox they can be called, but are not attributes."""


@cache
def library_files() -> dict[str, Path]:
    return {path.stem: path for folder in _FOLDERS for path in folder.glob("*.py")}


@cache
def added_modules() -> frozenset[str]:
    """Modules that the library supplies, or adds to. A file `a_b.py` is the module `a.b`."""
    return frozenset(name.replace("_", ".") for name in (*library_files(), *BORROWED) if name[0] != "_") - {"builtins"}


@cache
def library_source(module: str) -> str:
    path = library_files().get(module.replace(".", "_"))
    return path.read_text(encoding="utf-8") if path else ""


def added_names(module: str) -> frozenset[str]:
    return _public_names(module) if module == "builtins" or module in added_modules() else frozenset()


@cache
def _public_names(module: str) -> frozenset[str]:
    names = set(BORROWED.get(module, "").split())
    for statement in ast.parse(library_source(module)).body:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            names.add(statement.name)
        elif isinstance(statement, ast.Assign):
            names |= {node.id for target in statement.targets for node in ast.walk(target) if type(node) is ast.Name}
    return frozenset(name for name in names if not name.startswith("_"))


@cache
def importable() -> frozenset[str]:
    return frozenset(NATIVE) | {module.rsplit(".", cuts)[0] for module in added_modules() for cuts in range(3)}


def names_of(module: str) -> frozenset[str] | None:
    """All that a module offers, or None where that is not listed."""
    own = NATIVE.get(module, frozenset())
    inner = {name.rpartition(".")[2] for name in importable() if name.rpartition(".")[0] == module}
    return None if own is None else own | added_names(module) | inner


def library_name(dotted: str) -> str | None:
    """How rewritten code refers to a module, or a name in one, that only the library has."""
    module, _, name = dotted.rpartition(".")
    if dotted in added_modules() and dotted not in NATIVE:
        return f"_mesh_{dotted.replace('.', '_')}"
    if dotted == "xml.etree":
        return "None"
    if name not in (NATIVE.get(module) or ()) and name in added_names(module):
        return f"_mesh_{module.replace('.', '_')}.{name}"
    return None


def is_builtin(name: str) -> bool:
    return name in NATIVE_BUILTINS or name in _REWRITTEN or name.startswith("__") or name in added_names("builtins")
