"""The failures that meshtui expects. Each message names the thing, the cause and the way out."""


class MeshError(Exception):
    """Base of every expected failure. Hosts show its message, never a traceback."""


class UsageError(MeshError):
    """The request itself is wrong, so nothing was done."""


class ConfigError(UsageError):
    """A config file cannot be read, or holds a mistake."""


class UnknownNameError(UsageError):
    """A name matches no server, tool, run or proposal, or could mean more than one."""


class ArgumentError(UsageError):
    """Arguments do not fit a tool's schema, so nothing was sent."""


class ToolError(MeshError):
    """A call failed. Raised as it stands when the tool itself reports an error."""


class ServerError(ToolError):
    """A server could not be reached, or refused a request without acting on it."""


class OutcomeUnknownError(ServerError):
    """A request may have been delivered, but no answer came. It is never sent again."""


class RefusedError(MeshError, PermissionError):
    """Policy or a person said no."""


class ConflictError(MeshError):
    """Someone else changed or decided the same thing first."""


class StorageError(MeshError):
    """Stored state cannot be read or written. A transaction that meets this has changed nothing."""

    def __init__(self, message: str, *, may_pass: bool = True) -> None:
        super().__init__(message)
        self.may_pass = may_pass
        """True for a lock or a full disk, where trying again later can work, and false for damage."""
