"""Reads one schema document as forms.

`catalog.schema` flattens a schema for display, and may drop a constraint on the way. This keeps every one.
"""

import json
from collections.abc import Iterator
from functools import cached_property
from itertools import combinations

from msgspec import Struct, field

from meshtui.catalog.compatibility.forms import Form, Part, is_within, type_of
from meshtui.catalog.compatibility.keywords import BOOKKEEPING, COMBINING, DIALECT_BOUND, TYPES, WORDING, is_rule
from meshtui.catalog.compatibility.verdicts import canonical
from meshtui.servers.protocol.schemas import pointer_target, subschemas
from meshtui.values import Json, JsonObject, as_object, as_text, compact

MAX_STEPS = 300_000
MAX_BRANCHES = 2_000

_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
_NULL: JsonObject = {"type": "null"}

Branch = tuple[Part, ...]


class TooComplexError(Exception):
    """The comparison would take too long."""


class Reading(Struct, dict=True):
    """What some schemas accept together."""

    forms: list[Form] = field(default_factory=list)
    unresolved: set[str] = field(default_factory=set)
    """References that lead nowhere, or off the document. They are never fetched."""
    one_ofs: dict[Part, list[list[Branch]]] = field(default_factory=dict)
    """The forms treat each `oneOf` as an `anyOf`, which is exact only where its branches exclude each other."""

    @cached_property
    def unlisted(self) -> list[Form]:
        """The forms that do not list their values."""
        return [form for form in self.forms if form.choices is None]

    @cached_property
    def by_choice(self) -> dict[str, list[Form]]:
        """The other forms, under each of their values."""
        found: dict[str, list[Form]] = {}
        for form in self.forms:
            for text in form.choices or ():
                found.setdefault(text, []).append(form)
        return found

    @cached_property
    def types(self) -> list[str]:
        found = {form.type for form in self.unlisted}
        found |= {type_of(value) for form in self.forms for value in (form.choices or {}).values()}
        return [kind for kind in TYPES if kind in found and not (kind == "integer" and "number" in found)]

    def has_type(self, kind: str) -> bool:
        return any(is_within(kind, own) for own in self.types)


