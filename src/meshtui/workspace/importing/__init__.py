"""Servers from other clients' configs. Importing starts nothing, accepts nothing, and never changes its source."""

from meshtui.workspace.importing.entries import Entry, Imported, Plan, Secret
from meshtui.workspace.importing.locations import find_configs
from meshtui.workspace.importing.planning import apply_import, plan_import
from meshtui.workspace.importing.reading import read_file, read_found, read_pasted

__all__ = [
    "Entry",
    "Imported",
    "Plan",
    "Secret",
    "apply_import",
    "find_configs",
    "plan_import",
    "read_file",
    "read_found",
    "read_pasted",
]
