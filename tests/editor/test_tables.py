import csv
import io

import pytest

from meshtui.editor.tables import Table


@pytest.mark.parametrize("value", [[], [{}], [1], [{"a": 1}, 2], {"a": 1}, "text"])
def test_only_a_list_of_records_is_a_table(value):
    assert Table.of(value) is None


def test_mixed_cells_sort_with_the_empty_ones_last():
    table = Table.of([{"a": "B"}, {"b": 1}, {"a": 10}, {"a": "a"}, {"a": 9.5}])
    assert [row.get("a") for row in table.sorted_by("a").records] == [9.5, 10, "a", "B", None]
    assert [row.get("a") for row in table.sorted_by("a", descending=True).records] == ["B", "a", 10, 9.5, None]


def test_csv_cells_stay_text_in_a_spreadsheet():
    table = Table.of([{"=h": "=1+1", "n": -2}, {"=h": " @x", "n": 'a,"b"\nc'}, {"=h": [1], "n": None}])
    rows = list(csv.reader(io.StringIO(table.to_csv().removeprefix("\ufeff"), newline="")))
    assert rows == [["'=h", "n"], ["'=1+1", "-2"], ["' @x", 'a,"b"\nc'], ["[1]", ""]]