class Document:
    def __init__(self, root: Json) -> None:
        self.root = root
        self.dialect = as_text(as_object(root).get("$schema"))
        self.is_old_dialect = "draft-0" in self.dialect
        self._parts: dict[int, Part] = {}
        self._readings: dict[tuple[int, ...], Reading] = {}
        self._tags: dict[Form, dict[str, set[str]]] = {}
        self._steps = 0

    def spend(self, steps: int = 1) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise TooComplexError

    def read(self, schemas: list[Json]) -> Reading:
        """The schemas must outlive this document, since they are remembered by their identity."""
        if (key := tuple(map(id, schemas))) not in self._readings:
            reading = Reading()
            reading.forms = self._forms(self._all_of(schemas, reading, frozenset()))
            self._readings[key] = reading
        return self._readings[key]

    def overlaps(self, reading: Reading) -> list[Part]:
        """The parts with a `oneOf` that might refuse a value for fitting two of its branches."""
        return [part for part, options in reading.one_ofs.items() if self._overlap(list(map(self._forms, options)))]

    def excludes(self, form: Form, other_document: "Document", other: Form) -> bool:
        """Whether it is certain that no value fits both forms."""
        self.spend()
        if not (is_within(form.type, other.type) or is_within(other.type, form.type)):
            return True
        if form.entangled or other.entangled:
            return False
        if form.choices is not None and other.choices is not None:
            return form.choices.keys().isdisjoint(other.choices)
        if form.type != "object":
            return False
        tags, other_tags = self.tags(form), other_document.tags(other)
        return any(
            tags[key].isdisjoint(other_tags[key])
            for key in tags.keys() & other_tags.keys() & (form.required | other.required)
        )

    def tags(self, form: Form) -> dict[str, set[str]]:
        """The keys of an object that take only listed values, which is how the branches of a union are told apart."""
        if form not in self._tags:
            fields = {key: self.read(form.field(key)).forms for key in sorted(form.named_keys)}
            self._tags[form] = {
                key: {text for item in forms for text in item.choices or ()}
                for key, forms in fields.items()
                if all(item.choices is not None and not item.entangled for item in forms)
            }
        return self._tags[form]

    def outline(self, schemas: list[Json]) -> str:
        """The text of the schemas and of all that they refer to, without wording."""
        bare = {"": _without_wording({"allOf": schemas})}
        waiting = list(bare.values())
        for node in waiting:
            for reference in _references(node):
                if reference not in bare:
                    bare[reference] = _without_wording(pointer_target(self.root, reference))
                    waiting.append(bare[reference])
        text = canonical(bare)
        self.spend(len(text) // 200)
        return text

    @cached_property
    def hides_targets(self) -> bool:
        """Whether it has references that depend on anchors or ids, which are not followed."""
        nodes = [node for _, node in subschemas(self.root)]
        references = list(_references(self.root))
        is_named = any(key in node for node in nodes for key in ("$anchor", "$dynamicAnchor", "$recursiveAnchor"))
        is_rebased = any("$id" in node for node in nodes[1:])
        is_absolute = "$id" in as_object(self.root) and any(not item.startswith("#") for item in references)
        is_dynamic = any(key in node for node in nodes for key in _REFERENCES[1:])
        return is_dynamic or is_absolute or bool(references and (is_named or is_rebased))

    @cached_property
    def depends_on_dialect(self) -> bool:
        return any(
            node.keys() & DIALECT_BOUND or isinstance(node.get("items"), list) or _constrains_beside_reference(node)
            for _, node in subschemas(self.root)
        )

    def _overlap(self, options: list[list[Form]]) -> bool:
        # A list of titled constants may have hundreds of branches, which are too many to try in pairs.
        if all(form.choices and not form.entangled for forms in options for form in forms):
            choices = [{text for form in forms for text in form.choices or ()} for forms in options]
            return sum(map(len, choices)) > len(set().union(*choices))
        pairs = ((one, other) for ones, others in combinations(options, 2) for one in ones for other in others)
        return not all(self.excludes(one, self, other) for one, other in pairs)

    def _all_of(self, schemas: list[Json], reading: Reading, above: frozenset[int]) -> list[Branch]:
        return self._product([self._branches(schema, reading, above) for schema in schemas])

    def _branches(self, node: Json, reading: Reading, above: frozenset[int]) -> list[Branch]:
        self.spend()
        if node is False or (isinstance(node, dict) and (node.get("not") == {} or node.get("not") is True)):
            return []
        if node is True:
            return [()]
        if not isinstance(node, dict):
            return [(Part({}, {}, {"malformed schema": node}),)]
        if id(node) in above:
            # It refers to itself with no object or array in between, which has no meaning.
            raise TooComplexError
        part, above = self._part(node), above | {id(node)}
        uses = {key: node[key] for key in COMBINING if key in node and key not in part.remarks}
        factors: list[list[Branch]] = [[(part,)], self._all_of(uses.get("allOf", []), reading, above)]
        if "$ref" in uses:
            if (target := pointer_target(self.root, uses["$ref"])) is None:
                reading.unresolved.add(uses["$ref"])
            else:
                factors.append(self._branches(target, reading, above))
        for keyword in ("anyOf", "oneOf"):
            if keyword in uses:
                options = [self._branches(option, reading, above) for option in uses[keyword]]
                factors.append([branch for option in options for branch in option])
                if keyword == "oneOf":
                    reading.one_ofs[part] = [[(part, *branch) for branch in option] for option in options]
        return self._product(factors) + [(self._part(_NULL),)] * uses.get("nullable", False)

    def _product(self, factors: list[list[Branch]]) -> list[Branch]:
        branches: list[Branch] = [()]
        for factor in factors:
            if len(branches) * len(factor) > MAX_BRANCHES:
                raise TooComplexError
            branches = [tuple(dict.fromkeys(left + right)) for left in branches for right in factor]
            self.spend(sum(map(len, branches)) // 8)
        return branches

    def _part(self, node: JsonObject) -> Part:
        if id(node) not in self._parts:
            known = {key for key, value in node.items() if is_rule(key, value)}
            is_ambiguous = self.is_old_dialect and ("prefixItems" in node or _constrains_beside_reference(node))
            self._parts[id(node)] = Part(
                node,
                {key: node[key] for key in known - COMBINING},
                {key: node[key] for key in node.keys() - known - BOOKKEEPING},
                is_ambiguous,
            )
        return self._parts[id(node)]

    def _forms(self, branches: list[Branch]) -> list[Form]:
        forms = []
        for parts in branches:
            stated = [[kind] if isinstance(kind, str) else kind for kind in Form("", parts).all("type")]
            types = [own for own in TYPES if all(any(is_within(own, kind) for kind in kinds) for kinds in stated)]
            forms += [Form(own, parts) for own in types if own != "integer" or "number" not in types]
        self.spend(len(forms))
        return [form for form in forms if form.choices != {}]


def _constrains_beside_reference(node: JsonObject) -> bool:
    return "$ref" in node and any(key != "$ref" and is_rule(key, value) for key, value in node.items())


def _references(value: Json) -> Iterator[str]:
    waiting = [value]
    for node in waiting:
        if isinstance(node, dict):
            yield from (node[key] for key in _REFERENCES if isinstance(node.get(key), str))
            waiting += node.values()
        elif isinstance(node, list):
            waiting += node


def _without_wording(schema: Json) -> Json:
    copy = json.loads(compact(schema))
    for _, node in subschemas(copy):
        for keyword in node.keys() & {*WORDING, "$schema"}:
            del node[keyword]
    return copy
