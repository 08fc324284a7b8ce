import json

import pytest

from tests.support import scripted

TOOLS = {
    "tracker": {
        "list_issues": "List the issues of a project, filtered by state.",
        "create_issue": "Open a new issue.",
        "close_issue": "Close an issue.",
        "mergePullRequest": "Merge a pull request on GitHub.",
        "eventgrid_topics": "Topics of the configuration.",
    },
    "weather": {
        "get_forecast": "Temperature and rain for the coming days.",
        "get_alerts": "Severe weather warnings.",
        "find_tickets": "查询两个车站之间的火车余票。",
    },
}


@pytest.fixture
def configure(project):
    """Gives the project two small servers. Its keywords are the `[search]` settings."""

    def configure(rules=None, **search):
        servers = {}
        for server, tools in TOOLS.items():
            hints = {"inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": True}}
            listed = [{"name": name, "description": text, **hints} for name, text in tools.items()]
            servers[server] = scripted(tools=listed) | {"tools": rules or {}}
        project.configure(servers, search=search)

    configure()
    return configure


@pytest.fixture
async def mesh(configure, mesh):
    await mesh.tools.settle(None, patience=None)
    return mesh


@pytest.fixture
def names(mesh):
    async def names(query, asker=mesh, **options):
        return [tool.wire_name for tool in (await asker.tools.search(query, **options)).tools]

    return names


@pytest.fixture
def model(tmp_path):
    """A real ONNX model in miniature: a table with one direction for each topic."""
    numpy = pytest.importorskip("numpy")
    pytest.importorskip("onnxruntime")
    pytest.importorskip("tokenizers")
    topics = [["umbrella", "rain", "forecast"], ["bug", "issue"], ["dinner", "lunch"]]
    words = ["?", *(word for topic in topics for word in topic)]
    table = numpy.array([[word in topic for topic in topics] for word in words], dtype="<f4")
    folder = tmp_path / "model"
    folder.mkdir()
    (folder / "model.onnx").write_bytes(_lookup_graph(table))
    vocabulary = {"type": "WordLevel", "vocab": {word: index for index, word in enumerate(words)}, "unk_token": "?"}
    steps = {"normalizer": {"type": "Lowercase"}, "pre_tokenizer": {"type": "Whitespace"}}
    (folder / "tokenizer.json").write_text(json.dumps({"version": "1.0", "model": vocabulary, **steps}))
    return folder


def _lookup_graph(table):
    """`output = table[input_ids]`, written as protobuf by hand to spare the tests the `onnx` package."""

    def varint(number):
        return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number // 128)

    def message(*fields):
        return b"".join(
            varint(tag * 8) + varint(value)
            if isinstance(value, int)
            else varint(tag * 8 + 2) + varint(len(value)) + value
            for tag, value in fields
        )

    def declared(name, element_type):
        return message((1, name), (2, message((1, message((1, element_type))))))

    graph = message(
        (1, message((1, b"table"), (1, b"input_ids"), (2, b"output"), (4, b"Gather"))),
        (2, b"lookup"),
        (5, message((1, table.shape[0]), (1, table.shape[1]), (2, 1), (8, b"table"), (9, table.tobytes()))),
        (11, declared(b"input_ids", 7)),
        (12, declared(b"output", 1)),
    )
    return message((1, 8), (7, graph), (8, message((2, 13))))
