"""Where other clients keep their configs."""

import os
from collections.abc import Iterator
from pathlib import Path

_IN_PROJECT = (
    *(".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".codex/config.toml", ".gemini/settings.json"),
    *(".devin/mcp_config.local.json", ".devin/mcp_config.json", ".zed/settings.json", ".codemesh/config.json"),
    "providers.yaml",
)
_IN_HOME = (
    *(".claude.json", ".cursor/mcp.json", ".gemini/settings.json"),
    *(".codeium/windsurf/mcp_config.json", ".codeium/mcp_config.json"),
)
_IN_SETTINGS = (
    *("Claude/claude_desktop_config.json", "Code/User/mcp.json", "Code - Insiders/User/mcp.json"),
    *("Code/User/settings.json", "zed/settings.json", "Zed/settings.json", "devin/mcp_config.json"),
    *("goose/config.yaml", "Block/goose/config/config.yaml"),
)
_OPENCODE = ("opencode.jsonc", "opencode.json")


def find_configs(root: Path) -> list[Path]:
    """The files that exist, each once. Where two of one client name the same server, the earlier one counts."""
    found: dict[tuple[int, int], Path] = {}
    for path in _candidates(root):
        if os.path.isfile(path):
            status = path.stat()
            found.setdefault((status.st_dev, status.st_ino), path)
    return list(found.values())


def opencode_files(root: Path) -> Iterator[Path]:
    """Nearest first."""
    folders = [root, *root.parents]
    top = next((index for index, folder in enumerate(folders) if os.path.exists(folder / ".git")), 0)
    yield from (folder / name for folder in folders[: top + 1] for name in _OPENCODE)
    if chosen := os.environ.get("OPENCODE_CONFIG"):
        yield Path(chosen)
    yield from (folder / "opencode" / name for folder in _settings_folders() for name in _OPENCODE)


def _candidates(root: Path) -> Iterator[Path]:
    home = Path.home()
    yield from (root / name for name in _IN_PROJECT)
    yield from opencode_files(root)
    yield from (home / name for name in _IN_HOME)
    yield _folder("CODEX_HOME", home / ".codex") / "config.toml"
    yield _folder("COPILOT_HOME", home / ".copilot") / "mcp-config.json"
    # Claude Desktop's Windows package reads its own copy, whatever the usual folder holds.
    packages = _folder("LOCALAPPDATA", home / "AppData/Local") / "Packages"
    yield from sorted(packages.glob("Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json"))
    yield from (folder / name for folder in _settings_folders() for name in _IN_SETTINGS)
    for folder in _settings_folders():
        yield from sorted(folder.glob("Code/User/profiles/*/mcp.json"))


def _settings_folders() -> list[Path]:
    """Those of every system, since some clients use `~/.config` on all of them."""
    home = Path.home()
    return [
        _folder("XDG_CONFIG_HOME", home / ".config"),
        home / "Library/Application Support",
        _folder("APPDATA", home / "AppData/Roaming"),
        home / ".config",
    ]


def _folder(variable: str, default: Path) -> Path:
    return Path(os.environ.get(variable) or default)
