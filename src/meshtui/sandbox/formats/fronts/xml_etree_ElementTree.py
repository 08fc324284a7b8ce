"""Elements live in the sandbox. The real library parses them, writes them, and follows any path but the plainest."""

import re
from typing import Any, Iterable, Iterator

_mesh__helper: Any

ParseError = _mesh__helper.error_class("xml.etree.ElementTree", "ParseError", SyntaxError)

_PLAIN_PATH = re.compile(r"(\.//|\./)?(?:\{([^{}*]+)\}|(\w+):)?(\w[\w-]*)")
_prefixes: dict[str, str] = {}


class Element:
    def __init__(self, tag: str, attrib: Any = (), **extra: str) -> None:
        self.tag, self.attrib = tag, dict(attrib) | extra
        self.text: str | None = None
        self.tail: str | None = None
        self._children: list[Element] = []

    def get(self, key: str, default: Any = None) -> Any:
        return self.attrib.get(key, default)

    def set(self, key: str, value: str) -> None:
        self.attrib[key] = value

    def keys(self) -> list[str]:
        return list(self.attrib)

    def items(self) -> list[tuple[str, str]]:
        return list(self.attrib.items())

    def append(self, element: "Element") -> None:
        self._children.append(_checked(element))

    def extend(self, elements: Iterable["Element"]) -> None:
        self._children.extend([_checked(element) for element in elements])

    def insert(self, index: int, element: "Element") -> None:
        self._children.insert(index, _checked(element))

    def remove(self, element: "Element") -> None:
        self._children.remove(element)

    def clear(self) -> None:
        self.attrib, self.text, self.tail = {}, None, None
        self._children.clear()

    def iter(self, tag: str | None = None) -> Iterator["Element"]:
        """It goes one step at a time, since a loop over it may remove or add children."""
        levels = [iter([self])]

        def step() -> Element | None:
            while levels:
                if (element := next(levels[-1], None)) is None:
                    levels.pop()
                    continue
                levels.append(iter(element._children))
                if tag in (None, "*", element.tag):
                    return element
            return None

        return iter(step, None)

    def itertext(self) -> Iterator[str]:
        texts = [self.text]
        for child in self._children:
            texts += [*child.itertext(), child.tail]
        return iter([text for text in texts if text])

    def findall(self, path: str, namespaces: dict[str, str] | None = None) -> list["Element"]:
        # A call for each field of each row would be slow, so one tag is looked for here.
        found, known = _PLAIN_PATH.fullmatch(path), namespaces or {}
        if found and (not found[3] or found[3] in known):
            uri = found[2] or known.get(found[3] or "")
            tag = "{" + uri + "}" + found[4] if uri else found[4]
            among = [element for _, element in _walk(self)[1:]] if found[1] == ".//" else self._children
            return [element for element in among if element.tag == tag]
        pairs = _walk(self)
        return [pairs[place][1] for place in _mesh__helper.compute("xml_find", _rows(pairs), path, namespaces)]

    def iterfind(self, path: str, namespaces: dict[str, str] | None = None) -> Iterator["Element"]:
        return iter(self.findall(path, namespaces))

    def find(self, path: str, namespaces: dict[str, str] | None = None) -> "Element | None":
        return next(self.iterfind(path, namespaces), None)

    def findtext(self, path: str, default: Any = None, namespaces: dict[str, str] | None = None) -> Any:
        element = self.find(path, namespaces)
        return default if element is None else element.text or ""

    def __iter__(self) -> Iterator["Element"]:
        return iter(self._children)

    def __len__(self) -> int:
        return len(self._children)

    def __getitem__(self, index: Any) -> Any:
        return self._children[index]

    def __repr__(self) -> str:
        return f"<Element {self.tag!r} at {id(self):#x}>"


def _checked(child: Any) -> Element:
    if not isinstance(child, Element):
        raise TypeError(f"expected an Element, not {type(child).__name__}")
    return child


def _forward(name: str) -> Any:
    return lambda self, *given, **named: getattr(self._root, name)(*given, **named)


class ElementTree:
    def __init__(self, element: Element) -> None:
        self._root = element

    def getroot(self) -> Element:
        return self._root

    find = _forward("find")
    findall = _forward("findall")
    findtext = _forward("findtext")
    iter = _forward("iter")
    iterfind = _forward("iterfind")


def _walk(root: Any) -> list[tuple[int, Element]]:
    """Each element in the document's order, with the place of its parent."""
    pairs: list[tuple[int, Element]] = []
    stack = [(-1, root.getroot() if isinstance(root, ElementTree) else root)]
    while stack:
        pairs.append(stack.pop())
        stack += [(len(pairs) - 1, child) for child in pairs[-1][1]._children[::-1]]
    return pairs


def _rows(pairs: list[tuple[int, Element]]) -> list[object]:
    return [(parent, element.tag, element.attrib, element.text, element.tail) for parent, element in pairs]


def SubElement(parent: Element, tag: str, attrib: Any = (), **extra: str) -> Element:
    parent.append(Element(tag, attrib, **extra))
    return parent._children[-1]


def fromstring(text: str | bytes) -> Element:
    elements: list[Element] = []
    for parent, tag, attributes, inner, tail in _mesh__helper.compute("xml_parse", text):
        element = SubElement(elements[parent], tag, attributes) if elements else Element(tag, attributes)
        element.text, element.tail = inner, tail
        elements.append(element)
    return elements[0]


XML = fromstring


def parse(source: Any) -> ElementTree:
    if not hasattr(source, "read"):
        raise PermissionError("The sandbox has no files. Give the text to fromstring.")
    return ElementTree(fromstring(source.read()))


def tostring(element: Element, *given: Any, **named: Any) -> Any:
    return _mesh__helper.compute("xml_text", _rows(_walk(element)), _prefixes, *given, **named)


def indent(tree: Any, space: str = "  ", level: int = 0) -> None:
    pairs = _walk(tree)
    for pair, texts in zip(pairs, _mesh__helper.compute("xml_indent", _rows(pairs), space, level), strict=True):
        pair[1].text, pair[1].tail = texts


def register_namespace(prefix: str, uri: str) -> None:
    _prefixes[prefix] = uri
