from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from meshtui.errors import MeshError
from meshtui.workspace.paths import Workspace
from meshtui.workspace.store import Store

TRIGGER = """ALTER TABLE notes ADD size;
CREATE TRIGGER measure AFTER INSERT ON notes BEGIN
    UPDATE notes SET size = length(text);
END;
"""


@pytest.fixture
def opened(tmp_path):
    (tmp_path / "001.sql").write_text("-- One; two.\nCREATE TABLE notes (text);\n")
    return lambda: closing(Store(tmp_path / "state.db", tmp_path))


def test_a_later_migration_keeps_the_rows(opened, tmp_path):
    with opened() as store:
        store.put("notes", text="old")
    (tmp_path / "002.sql").write_text(TRIGGER)
    with opened() as store:
        store.put("notes", text="newer")
        assert [tuple(row) for row in store.rows("SELECT * FROM notes")] == [("old", 3), ("newer", 5)]


def test_a_migration_that_fails_changes_nothing(opened, tmp_path):
    with opened():
        (tmp_path / "002.sql").write_text("DROP TABLE notes;\nNONSENSE;\n")
    with pytest.raises(MeshError):
        opened()
    (tmp_path / "002.sql").unlink()
    with opened() as store:
        assert store.value("SELECT count(*) FROM notes") == 0


def test_a_newer_or_damaged_database_is_refused_with_the_way_out(opened, tmp_path):
    with opened() as store:
        store.execute("PRAGMA user_version = 9")
    with pytest.raises(MeshError, match="Upgrade meshtui"):
        opened()
    (tmp_path / "other.db").write_text("not a database" * 100)
    with pytest.raises(MeshError, match="move it away"):
        Store(tmp_path / "other.db")


def test_many_may_make_the_database_at_once(opened):
    def add(number):
        with opened() as store:
            store.put("notes", text=number)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(add, range(6)))
    with opened() as store:
        assert store.value("SELECT count(*) FROM notes") == 6


def test_only_committed_writes_of_others_are_noticed(opened):
    with opened() as one, opened() as other:
        with pytest.raises(KeyError), other.transaction(durable=True):
            other.put("notes", text="lost")
            raise KeyError
        one.put("notes", text="own")
        assert not one.changed_elsewhere()
        other.put("notes", text="theirs")
        assert one.changed_elsewhere()
        assert one.value("SELECT count(*) FROM notes") == 2


def test_the_state_folder_is_private_and_ignores_itself(tmp_path):
    folder = Workspace(tmp_path).state_folder
    assert (folder.stat().st_mode & 0o777, (folder / ".gitignore").read_text()) == (0o700, "*\n")


def test_a_sync_reaches_the_drive_on_macos_too(opened):
    with opened() as store:
        assert store.value("PRAGMA fullfsync") == 1
