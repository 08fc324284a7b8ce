"""The format of a recording: a header, and then one line for each request with what the server sent for it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec import Struct, field

from meshtui.errors import ConfigError
from meshtui.servers.limits import MAX_FRAME_DEPTH, is_too_deep
from meshtui.values import Json, JsonObject, as_object, compact, digest
from meshtui.workspace.files import decode

FORMAT = "meshtui-recording"
VERSION = 1
MAX_RECORDING_BYTES = 512 * 2**20
HANDSHAKES = ("initialize", "server/discover")

_OUTCOMES = ("result", "error", "failure")
_IGNORED_PARAMS = ("_meta", "task", "inputResponses", "requestState")
"""The last two are a client's answers to a server's questions, which depend on who is at the client."""
_NOT_IN_FILE_NAMES = re.compile(r'[<>:"/\\|?*%\x00-\x1f]|^(?=(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$)).', re.I)
_LONGEST_NAME_BYTES = 200
_WAY_OUT = "Repair or delete that line, or delete the file and record again."


class Exchange(Struct):
    method: str
    params: JsonObject
    outcome: JsonObject
    """Holds `result`, `error`, or `failure`, which is the reason why no answer came.

    It is empty in a line that only adds its `after` to the request's last answer.
    """
    before: list[JsonObject] = field(default_factory=list)
    """The server's notifications and own requests while the request was open. A request is marked by `asks`."""
    after: list[JsonObject] = field(default_factory=list)

    @property
    def key(self) -> str:
        return request_key(self.method, self.params)

    def line(self, *, replaces: bool = False) -> str:
        """With `replaces`, the line takes the place of all earlier ones for the same request."""
        optional = {"before": self.before, "after": self.after, "replaces": replaces}
        fields = {"method": self.method, "params": self.params, **self.outcome}
        return _line(fields | {name: value for name, value in optional.items() if value})


class Recording(Struct):
    path: Path
    server: str
    answers: dict[str, list[Exchange]] = field(default_factory=dict)
    """By request key, in the order of the requests."""
    cut_line: int | None = None
    """The number of an unfinished last line that was passed over."""

    @property
    def handshake(self) -> Exchange | None:
        return self.answers.get(request_key(HANDSHAKES[0], {}), [None])[-1]

    def add(self, exchange: Exchange, *, replaces: bool = False) -> None:
        earlier = self.answers.get(key := exchange.key, [])
        if not exchange.outcome:
            for last in earlier[-1:]:
                last.after += exchange.after
        elif not earlier or "failure" in earlier[0].outcome:
            self.answers[key] = [exchange]
        elif "failure" not in exchange.outcome:
            # A failure never displaces an answer: a client retries after a sign-in, and gives up requests as it quits.
            if replaces or exchange.method in HANDSHAKES:
                earlier.clear()
            earlier.append(exchange)

    def text(self) -> str:
        """The whole file, without the lines that later ones replaced."""
        header = _line({"format": FORMAT, "version": VERSION, "server": self.server})
        return "".join([header, *(exchange.line() for answers in self.answers.values() for exchange in answers)])


def recording_path(folder: Path, server: str) -> Path:
    """A character that some system forbids in a file's name is written as in a URL."""
    name = _NOT_IN_FILE_NAMES.sub(lambda match: f"%{ord(match[0]):02X}", server)
    if len(encoded := name.encode(errors="replace")) > _LONGEST_NAME_BYTES:
        name = f"{encoded[: _LONGEST_NAME_BYTES // 2].decode(errors='ignore')}-{digest(server)}"
    return folder / f"{name}.jsonl"


def matched_params(method: str, params: Json) -> JsonObject:
    """The parameters that a replay compares. Clients differ in whether they send a parameter that is empty."""
    if method in HANDSHAKES:
        return {}
    given = as_object(params).items()
    return {name: value for name, value in given if name not in _IGNORED_PARAMS and value not in (None, {})}


def request_key(method: str, params: JsonObject) -> str:
    """Equal for two requests that differ only in the order of keys, or as 1.0 does from 1."""
    if method in HANDSHAKES:
        return "handshake"
    return digest([method, json.loads(json.dumps(params), parse_float=_whole_if_possible)])


