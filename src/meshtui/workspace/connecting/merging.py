"""A new entry, laid over the one of that name which the client has, so that what the person added stays."""

import itertools
import re

from meshtui.values import JsonObject, as_list, as_object, as_text
from meshtui.workspace.config.variables import REFERENCE
from meshtui.workspace.connecting.clients import Client
from meshtui.workspace.connecting.commands import own_command, words_of

URL_KEYS = ("url", "httpUrl", "serverUrl")
_ONLY_FOR_URLS = {*URL_KEYS, "headers", "http_headers", "env_http_headers", "bearer_token_env_var", "oauth", "auth"}
_ONLY_FOR_COMMANDS = {"command", "args", "cwd", "env", "environment", "env_vars", "envFile"}


def merged(client: Client, old: JsonObject, new: JsonObject) -> JsonObject:
    """`new` decides what is started or reached. In all else, a value of `old` wins."""
    if "command" in new:
        launch, unusable = client.launch(_command(old, new)), {*_ONLY_FOR_URLS, "args"}
    else:
        url_key = next(key for key in URL_KEYS if key in new)
        launch = {key: new[key] for key in ("type", url_key) if key in new}
        launch[url_key] = _with_query(new[url_key], next((as_text(old[key]) for key in URL_KEYS if key in old), ""))
        unusable = {*_ONLY_FOR_COMMANDS, *URL_KEYS}
    if ("command" in new) != ("command" in old):
        unusable.add("type")
    entry = {key: value for key, value in old.items() if key not in unusable or key in launch} | launch
    for key, value in new.items():
        if key in launch:
            continue
        if isinstance(value, dict):
            kept = as_object(entry.get(key))
            entry[key] = kept | {name: item for name, item in value.items() if name not in kept}
        elif isinstance(value, list):
            listed = as_list(entry.get(key))
            names = [as_object(item).get("name", item) for item in listed]
            entry[key] = listed + [item for item in value if item not in names]
        else:
            entry.setdefault(key, value)
    return entry


def keeps_command(old: JsonObject, new: JsonObject) -> bool:
    """Whether `old` runs the same command of meshtui in a way that only its author can safely change."""
    before, after = own_command(old), own_command(new)
    return bool(before and after and before.is_gateway == after.is_gateway and (before.script or before.runs_elsewhere))


def _command(old: JsonObject, new: JsonObject) -> list[str]:
    if keeps_command(old, new):
        return words_of(old)
    words, before, after = words_of(new), own_command(old), own_command(new)
    if before and after and before.is_gateway == after.is_gateway:
        program = before.program if before.has_launcher else after.program
        [folder] = after.options
        options = [folder if option[0].startswith("-C") else option for option in before.options]
        options = options if folder in options else [folder, *options]
        words = [*program, *itertools.chain(*options), *(before.rest if after.is_gateway else after.rest)]
    # Counted from the end, since a tap stands in front of the server's own words.
    for back, written in enumerate(reversed(words_of(old)[-len(words) :]), 1):
        if _fills_in(written, words[-back]):
            words[-back] = written
    return words


def _with_query(url: str, old_url: str) -> str:
    (address, _, query), old_query = url.partition("?"), old_url.partition("?")[2]
    return f"{address}?{old_query}" if _fills_in(old_query, query) else url


def _fills_in(written: str, template: str) -> bool:
    """Whether `written` is `template` with something in place of each reference."""
    fixed = re.split(r"\0|\{env:\w+\}", REFERENCE.sub("\0", template))
    return len(fixed) > 1 and bool(re.fullmatch(".+".join(map(re.escape, fixed)), written))
