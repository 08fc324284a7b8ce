"""What is said about servers: their state, details and stderr, and how their tools have changed."""

from collections.abc import Iterable
from itertools import groupby
from typing import TYPE_CHECKING

from textual.content import Content

from meshtui.mesh.servers import ServerHandle, State
from meshtui.text import clip, count
from meshtui.tui.connected import Connected
from meshtui.values import as_object
from meshtui.workspace.config.launch import command_words

if TYPE_CHECKING:
    from meshtui.diagnosis.finding import Diagnosis
    from meshtui.mesh.contracts import Verdict

SIGNS: dict[State, tuple[str, str]] = {
    "ready": ("●", "$text-success"),
    "starting": ("◌", "$text-warning"),
    "failed": ("✗", "$text-error"),
    "unaccepted": ("?", "$text-warning"),
    "stopped": ("○", "$text-muted"),
    "disabled": ("-", "$text-muted"),
}
MAX_INSTRUCTIONS = 20_000
_SEVERITIES = {
    "ok": ("✓", "$text-success"),
    "info": ("i", "$text-muted"),
    "warning": ("!", "$text-warning"),
    "error": ("✗", "$text-error"),
}
MAX_DIAGNOSES = 300
MAX_VERDICTS = 100
_GUTTER = 3
_ADVICE = {
    "sign in": "l signs in.",
    "unaccepted": "Its launch settings are new. s shows them, and starts it.",
    "disabled": "space enables it.",
    "failed": "In the Servers pane, E shows its stderr, d diagnoses it, e edits it, and r starts it again.",
}
_NO_SERVERS = """\
A server gives you and your agents tools to call. In the Servers pane:

a  adds one, from a command line, a URL or a README's JSON
m  imports those of other MCP clients on this machine

`meshtui demo` opens two sample servers."""


def state_word(connection: ServerHandle) -> str:
    return "sign in" if connection.needs_sign_in else connection.state


def overview(host: Connected) -> Content:
    parts = []
    for connection in host.mesh.servers:
        lines = [
            _headline(host, connection),
            _hang(host, Content("  "), host.line(_source(host, connection), "$text-muted")),
        ]
        if connection.error:
            error = _quoting_stderr(host, connection.error.removeprefix(f"{connection.id}: "), "$text-error")
            lines.append(_hang(host, Content("  "), error))
        offers = (_watch_offer(host, connection), _reads_offer(host, connection))
        lines += [_hang(host, Content("  "), offer) for offer in offers if offer]
        parts.append(Content("\n").join(lines))
    return Content("\n\n").join(parts) if parts else Content.styled(_NO_SERVERS, "$text-muted")


def details(host: Connected, connection: ServerHandle) -> Content:
    info, config = connection.info, connection.config
    facts = {"Transport": config.transport, "Source": _source(host, connection)}
    if info:
        facts["Server"] = f"{info.name} {info.version}"
        facts["Protocol"] = info.protocol + (" (pinned)" if config.protocol == info.protocol else "")
        facts["Capabilities"] = ", ".join(_capabilities(connection)) or "none"
    if config.transport == "stdio":
        facts["Folder"] = str(connection.launch.cwd)
        facts["Variables"] = ", ".join(sorted(connection.launch.environment))
    facts |= {
        "Headers": ", ".join(config.headers),
        "Paths": ", ".join(config.paths),
        "Watches": ", ".join(config.watch),
    }
    blocks = [
        _headline(host, connection),
        _quoting_stderr(host, connection.error or "", "$text-error"),
        Content.styled(_ADVICE.get(state_word(connection), ""), "$text-muted"),
        _watch_offer(host, connection),
        _reads_offer(host, connection),
        Content("\n").join(
            _hang(host, Content.styled(f"{name:<13}", "$text-muted"), host.line(text, limit=2_000))
            for name, text in facts.items()
            if text
        ),
    ]
    sections = {
        "Warnings": "\n".join(connection.warnings),
        "Instructions": clip(host.mesh.mask(info.instructions), MAX_INSTRUCTIONS) if info else "",
        "Last stderr": "" if connection.error else "\n".join(connection.stderr(5)),
    }
    blocks += [
        Content.assemble((f"{name}\n", "bold"), _section(host, name, text)) for name, text in sections.items() if text
    ]
    return Content("\n\n").join(block for block in blocks if block.plain)


