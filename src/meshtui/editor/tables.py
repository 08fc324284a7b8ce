"""A list of records as a table: its columns, its order, and its CSV."""

import csv
import io
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from meshtui.values import Json, JsonObject, compact

_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


class Table(Struct, frozen=True):
    columns: list[str]
    records: list[JsonObject]

    @classmethod
    def of(cls, value: Json) -> Self | None:
        """None unless `value` is a list of records."""
        if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
            return None
        columns = list(dict.fromkeys(key for record in value for key in record))
        return cls(columns, value) if columns else None

    def sorted_by(self, column: str, *, descending: bool = False) -> Self:
        """Numbers by size, text without regard to case, and empty cells last either way."""
        filled = [record for record in self.records if record.get(column) is not None]
        filled.sort(key=lambda record: _rank(record[column]), reverse=descending)
        return replace(self, records=filled + [record for record in self.records if record.get(column) is None])

    def to_csv(self) -> str:
        # The mark tells a spreadsheet that the file is UTF-8.
        text = io.StringIO()
        text.write("\ufeff")
        writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(map(_inert, self.columns))
        writer.writerows([_inert(record.get(column)) for column in self.columns] for record in self.records)
        return text.getvalue()


def cell_text(value: Json) -> str:
    return "" if value is None else value if isinstance(value, str) else compact(value)


def is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _rank(value: Json) -> tuple[int, float | str]:
    return (0, value) if is_number(value) else (1, cell_text(value).casefold())


def _inert(value: Json) -> float | str:
    """A spreadsheet runs a cell that starts like a formula, quoted or not, unless an apostrophe comes first."""
    if is_number(value):
        return value  # type: ignore[no-any-return]
    text = cell_text(value)
    return f"'{text}" if text.startswith(("\t", "\r", "\n")) or text.lstrip().startswith(_FORMULA_STARTS) else text
