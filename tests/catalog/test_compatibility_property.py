"""Schemas are changed at random, and `jsonschema` judges whether a change that is called safe really is."""

import copy
from collections import Counter
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from meshtui.catalog.compatibility.schemas import compare_schemas
from meshtui.servers.protocol.schemas import subschemas

KEYS = ["a", "b", "c"]
NEVER_DECLARED = "z"
SCALARS = {
    "null": [None],
    "boolean": [True, False],
    "integer": [-1, 0, 1, 2, 3, 4, 6],
    "number": [0, 0.5, 1, 1.5, 2, 2.5, 3],
    "string": ["", "a", "b", "ab", "abc"],
}
ANY_SCALAR = [value for values in SCALARS.values() for value in values]
TYPES = [*SCALARS, "array", "object"]
KEYWORDS = {
    "number": ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "enum"],
    "string": ["minLength", "maxLength", "pattern", "enum", "const"],
    "array": ["items", "items", "prefixItems", "minItems", "maxItems", "uniqueItems", "contains"],
    "object": ["required", "required", "additionalProperties", "additionalProperties", "maxProperties"],
}
KEYWORDS["integer"] = KEYWORDS["number"]
RARE = ["type", "enum", "not", "anyOf", "oneOf", "allOf", "patternProperties", "propertyNames", "unevaluatedProperties"]


def setting(random, keyword, kind, depth):
    def part():
        return schema(random, depth - 1)

    match keyword:
        case "type":
            return random.sample(TYPES, random.randint(1, 3))
        case "enum":
            return random.sample(SCALARS[kind] * 3 if kind in SCALARS else [*ANY_SCALAR, [], {}], random.randint(1, 3))
        case "const":
            return random.choice(SCALARS.get(kind, ANY_SCALAR))
        case "pattern":
            return random.choice(["^a", "b"])
        case "multipleOf":
            return random.choice([0.5, 1, 2, 3])
        case "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum":
            return random.choice(SCALARS["number"])
        case "uniqueItems":
            return random.random() < 0.7
        case "required":
            return random.sample(KEYS, random.randint(0, 1))
        case "properties":
            return {key: part() for key in random.sample(KEYS, random.randint(0, 2))}
        case "patternProperties":
            return {"^[ab]": part()}
        case "propertyNames":
            return {"enum": random.sample(KEYS, 2)}
        case "additionalProperties" | "unevaluatedProperties":
            return random.choice([False, False, True, part()])
        case "items" | "contains":
            return part()
        case "not":
            return schema(random, 0, may_refer=False)
        case "prefixItems":
            return [part() for _ in range(random.randint(1, 2))]
        case "anyOf" | "oneOf" | "allOf":
            return [schema(random, depth - 1, kind, may_refer=False) for _ in range(2)]
    return random.randint(0, 2)


def schema(random, depth, kind=None, *, may_refer=True):
    roll = random.random()
    if may_refer and roll < 0.15:
        return {"$ref": "#/$defs/node"}
    if depth > 0 and roll > 0.8:
        branches = [schema(random, depth - 1, kind, may_refer=may_refer) for _ in range(2)]
        return {random.choice(["anyOf", "anyOf", "oneOf"]): branches}
    kind = kind or random.choice([*SCALARS, *["array", "object", "object"] * (depth > 0)])
    node = {"type": kind}
    if kind == "object":
        node["properties"] = setting(random, "properties", kind, depth)
    for keyword in random.sample(KEYWORDS.get(kind, ["enum", "const"]), random.randint(0, 2)):
        node[keyword] = setting(random, keyword, kind, depth)
    if depth > 0 and random.random() < 0.15:
        keyword = random.choice(RARE)
        node[keyword] = setting(random, keyword, kind, depth)
    return node


def mutate(random, root):
    nodes = [node for place, node in subschemas(root) if "$ref" in repr(root) or "$defs" not in place]
    node = random.choice(nodes[1:] * 3 + [root])
    kind = node.get("type") if isinstance(node.get("type"), str) else None
    own = sorted(node.keys() - {"$defs", "$ref"})
    roll = random.random()
    if roll < 0.25 and own:
        del node[random.choice(own)]
    elif roll < 0.45 and own:
        keyword = random.choice(own)
        node[keyword] = setting(random, keyword, kind, 1)
    elif roll < 0.6 and (bounds := sorted(node.keys() & {"minimum", "maximum"})):
        node[f"exclusive{bounds[0].title()}"] = node.pop(bounds[0])
    elif roll < 0.6 and "properties" in node:
        node["properties"].setdefault(random.choice(KEYS), schema(random, 1))
    elif roll < 0.7 and node is not root:
        inner = dict(node)
        node.clear()
        node[random.choice(["anyOf", "oneOf", "allOf"])] = [inner, schema(random, 1, may_refer=False)]
    else:
        keyword = random.choice(KEYWORDS.get(kind, RARE) if roll < 0.93 else RARE)
        node[keyword] = setting(random, keyword, kind, 1)