def diagnoses(host: Connected, found: "list[Diagnosis]") -> Content:
    errors, warnings = ([item for item in found if item.severity == level] for level in ("error", "warning"))
    lines = [Content.styled(f"{count(len(errors), 'error')}, {count(len(warnings), 'warning')}", "bold")]
    server = None
    for item in (item for place, item in enumerate(found) if place < MAX_DIAGNOSES or item.severity == "error"):
        if item.server != server:
            lines += [Content(""), host.line(server := item.server, "bold")]
        sign, style = _SEVERITIES[item.severity]
        text = _quoting_stderr(host, f"{item.tool}: {item.message}" if item.tool else item.message)
        lines.append(
            _hang(host, Content.styled(f"{sign} ", style), text.stylize(style) if item.severity == "error" else text)
        )
    if len(found) > MAX_DIAGNOSES:
        lines.append(Content(f"\n`meshtui doctor` lists all {len(found):,} findings."))
    return Content("\n").join(lines)


def verdicts(found: "list[Verdict]") -> str:
    """They come with the worst first."""
    lines: list[str] = []
    for kind, group in groupby(found[:MAX_VERDICTS], lambda verdict: verdict.kind):
        lines += [f"{kind}:", *(f"  {verdict.message}" for verdict in group)]
    if len(found) > MAX_VERDICTS:
        lines.append(f"and {len(found) - MAX_VERDICTS:,} more, none of them worse")
    return "\n".join(lines) or "safe:\n  it is only written differently"


def _watch_offer(host: Connected, connection: ServerHandle) -> Content:
    sources = [] if connection.state in ("disabled", "unaccepted") else connection.unwatched_sources
    names = ", ".join(source.rpartition("/")[2] for source in sources)
    return host.line(names and f"w on it in Servers reloads it whenever {names} is saved.", "$text-muted")


def _reads_offer(host: Connected, connection: ServerHandle) -> Content:
    number = len(host.mesh.reads.undeclared(connection.id))
    text = f"With no hint or rule, {count(number, 'tool')} will count as writing. R on it suggests which only read."
    return Content.styled(text if number else "", "$text-muted")


def _section(host: Connected, name: str, text: str) -> Content:
    return _quoting_stderr(host, text, prefix="") if name == "Last stderr" else host.literal(text)


def _quoting_stderr(host: Connected, text: str, style: str = "", *, prefix: str = "  stderr: ") -> Content:
    """A traceback's indented lines lose their middle, as wrapping would shred them. Stderr has them whole."""
    width = max(host.size.width - _GUTTER - 2, 30)
    lines = []
    for line in host.literal(text).plain.split("\n"):
        if line.startswith(f"{prefix} ") and len(line) > width:
            kept = len(prefix) + 6
            line = f"{line[:kept]}…{line[kept + 1 - width :]}"
        lines.append(line)
    return Content.styled("\n".join(lines), style)


def _hang(host: Connected, lead: Content, text: Content) -> Content:
    """Put `text` after `lead`, and indent its wrapped lines by the width of `lead`."""
    width = max(host.size.width - _GUTTER - lead.cell_length, 10)
    return lead + Content("\n" + " " * lead.cell_length).join(text.wrap(width))


def _headline(host: Connected, connection: ServerHandle) -> Content:
    sign, style = SIGNS[connection.state]
    tools = "" if connection.tools is None else f" · {count(len(connection.tools), 'tool')}"
    name = host.line(connection.id, "bold")
    return Content.assemble((f"{sign} ", style), name, (f"  {state_word(connection)}", style), (tools, "$text-muted"))


def _source(host: Connected, connection: ServerHandle) -> str:
    config = connection.config
    words = [*command_words(config, host.mesh.workspace.root), *config.args]
    return config.url or config.inline or config.openapi or " ".join(words)


def _capabilities(connection: ServerHandle) -> Iterable[str]:
    for name, options in (connection.info.capabilities if connection.info else {}).items():
        flags = [key for key, value in as_object(options).items() if value is not False]
        yield f"{name} ({', '.join(flags)})" if flags else name
