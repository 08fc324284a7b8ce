"""A `ty server` process, and as much of the Language Server Protocol as the editor needs."""

import asyncio
import itertools
import json
import tempfile
from contextlib import suppress
from pathlib import Path

from meshtui.errors import MeshError
from meshtui.values import Json, JsonObject

ANSWER_SECONDS = 30


class LanguageServerError(MeshError):
    """It could not start, has ended, or did not answer."""


class LanguageServer:
    """Works in an empty folder of its own, so that no project's files or settings reach it."""

    def __init__(self) -> None:
        self._folder = tempfile.TemporaryDirectory(prefix="meshtui-types-")
        self._root = Path(self._folder.name).resolve()
        self._process: asyncio.subprocess.Process | None = None
        self._reader: asyncio.Task[None] | None = None
        self._ids = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._texts: dict[str, str] = {}

    @property
    def has_ended(self) -> bool:
        return self._reader is not None and self._reader.done()

    async def start(self) -> None:
        from ty import find_ty_bin

        pipe = asyncio.subprocess.PIPE
        try:
            (self._root / "ty.toml").write_text('[environment]\npython-version = "3.13"\n', encoding="utf-8")
            self._process = await asyncio.create_subprocess_exec(
                find_ty_bin(), "server", stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL, cwd=self._root
            )
        except OSError as error:
            raise LanguageServerError(f"ty could not be started: {error}.") from error
        assert self._process.stdout
        self._reader = asyncio.create_task(self._read(self._process.stdout))
        await self.request(
            "initialize",
            {
                "processId": None,
                "workspaceFolders": [{"uri": self._root.as_uri(), "name": "snippet"}],
                "capabilities": {"general": {"positionEncodings": ["utf-32"]}, "textDocument": {"diagnostic": {}}},
                "initializationOptions": {"completions": {"autoImport": False}},
            },
        )
        self._send({"method": "initialized", "params": {}})

    def put(self, name: str, text: str) -> JsonObject:
        """Give a file this text, and return its identifier."""
        document = {"uri": (self._root / name).as_uri()}
        versioned = {**document, "version": next(self._ids)}
        if name not in self._texts:
            # An import finds only files that exist; their text comes from the messages.
            (self._root / name).touch()
            opened = {**versioned, "languageId": "python", "text": text}
            self._send({"method": "textDocument/didOpen", "params": {"textDocument": opened}})
        elif text != self._texts[name]:
            change = {"textDocument": versioned, "contentChanges": [{"text": text}]}
            self._send({"method": "textDocument/didChange", "params": change})
        self._texts[name] = text
        return document

    async def request(self, method: str, params: JsonObject) -> Json:
        """None where it answers with an error, as it does once the text has changed again."""
        number = next(self._ids)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self._send({"id": number, "method": method, "params": params})
            return await asyncio.wait_for(self._waiting[number], ANSWER_SECONDS)
        except TimeoutError as error:
            raise LanguageServerError(f"ty did not answer within {ANSWER_SECONDS} s.") from error
        finally:
            del self._waiting[number]

    async def close(self) -> None:
        if self._process and self._reader:
            with suppress(ProcessLookupError):
                self._process.kill()
            await asyncio.gather(self._process.wait(), self._reader)
        self._folder.cleanup()

    def _send(self, message: JsonObject) -> None:
        if self.has_ended or not self._process or not self._process.stdin:
            raise LanguageServerError("ty has ended.")
        body = json.dumps({"jsonrpc": "2.0", **message}, ensure_ascii=False).encode(errors="replace")
        self._process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))

    async def _read(self, stream: asyncio.StreamReader) -> None:
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                header = await stream.readuntil(b"\r\n\r\n")
                message = json.loads(await stream.readexactly(int(header.split()[1])))
                if "method" not in message:
                    if (future := self._waiting.get(message["id"])) and not future.done():
                        future.set_result(message.get("result"))
                elif "id" in message:
                    self._send({"id": message["id"], "result": None})
        for future in self._waiting.values():
            if not future.done():
                future.set_exception(LanguageServerError("ty has ended."))
