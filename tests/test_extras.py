import json
from importlib.metadata import Distribution

import pytest

from meshtui.extras import Installation

METADATA = """Name: meshtui
Requires-Dist: rich
Requires-Dist: numpy>=2; extra == 'semantic'
Requires-Dist: textual-image; extra == 'images'
"""
RECEIPT = '[tool]\nrequirements = [{ name = "meshtui", directory = "x" }, { name = "six", specifier = ">=1" }]'
GIT = {"url": "https://example.com/m.git", "vcs_info": {"vcs": "git", "commit_id": "ab", "requested_revision": "v1"}}
FROM_GIT = "meshtui[semantic] @ git+https://example.com/m.git@v1"
GONE = {"url": "file:///gone/meshtui-0.1.0-py3-none-any.whl", "archive_info": {}}


@pytest.fixture
def command(tmp_path):
    def command(origin, installer, files):
        prefix = tmp_path / "meshtui"
        record = prefix / "meshtui-0.1.0.dist-info"
        record.mkdir(parents=True)
        (record / "METADATA").write_text(METADATA)
        (record / "INSTALLER").write_text(f"{installer}\n")
        if origin:
            (record / "direct_url.json").write_text(json.dumps(origin))
        for name, text in files.items():
            (prefix / name).write_text(text)
        return Installation(prefix, "PYTHON", Distribution.at(record)).command(["semantic"])

    return command


@pytest.mark.parametrize(
    ("origin", "installer", "files", "expected"),
    [
        (GIT, "pip", {}, ["PYTHON", "-m", "pip", "install", FROM_GIT]),
        (GIT, "uv", {}, ["uv", "pip", "install", "--python", "PYTHON", FROM_GIT]),
        (GIT, "uv", {"uv-receipt.toml": RECEIPT}, ["uv", "tool", "install", FROM_GIT, "--with", "six>=1"]),
        (GIT, "uv", {"pipx_metadata.json": "{}"}, ["pipx", "install", "--force", FROM_GIT]),
        (GONE, "pip", {"pipx_metadata.json": "{}"}, ["pipx", "inject", "meshtui", "numpy>=2"]),
        (GONE, "uv", {"uv-receipt.toml": RECEIPT}, ["uv", "pip", "install", "--python", "PYTHON", "numpy>=2"]),
        (None, "pip", {}, ["PYTHON", "-m", "pip", "install", "numpy>=2"]),
    ],
)
def test_the_command_fits_the_installer_and_the_source(command, origin, installer, files, expected):
    assert command(origin, installer, files) == expected


def test_an_editable_checkout_stays_editable(command, tmp_path):
    (source := tmp_path / "my code").mkdir()
    origin = {"url": source.as_uri(), "dir_info": {"editable": True}}
    assert command(origin, "pip", {})[-2:] == ["--editable", f"{source}[semantic]"]
