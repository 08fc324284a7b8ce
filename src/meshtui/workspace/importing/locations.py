"""Where other clients keep their configs."""

import os
from collections.abc import Iterator
from pathlib import Path

_IN_PROJECT = (
    *(".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json", ".codex/config.toml", ".gemini/settings.json"),
    *(".devin/mcp_config.local.json", ".devin/mcp_config.json", ".zed/settings.json", ".codemesh/config.json"),
    "providers.yaml",
)
_IN_HOME = (".cursor/mcp.json", ".codeium/windsurf/mcp_config.json", ".codeium/mcp_config.json")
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
    if chosen := os.environ.get("OPENCODE_CONFIG_DIR"):
        yield from (Path(chosen) / name for name in _OPENCODE)
    yield from (folder / ".opencode" / name for folder in folders[: top + 1] for name in _OPENCODE)
    yield from (folder / name for folder in folders[: top + 1] for name in _OPENCODE)
    if chosen := os.environ.get("OPENCODE_CONFIG"):
        yield Path(chosen)
    yield from (folder / "opencode" / name for folder in _settings_folders() for name in (*_OPENCODE, "config.json"))


def claude_code_file() -> Path:
    """Holds the user's servers, and those of each project that are not shared."""
    return folder_from("CLAUDE_CONFIG_DIR", Path.home()) / ".claude.json"


def claude_project(root: Path) -> Path:
    """Claude Code files a project's settings under the top of its repository, which all worktrees share."""
    top = next((folder for folder in (root, *root.parents) if os.path.exists(folder / ".git")), root)
    try:
        private = top / (top / ".git").read_text(encoding="utf-8").removeprefix("gitdir:").strip()
        shared = (private / (private / "commondir").read_text(encoding="utf-8").strip()).resolve()
    except (OSError, ValueError):
        return top
    return shared.parent if shared.name == ".git" else shared


def claude_code_settings_files(project: Path) -> list[Path]:
    managed = ("/etc/claude-code", "/Library/Application Support/ClaudeCode", "C:/Program Files/ClaudeCode")
    return [
        folder_from("CLAUDE_CONFIG_DIR", Path.home() / ".claude") / "settings.json",
        *(project / ".claude" / name for name in ("settings.json", "settings.local.json")),
        *(Path(folder) / "managed-settings.json" for folder in managed),
    ]


def codex_file() -> Path:
    return folder_from("CODEX_HOME", Path.home() / ".codex") / "config.toml"


def gemini_folder() -> Path:
    return folder_from("GEMINI_CLI_HOME", Path.home()) / ".gemini"


def zed_files(root: Path) -> list[Path]:
    """Nearest last."""
    names = ("zed/settings.json", "Zed/settings.json")
    return [*(folder / name for folder in _settings_folders() for name in names), root / ".zed/settings.json"]


def _candidates(root: Path) -> Iterator[Path]:
    home = Path.home()
    yield from (root / name for name in _IN_PROJECT)
    yield from opencode_files(root)
    yield claude_code_file()
    yield gemini_folder() / "settings.json"
    yield from (home / name for name in _IN_HOME)
    yield codex_file()
    yield folder_from("COPILOT_HOME", home / ".copilot") / "mcp-config.json"
    # Claude Desktop's Windows package reads its own copy, whatever the usual folder holds.
    packages = folder_from("LOCALAPPDATA", home / "AppData/Local") / "Packages"
    yield from sorted(packages.glob("Claude_*/LocalCache/Roaming/Claude/claude_desktop_config.json"))
    yield from (folder / name for folder in _settings_folders() for name in _IN_SETTINGS)
    for folder in _settings_folders():
        yield from sorted(folder.glob("Code/User/profiles/*/mcp.json"))


def _settings_folders() -> list[Path]:
    """Those of every system, since some clients use `~/.config` on all of them."""
    home = Path.home()
    folders = [
        folder_from("XDG_CONFIG_HOME", home / ".config"),
        home / "Library/Application Support",
        folder_from("APPDATA", home / "AppData/Roaming"),
        home / ".config",
    ]
    return list(dict.fromkeys(folders))


def folder_from(variable: str, default: Path) -> Path:
    return Path(os.path.expanduser(os.environ.get(variable) or default))
