import json

import pytest


@pytest.fixture
def write(tmp_path, home):
    def write(name, content, encoding="utf-8"):
        path = home / name[2:] if name.startswith("~/") else tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode(encoding))
        return path

    return write
