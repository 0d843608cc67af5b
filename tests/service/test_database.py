import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from mergen_sandbox.errors import InputError
from mergen_sandbox.service import database


def test_a_later_release_migrates_it_and_an_earlier_one_refuses_it(monkeypatch):
    database.Database(Path("d")).run("INSERT INTO users VALUES ('a', 'admin', '[]', 0)")
    with monkeypatch.context() as later:
        later.setattr(database, "MIGRATIONS", [*database.MIGRATIONS, "ALTER TABLE users ADD COLUMN note TEXT"])
        database.Database(Path("d"))
    with closing(sqlite3.connect("d")) as connection:
        assert connection.execute("SELECT name, note FROM users").fetchall() == [("a", None)]
    with pytest.raises(InputError, match="later version"):
        database.Database(Path("d"))
