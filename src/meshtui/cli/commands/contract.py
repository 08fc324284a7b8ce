"""`meshtui contract`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meshtui.cli.invocation import Invocation
from meshtui.cli.options import JsonFlag
from meshtui.cli.output import FAILED, say, show, show_json
from meshtui.errors import MeshError, UnknownNameError, UsageError
from meshtui.text import did_you_mean, one_line

if TYPE_CHECKING:
    from meshtui.mesh import Mesh
    from meshtui.mesh.contracts import Change

commands = typer.Typer()


@commands.command()
def contract(
    context: typer.Context,
    server: Annotated[str | None, typer.Argument(help="Only this server.")] = None,
    update: Annotated[bool, typer.Option("--update", help="Write the contract, and so accept every change.")] = False,
    against: Annotated[
        str | None,
        typer.Option(
            metavar="ID_OR_FILE", help="Take another server, a contract or a tools/list result as the old one."
        ),
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Compare servers with their committed contracts, and fail on a breaking change. Calls no tool."""
    import asyncio

    invocation: Invocation = context.obj
    if update and against is not None:
        raise UsageError("Give --update or --against, not both.")
    if invocation.is_one_off and against is None:
        raise UsageError(
            "A server given by --stdio or --url has no workspace to keep a contract in.\n"
            "  Compare it with `--against FILE`, or add it to a workspace with `meshtui add`."
        )

    async def work(mesh: "Mesh") -> bool:
        baseline = None if against is None else _baseline(mesh, invocation, against)

        async def changes_of(server_id: str) -> "list[Change] | MeshError":
            try:
                if baseline is not None:
                    return await mesh.contracts.compare(server_id, baseline)
                return await (mesh.contracts.update if update else mesh.contracts.check)(server_id)
            except MeshError as error:
                if len(ids) == 1:
                    raise
                return error

        ids = _chosen(mesh, server, baseline, update=update)
        outcomes = dict(zip(ids, await asyncio.gather(*map(changes_of, ids)), strict=True))
        for server_id, outcome in outcomes.items():
            if isinstance(outcome, MeshError):
                say(mesh.mask(str(outcome)))
                continue
            if not as_json and (outcome or not update):
                _show(server_id, outcome)
            if update:
                say(f"Wrote {mesh.contracts.path(server_id).relative_to(mesh.workspace.root)}. Commit it.")
        changes = [change for outcome in outcomes.values() if isinstance(outcome, list) for change in outcome]
        if as_json:
            show_json([change.to_json() for change in changes])
        is_broken = not update and any(change.fails for change in changes)
        if is_broken and baseline is None and not as_json:
            say("If that is meant, accept it with `meshtui contract SERVER --update`.")
        return is_broken or any(isinstance(outcome, MeshError) for outcome in outcomes.values())

    if invocation.run(work):
        raise typer.Exit(FAILED)


def _baseline(mesh: "Mesh", invocation: Invocation, given: str) -> str | Path:
    path = invocation.path(Path(given))
    if mesh.definitions.is_server(given):
        return mesh.tools.server_id(given)
    if not path.exists():
        raise UnknownNameError(
            f"--against: no server or file is named {given}.{did_you_mean(given, mesh.servers.ids())}"
        )
    return path


def _chosen(mesh: "Mesh", server: str | None, baseline: str | Path | None, *, update: bool) -> list[str]:
    stored = mesh.contracts.stored()
    if server is not None:
        return [server if server in stored else mesh.tools.server_id(server)]
    enabled = [item.id for item in mesh.servers if item.config.enabled and item.id != baseline]
    if baseline is not None and len(enabled) != 1:
        raise UsageError("Name the server to compare: `meshtui contract SERVER --against ID_OR_FILE`.")
    if update and not enabled:
        raise UsageError("No server is enabled, so there is no contract to write. Add one with `meshtui add`.")
    if update or baseline is not None:
        return enabled
    if not stored:
        raise UsageError(
            "No server has a contract yet.\n"
            "  Make one with `meshtui contract SERVER --update`, and commit .meshtui/contracts."
        )
    if unchecked := [server_id for server_id in enabled if server_id not in stored]:
        say(f"Not checked, for want of a contract: {', '.join(unchecked)}.")
    return stored


def _show(server_id: str, changes: "list[Change]") -> None:
    counts = Counter(change.kind for change in changes)
    show(f"{server_id}: {', '.join(f'{number:,} {kind}' for kind, number in counts.items()) or 'no change'}")
    for change in changes:
        show(f"  {change.kind:<10}{'' if change.tool is None else f'{one_line(change.tool)}: '}{change.message}")
