"""Users, and the secrets that stand for them. Only a secret's hash is stored."""

import json
import re
import secrets
import sqlite3
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mergen_sandbox.errors import InputError
from mergen_sandbox.records.schema import hash_text
from mergen_sandbox.service.site import Site

Role = Literal["researcher", "reviewer", "admin"]
Kind = Literal["token", "session", "link"]

DAY = 86_400
LINK_DAYS, SESSION_DAYS = 3, 30
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+\\-]{0,127}")


@dataclass(frozen=True)
class User:
    name: str
    role: Role
    groups: list[str]
    revoked: bool = False


def is_valid_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def save_user(site: Site, name: str, role: Role, groups: Sequence[str]) -> User:
    """Adds one, or gives one a new role and groups."""
    if not is_valid_name(name):
        raise InputError(
            "A user's name has up to 128 letters, digits and . _ @ + - \\, and starts with one of the first two."
        )
    site.audit(None, "user_saved", name=name, role=role, groups=" ".join(groups))
    site.database.run(
        "INSERT INTO users VALUES (?, ?, ?, 0) "
        "ON CONFLICT (name) DO UPDATE SET role = excluded.role, groups = excluded.groups, revoked = 0",
        *(name, role, json.dumps(sorted(set(groups)))),
    )
    return known_user(site, name)


def revoke_user(site: Site, name: str) -> None:
    name = known_user(site, name).name
    site.audit(None, "user_revoked", name=name)
    with site.database.transaction():
        site.database.run("UPDATE users SET revoked = 1 WHERE name = ?", name)
        site.database.run("DELETE FROM credentials WHERE user = ?", name)
        site.database.run("UPDATE runs SET cancelling = 1 WHERE owner = ? AND state IN ('queued', 'running')", name)


def find_user(site: Site, name: str) -> User | None:
    row = site.database.one("SELECT * FROM users WHERE name = ?", name) if is_valid_name(name) else None
    return _user(row) if row else None


def known_user(site: Site, name: str) -> User:
    if user := find_user(site, name):
        return user
    raise InputError(f"There is no user {name}. `mergen-sandbox user list` shows them.")


def all_users(site: Site) -> list[User]:
    return [_user(row) for row in site.database.all("SELECT * FROM users ORDER BY name")]


def issue(site: Site, name: str, kind: Kind, days: float, label: str = "") -> str:
    user = known_user(site, name)
    if user.revoked:
        raise InputError(f"{user.name} is revoked. `mergen-sandbox user add` brings a user back.")
    # So many random bits that a fast hash is enough.
    public_id, secret = secrets.token_hex(6), f"mgs_{secrets.token_urlsafe(32)}"
    site.audit(user.name, "credential_issued", kind=kind, id=public_id)
    site.database.run("DELETE FROM credentials WHERE expires < ?", time.time())
    row = hash_text(secret), public_id, kind, user.name, label, time.time() + days * DAY
    site.database.run("INSERT INTO credentials VALUES (?, ?, ?, ?, ?, ?)", *row)
    return secret


def holder_of(site: Site, secret: str, kind: Kind) -> User | None:
    row = site.database.one(
        "SELECT users.* FROM credentials JOIN users ON users.name = user "
        "WHERE hash = ? AND kind = ? AND expires > ? AND NOT revoked",
        *(hash_text(secret), kind, time.time()),
    )
    return _user(row) if row else None


def use_up(site: Site, secret: str) -> bool:
    """True for only one of several callers."""
    return bool(site.database.run("DELETE FROM credentials WHERE hash = ?", hash_text(secret)))


def tokens(site: Site) -> list[sqlite3.Row]:
    return site.database.all(
        "SELECT * FROM credentials WHERE kind = 'token' AND expires > ? ORDER BY user", time.time()
    )


def revoke_token(site: Site, public_id: str) -> None:
    if public_id not in [row["id"] for row in tokens(site)]:
        raise InputError(f"There is no token {public_id}. `mergen-sandbox token list` shows their IDs.")
    site.audit(None, "credential_revoked", id=public_id)
    site.database.run("DELETE FROM credentials WHERE id = ?", public_id)


def _user(row: sqlite3.Row) -> User:
    return User(row["name"], row["role"], json.loads(row["groups"]), bool(row["revoked"]))
