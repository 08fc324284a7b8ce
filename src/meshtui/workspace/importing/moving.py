"""Moving credentials out of a server's settings, into the workspace's private secrets file."""

import itertools
import os
from collections.abc import Iterable, Mapping, Sequence

from meshtui.values import JsonObject
from meshtui.workspace.config.env_files import append_values, read_secrets
from meshtui.workspace.config.settings import Config
from meshtui.workspace.importing.credentials import with_replacements
from meshtui.workspace.importing.entries import Secret
from meshtui.workspace.masking import is_credential
from meshtui.workspace.paths import Workspace


def store_secrets(
    servers: dict[str, JsonObject], secrets: Mapping[str, Sequence[Secret]], existing: Config, workspace: Workspace
) -> dict[str, JsonObject]:
    """Store each server's secrets, and give the servers with references in their place, for writing to the config."""
    if not any(secrets.values()):
        return servers
    with workspace.lock("secrets"):
        stored = read_secrets(workspace)
        values = dict(stored)
        # A name that the config uses already must keep the value that it has.
        reserved = str([servers, existing.model_dump()])
        moved = {key: without_secrets(settings, secrets[key], values, reserved) for key, settings in servers.items()}
        append_values(workspace.secrets_file, {name: values[name] for name in values if name not in stored})
    return moved


def without_secrets(
    settings: JsonObject, secrets: Iterable[Secret], values: dict[str, str], reserved: str
) -> JsonObject:
    """A copy with a reference for each secret, which is added to `values` under a name that `reserved` does not use."""
    references = {}
    for secret in secrets:
        for choice in itertools.chain([secret.variable], (f"{secret.variable}_{n}" for n in itertools.count(2))):
            # A variable in a command is masked only if its name says that it is a credential.
            name = choice if is_credential(choice) else f"{choice}_SECRET"
            is_used = any(spelling in reserved for spelling in (f"${{{name}}}", f"${{{name}:", f"${{env:{name}"))
            is_free = name not in values and (not is_used or os.environ.get(name) == secret.value)
            if is_free or values.get(name) == secret.value:
                break
        values[name] = secret.value
        references[secret] = f"${{{name}}}"
    return with_replacements(settings, references)
