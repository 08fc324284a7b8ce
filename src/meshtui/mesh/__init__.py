"""The door into the core. Hosts use what this package offers, and plain data types, and nothing else."""

from meshtui.mesh.door import Mesh
from meshtui.mesh.view import ApprovalRequiredError, View

__all__ = ["ApprovalRequiredError", "Mesh", "View"]