def example(random, node, root, depth=4):
    """A value that has a fair chance of fitting."""
    if not isinstance(node, dict) or depth < 0:
        return random.choice([*ANY_SCALAR, [], {}, [1, 1], {"a": 1}])
    if "$ref" in node:
        return example(random, root["$defs"]["node"], root, depth - 1)
    if (branches := node.get("anyOf") or node.get("oneOf") or node.get("allOf")) and (
        "type" not in node or random.random() < 0.5
    ):
        return example(random, random.choice(branches), root, depth)
    if "enum" in node or "const" in node:
        return random.choice(node.get("enum") or [node["const"]])
    kind = node.get("type", TYPES)
    kind = kind if isinstance(kind, str) else random.choice(kind)
    if kind == "array":
        if random.random() < 0.2:
            return [example(random, node.get("items"), root, depth - 1)] * 2
        parts = [*node.get("prefixItems", []), *[node.get("items")] * 3][: random.randint(0, 3)]
        return [example(random, part, root, depth - 1) for part in parts]
    if kind == "object":
        declared, others = node.get("properties", {}), node.get("additionalProperties")
        odds = dict.fromkeys([*KEYS, NEVER_DECLARED], 0.15 if declared else 0.4) | dict.fromkeys(declared, 0.6)
        keys = [key for key in odds if key in node.get("required", []) or random.random() < odds[key]]
        return {key: example(random, declared.get(key, others), root, depth - 1) for key in keys}
    return random.choice(SCALARS[kind])


def as_callers_read_it(root):
    """Where an object declares its keys, nobody sends another one that a later version might come to declare."""
    strict = copy.deepcopy(root)
    for _, node in list(subschemas(strict)):
        others = node.get("additionalProperties", True)
        if (others is True or others == {}) and (node.get("properties") or node is strict):
            node["additionalProperties"] = False
            node.setdefault("patternProperties", {})[NEVER_DECLARED] = True
    return strict


def trial(random):
    """Gives how one random change was judged, and how many arguments were tried on it."""
    # Small schemas show a mistake about one keyword, and larger ones a mistake about how keywords combine.
    shape = random.choice([(0, "number"), (0, "string"), (1, "array"), (1, None), *[(2, None)] * 4])
    old = {"type": "object", "properties": {"a": schema(random, *shape)}}
    is_referred_to = "$ref" in repr(old)
    old["$defs"] = {"node": schema(random, 1, "object", may_refer=False) if is_referred_to else {"type": "null"}}
    new = copy.deepcopy(old)
    for _ in range(random.choice([1, 1, 2, 3])):
        mutate(random, new)
    verdicts = compare_schemas(old, new, "parameter")
    if random.random() < 0.2:
        # For results the roles are reversed, except that a result may gain fields which the other schema refuses.
        as_result = compare_schemas(new, old, "result field")
        if not any(verdict.message.endswith((" is new", "does not declare")) for verdict in as_result):
            verdicts = as_result
    if any(verdict.fails for verdict in verdicts):
        return "fails", 0
    judges = [Draft202012Validator(item) for item in (old, as_callers_read_it(old), new)]
    values = {repr(value): value for value in ({"a": example(random, old["properties"]["a"], old)} for _ in range(25))}
    values = [value for value in [{}, *values.values()] if judges[0].is_valid(value) and judges[1].is_valid(value)]
    for value in values:
        assert judges[2].is_valid(value), (old, new, value, verdicts)
    return "safe" if verdicts else "same", len(values)


@pytest.mark.long
def test_arguments_that_the_old_schema_accepts_are_accepted_by_a_new_one_that_is_called_safe():
    seen = Counter()

    @settings(max_examples=60)
    @given(st.integers(0, 2**32))
    def check(seed):
        random = Random(seed)
        for _ in range(25):
            outcome, tried = trial(random)
            seen.update({outcome: 1, "arguments": tried})

    check()
    assert seen["safe"] > 200 and seen["fails"] > 200 and seen["arguments"] > 2_000, seen
