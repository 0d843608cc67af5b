"""The service's SQLite file, which the web process, the worker and the admin's commands share."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mergen_sandbox.errors import InputError, StorageError

# The format version is the number of steps applied. Add a step to change the schema; never edit one.
MIGRATIONS = [
    """
    CREATE TABLE users (
        name TEXT PRIMARY KEY COLLATE NOCASE, role TEXT NOT NULL, groups TEXT NOT NULL, revoked INTEGER NOT NULL
    );
    CREATE TABLE credentials (
        hash TEXT PRIMARY KEY, id TEXT NOT NULL UNIQUE, kind TEXT NOT NULL, user TEXT NOT NULL REFERENCES users,
        label TEXT NOT NULL, expires REAL NOT NULL
    );
    CREATE TABLE uploads (
        id TEXT PRIMARY KEY, owner TEXT NOT NULL REFERENCES users, name TEXT NOT NULL, size INTEGER NOT NULL,
        is_whole INTEGER NOT NULL
    );
    CREATE TABLE chats (
        id TEXT PRIMARY KEY, owner TEXT NOT NULL REFERENCES users, title TEXT NOT NULL, data TEXT NOT NULL,
        updated REAL NOT NULL
    );
    CREATE INDEX chats_by_owner ON chats (owner, updated);
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, owner TEXT NOT NULL REFERENCES users,
        chat TEXT, order_json TEXT NOT NULL, idempotency_key TEXT, request_hash TEXT NOT NULL,
        state TEXT NOT NULL, created REAL NOT NULL, started REAL, tries INTEGER NOT NULL DEFAULT 0,
        not_before REAL NOT NULL DEFAULT 0, step TEXT NOT NULL DEFAULT '', reply TEXT NOT NULL DEFAULT '',
        error TEXT, held INTEGER NOT NULL, reviewed INTEGER NOT NULL DEFAULT 0,
        cancelling INTEGER NOT NULL DEFAULT 0, deleted INTEGER NOT NULL DEFAULT 0,
        UNIQUE (owner, idempotency_key)
    );
    CREATE INDEX runs_by_state ON runs (state, owner);
    CREATE INDEX runs_by_owner ON runs (owner, started);
    CREATE INDEX runs_by_chat ON runs (chat);
    CREATE TABLE decisions (
        run TEXT NOT NULL REFERENCES runs (id), item TEXT NOT NULL, released INTEGER NOT NULL,
        reviewer TEXT NOT NULL, time REAL NOT NULL, PRIMARY KEY (run, item)
    )
    """
]


class Database:
    """Each thread has its own connection."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._local = threading.local()
        try:
            self._migrate()
        except sqlite3.Error as error:
            raise StorageError(f"Cannot open the service's database, {path}: {error}.") from None

    def _migrate(self) -> None:
        self._connection().execute("PRAGMA journal_mode = WAL")
        with self.transaction():
            version = self.all("PRAGMA user_version")[0][0]
            if version > len(MIGRATIONS):
                raise InputError(f"{self._path} is from a later version of mergen-sandbox. Upgrade this one.")
            for statement in ";".join(MIGRATIONS[version:]).split(";"):
                self.run(statement)
            self.run(f"PRAGMA user_version = {len(MIGRATIONS)}")

    def _connection(self) -> sqlite3.Connection:
        if not hasattr(self._local, "connection"):
            self._local.connection = opened = sqlite3.connect(self._path, timeout=30, isolation_level=None)
            opened.row_factory = sqlite3.Row
            opened.executescript("PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = FULL")
        connection: sqlite3.Connection = self._local.connection
        return connection

    def run(self, sql: str, *values: Any) -> int:
        """The number of rows changed."""
        return self._connection().execute(sql, values).rowcount

    def all(self, sql: str, *values: Any) -> list[sqlite3.Row]:
        return self._connection().execute(sql, values).fetchall()

    def one(self, sql: str, *values: Any) -> sqlite3.Row | None:
        return next(iter(self.all(sql, *values)), None)

    def count(self, sql: str, *values: Any) -> int:
        return int(self.all(sql, *values)[0][0] or 0)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Takes the write lock at once, so that what is checked inside still holds when it is acted on."""
        connection = self._connection()
        connection.execute("BEGIN IMMEDIATE")
        try:
            yield
            connection.commit()
        except BaseException:
            connection.rollback()
            raise
