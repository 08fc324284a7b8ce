"""Listing and using resources and prompts."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.options import JsonFlag, Pairs
from meshtui.cli.output import FAILED, say, show, show_data, show_json
from meshtui.errors import MeshError, ServerError, UsageError
from meshtui.text import one_line
from meshtui.values import JsonObject, as_list, as_object, as_text, valid_json

if TYPE_CHECKING:
    from meshtui.mesh import Mesh
    from meshtui.mesh.calls import Resources

commands = typer.Typer()

Server = Annotated[str, typer.Argument(metavar="SERVER")]
AnyServer = Annotated[str | None, typer.Argument(metavar="SERVER", help="Without it, every server.")]
Complete = Annotated[
    str | None, typer.Option(metavar="KEY", help="Print the server's suggestions for this argument instead.")
]


@commands.command()
def resources(context: typer.Context, server: AnyServer = None, as_json: JsonFlag = False) -> None:
    """List resources and resource templates."""

    async def fetch(source: "Resources") -> list[JsonObject]:
        return [*await source.resources(), *await source.templates()]

    _list(context, server, fetch, lambda item: item.get("uri") or item["uriTemplate"], "resources", as_json=as_json)


@commands.command()
def prompts(context: typer.Context, server: AnyServer = None, as_json: JsonFlag = False) -> None:
    """List prompts and their arguments."""

    def usage(item: JsonObject) -> str:
        arguments = map(as_object, as_list(item.get("arguments")))
        words = (f"{one.get('name')}=" if one.get("required") else f"[{one.get('name')}=]" for one in arguments)
        return " ".join([item["name"], *words])

    _list(context, server, lambda source: source.prompts(), usage, "prompts", as_json=as_json)


@commands.command()
def read(
    context: typer.Context,
    server: Server,
    uri: Annotated[str, typer.Argument(metavar="URI", help="A resource, or a template that KEY=VALUE fills in.")],
    pairs: Pairs = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", dir_okay=False, help="Write its exact bytes to FILE.")
    ] = None,
    complete: Complete = None,
    as_json: JsonFlag = False,
) -> None:
    """Read a resource. Text is printed, and anything else is saved."""
    from meshtui.calls.templates import fill_template

    values = _values(pairs)
    if complete:
        _suggest(context, server, {"uriTemplate": uri}, complete, values, as_json=as_json)
        return
    address = fill_template(uri, values)
    contents = context.obj.run(lambda mesh: _resources_of(mesh, server).read(address))
    if out:
        _write(contents, out)
    if as_json:
        show_json(contents)
    elif not out:
        for item in contents:
            _show_content(item, context.obj.folder)


@commands.command()
def prompt(
    context: typer.Context,
    server: Server,
    name: Annotated[str, typer.Argument(metavar="NAME")],
    pairs: Pairs = None,
    complete: Complete = None,
    as_json: JsonFlag = False,
) -> None:
    """Print a prompt's messages."""
    values = _values(pairs)
    if complete:
        _suggest(context, server, {"name": name}, complete, values, as_json=as_json)
        return

    async def work(mesh: "Mesh") -> list[JsonObject]:
        source = _resources_of(mesh, server)
        await source.check_prompt(name, values)
        return await source.prompt(name, values)

    messages = context.obj.run(work)
    if as_json:
        show_json(messages)
        return
    for message in messages:
        if len(messages) > 1:
            show(f"[{message.get('role')}]")
        content = message.get("content")
        for block in content if isinstance(content, list) else [content]:
            _show_content(as_object(block), context.obj.folder)


def _resources_of(mesh: "Mesh", server: str) -> "Resources":
    return mesh.calls.resources(mesh.tools.server_id(server))


def _list(
    context: typer.Context,
    server: str | None,
    fetch: Callable[["Resources"], Awaitable[list[JsonObject]]],
    label: Callable[[JsonObject], str],
    noun: str,
    *,
    as_json: bool,
) -> None:
    failures = []

    async def of_server(mesh: "Mesh", server_id: str) -> list[JsonObject]:
        try:
            items = await fetch(_resources_of(mesh, server_id))
        except ServerError as error:
            failures.append(str(error))
            return []
        return [mesh.mask.value(item) | {"server": server_id} for item in items]

    async def work(mesh: "Mesh") -> list[JsonObject]:
        import asyncio

        ids = [mesh.tools.server_id(server)] if server else [one.id for one in mesh.servers if one.config.enabled]
        return [item for items in await asyncio.gather(*(of_server(mesh, key) for key in ids)) for item in items]

    items = context.obj.run(work)
    if as_json:
        show_json(items)
    else:
        labels = [f"{item['server']}  {one_line(label(item), 2000)}" for item in items]
        width = min(max(map(len, labels), default=0), 60)
        for text, item in zip(labels, items, strict=True):
            show(f"{text:{width}}  {one_line(as_text(item.get('description') or item.get('title')), 100)}".rstrip())
        if not items and not failures:
            say(f"No {noun}.")
    for failure in failures:
        say(failure)
    if failures:
        raise typer.Exit(FAILED)


def _suggest(
    context: typer.Context, server: str, subject: JsonObject, key: str, values: dict[str, str], *, as_json: bool
) -> None:
    others = {name: value for name, value in values.items() if name != key}
    found = context.obj.run(
        lambda mesh: _resources_of(mesh, server).complete(subject, key, values.get(key, ""), others)
    )
    if as_json:
        show_json(found)
    else:
        for suggestion in found:
            show(suggestion)


def _values(pairs: list[str] | None) -> dict[str, str]:
    values = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not key or not equals or key in values:
            raise UsageError(f"{pair}: write each argument once, as KEY=VALUE.")
        values[key] = value
    return values


def _show_content(block: JsonObject, folder: Path) -> None:
    from meshtui.servers.media import media_in, save_media

    text = (as_object(block.get("resource")) or block).get("text")
    if isinstance(text, str):
        show_data(text.replace("\r\n", "\n").removesuffix("\n"))
    elif found := media_in(block):
        for media in found:
            say(f"Saved {media.mime_type}, {media.size:,} bytes: {save_media(media, folder)}")
    else:
        show(valid_json(block, ensure_ascii=False, separators=(",", ":")))


def _write(contents: list[JsonObject], path: Path) -> None:
    from meshtui.servers.media import media_in

    if len(contents) != 1:
        raise MeshError(f"The resource has {len(contents)} parts, and --out takes one. Leave it out, or use --json.")
    media = media_in(contents)
    data = media[0].data if media else as_text(contents[0].get("text")).encode()
    try:
        path.write_bytes(data)
    except OSError as error:
        raise MeshError(f"{path}: cannot be written: {error.strerror}.") from error
    say(f"Wrote {len(data):,} bytes to {path}.")
