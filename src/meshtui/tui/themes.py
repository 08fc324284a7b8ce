"""Themes are TOML files, and colour code as well as screens."""

from pathlib import Path

from textual.color import Color, ColorParseError
from textual.theme import Theme

from meshtui.errors import ConfigError
from meshtui.text import did_you_mean
from meshtui.workspace.config.parsing import parse_toml
from meshtui.workspace.files import read_text
from meshtui.workspace.paths import user_config_folder

_COLOURS = (
    "primary",
    "secondary",
    "accent",
    "foreground",
    "background",
    "surface",
    "panel",
    "success",
    "warning",
    "error",
)
SYNTAX = {
    "keyword": "primary",
    "string": "success",
    "number": "warning",
    "function": "secondary",
    "type": "accent",
    "comment": "foreground",
}
"""Each is the CSS variable `$syntax-NAME`, and takes the colour named here where a theme does not set it."""


def built_in_folder() -> Path:
    package = Path(__file__).parents[1]
    # In a wheel the themes are inside the package; in a checkout they are at its top.
    return package / "themes" if (package / "themes").is_dir() else package.parents[1] / "themes"


def user_folder() -> Path:
    return user_config_folder() / "themes"


def load_themes() -> tuple[list[Theme], list[ConfigError]]:
    """The built-in themes, then the user's, and what was wrong with any that are left out."""
    themes, errors = [], []
    for path in [*sorted(built_in_folder().glob("*.toml")), *sorted(user_folder().glob("*.toml"))]:
        try:
            themes.append(load_theme(path))
        except ConfigError as error:
            errors.append(error)
    return themes, errors


def load_theme(path: Path) -> Theme:
    data = parse_toml(read_text(path), path)
    dark, syntax = data.pop("dark", True), data.pop("syntax", {})
    if "primary" not in data or not isinstance(dark, bool) or not isinstance(syntax, dict):
        raise ConfigError(f'{path}: needs primary = "#RRGGBB"; dark is true or false, and syntax is a table.')
    for table, known in ((data, _COLOURS), (syntax, tuple(SYNTAX))):
        for key, value in table.items():
            if key not in known:
                raise ConfigError(f"{path}: {key}: unknown key.{did_you_mean(key, known)}")
            try:
                table[key] = Color.parse(str(value)).hex6
            except ColorParseError as error:
                raise ConfigError(f'{path}: {key}: {value!r} is not a colour. Write one like "#7aa2f7".') from error
    variables = {
        f"syntax-{key}": str(syntax.get(key) or data.get(other, data["primary"])) for key, other in SYNTAX.items()
    }
    text = Color.parse(data.get("foreground", "#e0e0e0" if dark else "#202020"))
    ground = Color.parse(data.get("background", "#121212" if dark else "#efefef"))
    variables |= {
        # These are solid colours, because styled text shows Textual's own "auto 60%" at full strength.
        "text": text.hex6,
        "text-muted": text.blend(ground, 0.33).hex6,
        "text-disabled": text.blend(ground, 0.52).hex6,
        "block-cursor-background": f"{data['primary']} 30%",
        "block-cursor-blurred-background": f"{data['primary']} 12%",
        "block-cursor-foreground": text.hex6,
        "block-cursor-text-style": "bold",
        "scrollbar": f"{data['primary']} 25%",
        "scrollbar-background": "transparent",
        "scrollbar-corner-color": ground.hex6,
    }
    return Theme(name=path.stem, dark=dark, variables=variables, **data)
