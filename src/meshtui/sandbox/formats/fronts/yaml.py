import itertools
from typing import Any

_mesh__helper: Any

YAMLError = _mesh__helper.error_class("yaml.error", "YAMLError", Exception)
MarkedYAMLError = _mesh__helper.error_class("yaml.error", "MarkedYAMLError", YAMLError)
SafeLoader = CSafeLoader = FullLoader = "safe"


def _text(stream: Any) -> Any:
    return stream.read() if hasattr(stream, "read") else stream


def safe_load(stream: Any) -> Any:
    return _mesh__helper.compute("yaml.safe_load", _text(stream))


def safe_load_all(stream: Any) -> Any:
    documents, failures = _mesh__helper.compute("yaml_documents", _text(stream))
    if not failures:
        return iter(documents)
    return itertools.chain(documents, map(lambda failure: _mesh__helper.fail(*failure), failures))  # noqa: C417


def load(stream: Any, Loader: str) -> Any:
    return safe_load(stream)


def load_all(stream: Any, Loader: str) -> Any:
    return safe_load_all(stream)


def _dump(function: str, documents: Any, stream: Any, options: dict[str, Any]) -> Any:
    text = _mesh__helper.compute(function, _mesh__helper.plain(list(documents), {}), **options)
    if stream is None:
        return text
    stream.write(text)
    return None


def safe_dump_all(documents: Any, stream: Any = None, **options: Any) -> Any:
    return _dump("yaml.safe_dump_all", documents, stream, options)


def safe_dump(data: Any, stream: Any = None, **options: Any) -> Any:
    return safe_dump_all([data], stream, **options)


def dump_all(documents: Any, stream: Any = None, **options: Any) -> Any:
    return _dump("yaml_dump_all", documents, stream, options)


def dump(data: Any, stream: Any = None, **options: Any) -> Any:
    return dump_all([data], stream, **options)
