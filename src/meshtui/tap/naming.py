"""The name under which a tap records. It reads the config, so only the observer loads it."""

import os

from meshtui.tap.observer import Subject
from meshtui.tap.places import default_name
from meshtui.workspace.config.launch import Launch, resolve_launch
from meshtui.workspace.config.source import ConfigSource


def name_for(subject: Subject, source: ConfigSource) -> str:
    """That of `--name`, or else the id of the one server in the config that is the same, or else the default."""
    if subject.name:
        return subject.name
    default, servers = default_name(subject.command, subject.url), source.current.servers
    # A replay finds its file by the default name, with no config. And a server of that name lends its `secret` rules.
    if subject.record or default in servers:
        return default
    launches = (resolve_launch(server_id, config, source.workspace.root) for server_id, config in servers.items())
    same = [launch.server for launch in launches if _is_same(subject, launch)]
    return same[0] if len(same) == 1 else default


def _is_same(subject: Subject, launch: Launch) -> bool:
    if subject.url:
        return subject.url == launch.settings.url
    if subject.command != launch.command:
        return False
    # In another folder, `python server.py` is another server.
    try:
        return all(
            os.path.samefile(launch.cwd / word, os.path.join(subject.cwd or "", word))
            for word in launch.command
            if os.path.isfile(launch.cwd / word)
        )
    except OSError:
        return False