def read_recording(path: Path, *, may_be_cut: bool = False) -> Recording:
    """With `may_be_cut`, an empty file and an unfinished last line are accepted, as a killed recorder leaves them.

    Raises:
        ConfigError: The file cannot be read, is damaged, or is of a newer format.
    """
    recording: Recording | None = None
    cut_line = None
    for number, fields in _objects(path, may_be_cut):
        if fields is None:
            cut_line = number
        elif recording is None or "format" in fields:
            server = _server_of(fields, f"{path}, line {number}")
            recording = recording or Recording(path, server)
        else:
            recording.add(_exchange_of(fields, f"{path}, line {number}"), replaces=fields.get("replaces") is True)
    if recording is None and not may_be_cut:
        raise ConfigError(f"{path}, line 1: the recording is empty.\n  Record again with --record.")
    recording = recording or Recording(path, "")
    recording.cut_line = cut_line
    return recording


def _objects(path: Path, may_be_cut: bool) -> Iterator[tuple[int, JsonObject | None]]:
    lines = _text(path).split("\n")
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            # A byte order mark also begins each part of a file that was joined from several.
            fields = json.loads(line.removeprefix("\ufeff"))
        except RecursionError:
            raise _damaged(f"{path}, line {number}", "it is nested too deeply") from None
        except ValueError as error:
            is_cut = number == len(lines) and line.startswith("{")
            if is_cut and may_be_cut:
                yield number, None
                return
            cause = "it is cut off, as when a recorder is killed" if is_cut else "it is not JSON"
            cause = "it is the mark of a merge conflict" if line.startswith(("<<<<<<<", "=======")) else cause
            raise _damaged(f"{path}, line {number}", cause) from error
        if not isinstance(fields, dict):
            raise _damaged(f"{path}, line {number}", "it is not a JSON object")
        if line.count("[") + line.count("{") > MAX_FRAME_DEPTH and is_too_deep(fields, MAX_FRAME_DEPTH + 2):
            raise _damaged(f"{path}, line {number}", "it is nested too deeply")
        yield number, fields


def _text(path: Path) -> str:
    try:
        if path.exists() and not path.is_file():
            raise ConfigError(f"{path}: is not a file. A recording is one file, such as DIR/SERVER.jsonl.")
        if path.stat().st_size > MAX_RECORDING_BYTES:
            raise ConfigError(f"{path}: larger than the limit of {MAX_RECORDING_BYTES // 2**20} MiB for a recording.")
        data = path.read_bytes()
    except OSError as error:
        raise ConfigError(f"{path}: cannot be read: {error.strerror}.") from error
    if json.detect_encoding(data).startswith("utf-8"):
        # The last line may have been cut in the middle of a character.
        whole, newline, last = data.rpartition(b"\n")
        data = whole + newline + (last if last.rstrip().endswith(b"}") else last.decode(errors="replace").encode())
    return decode(data, path)


def _server_of(header: JsonObject, place: str) -> str:
    version, server = header.get("version"), header.get("server")
    if header.get("format") != FORMAT:
        raise ConfigError(f"{place}: this is not the header of a meshtui recording.\n  Make one with --record DIR.")
    if type(version) is int and version > VERSION:
        raise ConfigError(
            f"{place}: the recording has format version {version}, and this meshtui reads up to {VERSION}.\n"
            "  Upgrade meshtui."
        )
    if version != VERSION or not isinstance(server, str):
        raise _damaged(place, "the header needs a version and a server")
    return server


def _exchange_of(fields: JsonObject, place: str) -> Exchange:
    method, params = fields.get("method"), fields.get("params", {})
    outcome = {name: fields[name] for name in _OUTCOMES if name in fields}
    before, after = fields.get("before", []), fields.get("after", [])
    if not (isinstance(method, str) and isinstance(params, dict)):
        raise _damaged(place, "it needs a method, and params that are an object")
    if len(outcome) > 1 or not (outcome or after) or not isinstance(outcome.get("failure", ""), str):
        raise _damaged(place, "it needs one of result, error and failure")
    if method in HANDSHAKES and not isinstance(outcome.get("result"), dict):
        raise _damaged(place, "a handshake needs a result that is an object")
    for messages in (before, after):
        if not (isinstance(messages, list) and all(isinstance(as_object(m).get("method"), str) for m in messages)):
            raise _damaged(place, "before and after must be lists of messages, each with a method")
    return Exchange(method, matched_params(method, params), outcome, before, after)


def _damaged(place: str, cause: str) -> ConfigError:
    return ConfigError(f"{place}: the recording is damaged: {cause}.\n  {_WAY_OUT}")


def _line(fields: JsonObject) -> str:
    # Half a surrogate pair becomes its JSON escape. So do the characters that some tools take for a line's end.
    text = compact(fields).encode(errors="backslashreplace").decode()
    return re.sub("[\x85\u2028\u2029]", lambda match: f"\\u{ord(match[0]):04x}", text) + "\n"


def _whole_if_possible(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number
