"""Users, and the secrets that stand for them. Only a secret's hash is stored."""

import re
import secrets
import time
from collections.abc import Sequence

from mergen_sandbox.errors import InputError
from mergen_sandbox.records.schema import hash_text
from mergen_sandbox.service.site import Site
from mergen_sandbox.service.store.schema import UNDER_WAY, Credential, Kind, Role, User

DAY = 86_400
LINK_DAYS, SESSION_DAYS = 3, 30
_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._@+\\-]{0,127}")


def is_valid_name(name: str) -> bool:
    return bool(_NAME.fullmatch(name))


def save_user(site: Site, name: str, role: Role, groups: Sequence[str], by: str | None = None) -> User:
    """Adds one, or gives one a new role and groups."""
    if not is_valid_name(name):
        raise InputError(
            "A user's name has up to 128 letters, digits and . _ @ + - \\, and starts with one of the first two."
        )
    site.audit(by, "user_saved", name=name, role=role, groups=" ".join(groups))
    ordered = sorted(set(groups))
    with site.store.transaction():
        if not site.store.users.where(name=name).update(role=role, groups=ordered, revoked=False):
            site.store.users.add(User(name, role, ordered))
    return known_user(site, name)


def revoke_user(site: Site, name: str, by: str | None = None) -> None:
    name = known_user(site, name).name
    site.audit(by, "user_revoked", name=name)
    with site.store.transaction():
        site.store.users.where(name=name).update(revoked=True)
        site.store.credentials.where(user=name).delete()
        site.store.runs.where(owner=name, state=UNDER_WAY).update(cancelling=True)


def find_user(site: Site, name: str) -> User | None:
    return site.store.users.where(name=name).first() if is_valid_name(name) else None


def known_user(site: Site, name: str) -> User:
    if user := find_user(site, name):
        return user
    raise InputError(f"There is no user {name}. `mergen-sandbox user list` shows them.")


def token_kind(*, metrics: bool, agent: bool) -> Kind:
    if metrics and agent:
        raise InputError("A token is either for the metrics or for an agent.")
    return "metrics" if metrics else "agent" if agent else "token"


def issue(site: Site, name: str, kind: Kind, days: float, label: str = "", by: str | None = None) -> str:
    user = known_user(site, name)
    if user.revoked:
        raise InputError(f"{user.name} is revoked. `mergen-sandbox user add` brings a user back.")
    if kind == "metrics" and user.role != "admin":
        raise InputError(f"A token for the metrics must be an admin's, and {user.name} is none.")
    # So many random bits that a fast hash is enough.
    public_id, secret = secrets.token_hex(6), f"mgs_{secrets.token_urlsafe(32)}"
    site.audit(user.name, "credential_issued", kind=kind, id=public_id, by=by)
    site.store.expired_credentials().delete()
    site.store.credentials.add(
        Credential(hash_text(secret), public_id, kind, user.name, label, time.time() + days * DAY)
    )
    return secret


def sign_in_link(site: Site, name: str, address: str | None = None, by: str | None = None) -> str:
    if site.policy().service.single_sign_on_only:
        raise InputError("There are no sign-in links, since the policy has single_sign_on_only.")
    address = site.policy().service.public_url or address or site.address() or "http://127.0.0.1:8000"
    return f"{address}/sign-in?code={issue(site, name, 'link', LINK_DAYS, by=by)}"


def holder_of(site: Site, secret: str, kind: Kind) -> User | None:
    if kind in ("link", "session") and site.policy().service.single_sign_on_only:
        return None
    credential = site.store.valid_credentials().where(hash=hash_text(secret), kind=kind).first()
    return site.store.users.where(name=credential.user, revoked=False).first() if credential else None


def use_up(site: Site, secret: str) -> bool:
    """True for only one of several callers."""
    return bool(site.store.credentials.where(hash=hash_text(secret)).delete())


def revoke_token(site: Site, public_id: str, by: str | None = None) -> None:
    if public_id not in [token.id for token in site.store.tokens().all()]:
        raise InputError(f"There is no token {public_id}. `mergen-sandbox token list` shows their IDs.")
    site.audit(by, "credential_revoked", id=public_id)
    site.store.credentials.where(id=public_id).delete()
