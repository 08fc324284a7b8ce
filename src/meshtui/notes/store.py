"""A workspace's notes: read from its files and CodeMesh's, saved under a lock, with history."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, unquote

from meshtui.catalog.catalog import Catalog
from meshtui.catalog.names import camel_case, snake_case
from meshtui.catalog.tool import Tool
from meshtui.errors import ConfigError, ConflictError, UnknownNameError, UsageError
from meshtui.events import Events, NotesChanged, Notice, ToolsChanged
from meshtui.notes.document import Section, contain, join_sections, make_section, split_sections
from meshtui.notes.note import Note, Target, Version, covers
from meshtui.workspace.files import read_text, write_text
from meshtui.workspace.paths import Workspace
from meshtui.workspace.state import StateStore

MAX_NOTE_CHARACTERS = 50_000
VERSIONS_KEPT = 100
STAMP_LENGTH = 12


class Notes:
    def __init__(self, workspace: Workspace, catalog: Catalog, store: StateStore, events: Events) -> None:
        self.on_change: Callable[[str], None] = lambda server: None
        """Told the server whose notes were saved here, or were found to have changed when they were read again."""
        self._workspace = workspace
        self._catalog = catalog
        self._store = store
        self._events = events
        self._loaded: dict[str, dict[str, list[Note]]] = {}
        self._shared: dict[str, list[Note]] = {}
        self._reported: dict[str, dict[str, list[Note]]] = {}
        """Each server's notes as they were first read, or when `on_change` was last told of them."""
        self._warned: set[str] = set()
        events.subscribe(ToolsChanged, lambda event: self._loaded.pop(event.server, None))

    def reload(self) -> None:
        """Read the files again."""
        self._loaded = {}
        for server, notes in list(self._reported.items()):
            if server in self._catalog.server_names.python and notes != self._by_pattern(server):
                self._report_change(server)
        self._events.emit(NotesChanged())

    def target(self, name: str) -> Target:
        """What `server`, `server.tool`, `server.glob` or `tool` names, in any spelling. Raises UnknownNameError."""
        server = self._catalog.server_of(name)
        pattern = self._pattern(server, name) if server else None
        if server and pattern is not None:
            target = Target(server, pattern)
            if not pattern or any(covers(target, tool) for tool in self._catalog.tools(server)):
                return target
            if target.is_glob:
                raise UnknownNameError(f"No tool matches {name}.")
        return Target.of(self._catalog.find(name)[0])

    def of_server(self, server: str) -> list[Note]:
        """Every note in the server's files, those on tools that it no longer lists included."""
        return [note for notes in self._by_pattern(server).values() for note in notes]

    def for_tool(self, tool: Tool) -> list[Note]:
        """Its own note, then CodeMesh's, then those on globs that match it and on its whole server."""
        own = self._by_pattern(tool.server).get(tool.wire_name, [])
        return own + [note for note in self._shared[tool.server] if note not in own and covers(note.target, tool)]

    def text(self, target: Target) -> str:
        """The note that a save would replace, or an empty string."""
        notes = self._by_pattern(target.server).get(target.pattern, [])
        return next((note.markdown for note in notes if not note.from_codemesh), "")

    def current_text(self, target: Target) -> str:
        """Like `text`, from the file as it is this moment."""
        self._loaded.pop(target.server, None)
        return self.text(target)

    def prepare(self, target: Target, markdown: str) -> str:
        """`markdown` as it would be stored. Raises UsageError if it cannot be."""
        if len(markdown) > MAX_NOTE_CHARACTERS:
            raise UsageError(f"The note has {len(markdown):,} characters; the limit is {MAX_NOTE_CHARACTERS:,}.")
        heading = split_sections(f"# {target}", bool)[0].title
        if heading != str(target) or not heading.isprintable():
            raise UsageError(f"{str(target)!r} cannot be the heading of a note. Use a glob that matches it.")
        return contain(markdown, lambda title: self._pattern(target.server, title) == target.pattern)

    async def save(self, target: Target, markdown: str, *, author: str, replacing: str | None = None) -> None:
        """Write a note, or delete it if `markdown` is empty.

        Raises:
            ConflictError: The note is no longer `replacing`.
        """
        body, path = self.prepare(target, markdown), self._file(target.server)
        tool = self._catalog.server(target.server).by_wire_name.get(target.pattern)
        async with self._store.locked("notes"):
            sections = self._sections(target.server, path)
            own = [item for item in sections if self._pattern(target.server, item.title) == target.pattern]
            before = "\n\n".join(filter(None, (item.body for item in own)))
            if replacing is not None and before != replacing:
                raise ConflictError(f"The note on {target} has changed since this text was written.")
            place = sections.index(own[0]) if own else len(sections)
            sections = [item for item in sections if item not in own]
            if body:
                stamp = tool.digest[:STAMP_LENGTH] if tool else next((item.stamp for item in own), None)
                sections.insert(place, make_section(str(target), body, stamp))
            self._remember(target, before, "an outside edit")
            write_text(path, join_sections(sections))
            self._remember(target, body, author)
            self._loaded.pop(target.server, None)
            # Under the lock, because two processes that save at once would each rewrite the exported files.
            self._report_change(target.server)
        self.reload()

    def history(self, target: Target) -> list[Version]:
        """Newest first."""
        query = "SELECT * FROM note_versions WHERE server = ? AND pattern = ? ORDER BY number DESC"
        rows = self._store.rows(query, target.server, target.pattern)
        return [Version(row["number"], row["at"], target, row["author"], row["markdown"]) for row in rows]

    def deleted(self) -> list[Target]:
        """The targets that have a history and no note."""
        rows = self._store.rows("SELECT DISTINCT server, pattern FROM note_versions ORDER BY 1, 2")
        targets = [Target(*row) for row in rows if row["server"] in self._catalog.server_names.python]
        return [target for target in targets if not self.text(target)]

    @contextmanager
    def supposing(self, target: Target, markdown: str) -> Iterator[None]:
        """Answer as if this had been saved, for a preview. Nothing may be awaited inside."""
        body = self.prepare(target, markdown)
        others = [note for note in self.of_server(target.server) if note.target != target or note.from_codemesh]
        real = self._loaded[target.server], self._shared[target.server]
        self._index(target.server, [Note(target, body), *others] if body else others)
        try:
            yield
        finally:
            self._loaded[target.server], self._shared[target.server] = real

    def _report_change(self, server: str) -> None:
        self._reported[server] = self._by_pattern(server)
        self.on_change(server)

    def _remember(self, target: Target, markdown: str, author: str) -> None:
        def record() -> None:
            history = self.history(target)
            if markdown != (history[0].markdown if history else ""):
                columns = {"server": target.server, "pattern": target.pattern, "author": author, "markdown": markdown}
                self._store.put("note_versions", at=time.time(), **columns)
                for version in history[VERSIONS_KEPT - 1 :]:
                    self._store.execute("DELETE FROM note_versions WHERE number = ?", version.number)

        self._store.defer(record, essential=True)

    def _by_pattern(self, server: str) -> dict[str, list[Note]]:
        if server not in self._loaded:
            paths = [self._file(server), *self._codemesh_files(server)]
            self._index(server, [note for path in paths for note in self._read(server, path)])
            self._reported.setdefault(server, self._loaded[server])
        return self._loaded[server]

    def _index(self, server: str, notes: list[Note]) -> None:
        groups = self._loaded[server] = {}
        for note in notes:
            groups.setdefault(note.target.pattern, []).append(note)
        self._shared[server] = [note for note in notes if note.target.is_glob] + groups.get("", [])

    def _warn_once(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            self._events.emit(Notice(f"Notes were left out. {text}", "warning"))

    def _read(self, server: str, path: Path) -> list[Note]:
        try:
            sections = self._sections(server, path)
        except ConfigError as error:
            self._warn_once(str(error))
            return []
        if len(sections) == 1 and not sections[0].title and sections[0].body:
            self._warn_once(f"{path}: it has no section. Start each note with a line like `# {server}.TOOL`.")
        groups: dict[str, list[Section]] = {}
        for section in sections:
            if section.body and (pattern := self._pattern(server, section.title)) is not None:
                groups.setdefault(pattern, []).append(section)
        is_codemesh = path.parent == self._workspace.codemesh_folder
        return [
            Note(Target(server, pattern), "\n\n".join(item.body for item in group), group[0].stamp, is_codemesh)
            for pattern, group in groups.items()
        ]

    def _sections(self, server: str, path: Path) -> list[Section]:
        if not path.exists():
            return []
        text = read_text(path)
        try:
            return split_sections(text, lambda title: self._pattern(server, title) is not None)
        except UsageError as error:
            raise ConfigError(f"{path}, {error}") from error

    def _pattern(self, server: str, title: str) -> str | None:
        """What a heading in this server's file is about, or None if it is an ordinary heading."""
        tools = self._catalog.server(server)
        for spelling in self._spellings(server):
            if title == spelling:
                return ""
            if title.startswith(f"{spelling}."):
                rest = title[len(spelling) + 1 :]
                try:
                    return tools.names.resolve_wire_first(rest) if rest in tools.names else rest
                except UnknownNameError:
                    return rest
        return None

    def _spellings(self, server: str) -> list[str]:
        name = self._catalog.server_names.python[server]
        return list(dict.fromkeys((server, name, camel_case(name), camel_case(snake_case(server)))))

    def _file(self, server: str) -> Path:
        name = (
            server
            if Path(server).name == server and unquote(server) == server and ":" not in server
            else quote(server, safe="")
        )
        return self._workspace.notes_folder / f"{name}.md"

    def _codemesh_files(self, server: str) -> list[Path]:
        names = [f"{spelling}.md" for spelling in self._spellings(server)]
        return [path for path in sorted(self._workspace.codemesh_folder.glob("*.md")) if path.name in names]
