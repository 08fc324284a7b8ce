"""What a write changes, as text for a terminal or for JSON."""

from typing import TYPE_CHECKING

from meshtui.text import one_line

if TYPE_CHECKING:
    from meshtui.mesh import Mesh
    from meshtui.trust.proposal import Proposal


def true_diff(mesh: "Mesh", proposal: "Proposal") -> str | None:
    """Masked unified text, where the previous content was read."""
    from meshtui.approvals.diffs import true_diffs, unified

    return unified(true_diffs(proposal.preview, proposal.arguments), mesh.mask)


def change_lines(mesh: "Mesh", proposal: "Proposal") -> list[str]:
    from meshtui.approvals.diffs import extent_of, mask_warning, true_diffs, why_unknown

    if proposal.preview is None or (extent := extent_of(true_diffs(proposal.preview, proposal.arguments))) is None:
        return [one_line(mesh.mask(why), 500)] if (why := why_unknown(proposal)) else []
    source = "it does not exist yet" if proposal.preview.standing == "missing" else f"before: {proposal.preview.source}"
    warning = f", WARNING: it removes {extent.removed - extent.added:,} lines" if extent.is_large_removal else ""
    heading = f"change: +{extent.added:,} -{extent.removed:,}{warning} ({one_line(source)})"
    masks = [f"WARNING: {text}"] if (text := mask_warning(proposal)) else []
    return [heading, *masks, *diff_body(true_diff(mesh, proposal) or "")]


def diff_body(diff: str) -> list[str]:
    return [f"  {line}" for line in diff.removesuffix("\n").split("\n")]
