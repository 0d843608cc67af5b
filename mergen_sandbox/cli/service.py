"""The commands of the service: `serve`, `user` and `token`."""

import os
from collections.abc import Callable
from datetime import datetime
from functools import wraps
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mergen_sandbox.cli.options import base_url_option, policy_option, state_option
from mergen_sandbox.errors import InputError

if TYPE_CHECKING:
    from mergen_sandbox.runs.slips import Users
    from mergen_sandbox.service.site import Site


def _with_site(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --state and --policy, and passes the site that they name."""

    @state_option
    @policy_option
    @wraps(command)
    def with_site(state: str | None, policy: str | None, **options: Any) -> None:
        from mergen_sandbox.cli.terminal import command_context

        # No spinner, which would stay for as long as the service runs.
        with command_context(log_format="text"):
            if not (all(map(find_spec, ("fastapi", "uvicorn", "prometheus_client", "rocrate")))):
                raise InputError(
                    "The service needs more packages. Install mergen-sandbox with its extra: '.[service]'."
                )
            from mergen_sandbox.service.site import Site, default_folder

            folder = Path(state) if state else default_folder()
            command(Site(folder, Path(policy).resolve() if policy else None), **options)

    return with_site


def service_users(state: str | None) -> "Users | None":
    """None if no folder is named and the default one has no service."""
    from mergen_sandbox.service.site import DATABASE, default_folder
    from mergen_sandbox.service.store.database import DatabaseError, read_groups

    path = Path(state or default_folder(), DATABASE)
    if not os.access(path, os.R_OK):
        if state:
            raise InputError(f"{state} is not a service's folder that this account can read.")
        return None
    try:
        return read_groups(path)
    except DatabaseError as error:
        raise InputError(f"Cannot read {path}: {error}.") from None


@click.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, metavar="N")
@click.option("--host", default="127.0.0.1", show_default=True, help="Change it only for a proxy on another machine.")
@click.option("--model", "models", multiple=True, metavar="NAME", help="A model on offer. Repeat for more.")
@base_url_option
@click.option(
    "--workers", type=click.IntRange(1, 1024), default=6, show_default=True, metavar="N", help="Runs at once."
)
@_with_site
def serve_command(
    site: "Site", port: int, host: str, models: tuple[str, ...], base_url: str | None, workers: int
) -> None:
    """Serve the HTTP API and the chat page. The first start prints a sign-in link for the admin."""
    from rich.progress import Progress as Spinner

    from mergen_sandbox.cli.terminal import TerminalProgress, say
    from mergen_sandbox.logs import log_to_stderr
    from mergen_sandbox.service.server import serve

    site.models, site.base_url = models, base_url
    log_to_stderr(as_json=True)
    serve(site, host, port, workers, TerminalProgress(Spinner(disable=True)), say)


@click.group("user")
def user_group() -> None:
    """Manage the service's users."""


@user_group.command("add")
@click.argument("name")
@click.option("--role", type=click.Choice(["researcher", "reviewer", "admin"]), default="researcher", show_default=True)
@click.option("--group", "groups", multiple=True, metavar="NAME", help="Repeat for more.")
@_with_site
def add_user(site: "Site", name: str, role: Any, groups: tuple[str, ...]) -> None:
    """Add a user, or set the role and groups of one. Prints a sign-in link that works once."""
    from mergen_sandbox.service.accounts import save_user

    user = save_user(site, name, role, groups)
    if site.policy().service.single_sign_on_only:
        print("Saved. They sign in through the proxy.")
    else:
        _print_link(site, user.name)


def _print_link(site: "Site", name: str) -> None:
    from mergen_sandbox.cli.terminal import say
    from mergen_sandbox.service.accounts import sign_in_link

    print(sign_in_link(site, name))
    if not (site.policy().service.public_url or site.address()):
        say(f"No service has run in {site.folder} yet. If it gets another --port, change the link's.", stderr=True)


@user_group.command("link")
@click.argument("name")
@_with_site
def link_user(site: "Site", name: str) -> None:
    """Print a new sign-in link that works once."""
    _print_link(site, name)


@user_group.command("revoke")
@click.argument("name")
@_with_site
def revoke_user(site: "Site", name: str) -> None:
    """End a user's sessions, tokens and runs under way. Their results are kept."""
    from mergen_sandbox.service import accounts

    accounts.revoke_user(site, name)
    print("Revoked.")


@user_group.command("list")
@_with_site
def list_users(site: "Site") -> None:
    """List the users."""
    from mergen_sandbox.cli.terminal import say_table

    rows = [[u.name, "revoked" if u.revoked else u.role, ", ".join(u.groups)] for u in site.store.users.all()]
    say_table(["name", "role", "groups"], rows)


@click.group("token")
def token_group() -> None:
    """Manage the service's API tokens."""


@token_group.command("create")
@click.argument("user")
@click.option("--days", type=click.IntRange(1, 3650), default=365, show_default=True, metavar="N")
@click.option("--label", default="", metavar="TEXT", help="What it is for.")
@click.option("--metrics", is_flag=True, help="It reads /metrics and nothing else. USER must be an admin.")
@click.option("--agent", is_flag=True, help="For USER's own agent. It opens /mcp and nothing else.")
@_with_site
def create_token(site: "Site", user: str, days: int, label: str, metrics: bool, agent: bool) -> None:
    """Print a new token for USER. Only its hash is stored, so it cannot be shown again."""
    from mergen_sandbox.service.accounts import issue, token_kind
    from mergen_sandbox.text import neutralise

    print(issue(site, user, token_kind(metrics=metrics, agent=agent), days, neutralise(label)))


@token_group.command("list")
@_with_site
def list_tokens(site: "Site") -> None:
    """List the tokens that are valid."""
    from mergen_sandbox.cli.terminal import say_table

    tokens = site.store.tokens().all()
    rows = [
        [t.id, t.user, f"{datetime.fromtimestamp(t.expires):%Y-%m-%d}", t.label, t.kind * (t.kind != "token")]
        for t in tokens
    ]
    say_table(["id", "user", "expires", "label", "only for"], rows)


@token_group.command("revoke")
@click.argument("token_id", metavar="ID")
@_with_site
def revoke_token(site: "Site", token_id: str) -> None:
    """Revoke the token that `token list` shows with this ID."""
    from mergen_sandbox.service import accounts

    accounts.revoke_token(site, token_id)
    print("Revoked.")


@click.command("backup")
@click.argument("file")
@state_option
@policy_option
def backup_command(file: str, state: str | None, policy: str | None) -> None:
    """Write the service's folder and its audit log to FILE, a .tar.gz. The service can go on running."""
    from mergen_sandbox.cli.terminal import command_context, say
    from mergen_sandbox.service.backup import back_up
    from mergen_sandbox.service.site import default_folder
    from mergen_sandbox.text import count_of

    with command_context() as progress:
        count = back_up(Path(state or default_folder()), Path(file), Path(policy) if policy else None, progress)
    say(f"Wrote {count_of(count, 'file')} to {file}. It holds uploads and held results, so guard it like the data.")


@click.command("restore")
@click.argument("file")
@click.option("--keep-credentials", is_flag=True, help="Keep its tokens and sessions, even those revoked since.")
@state_option
@policy_option
def restore_command(file: str, keep_credentials: bool, state: str | None, policy: str | None) -> None:
    """Make a service's folder from a backup. The folder must be new or empty."""
    from mergen_sandbox.cli.terminal import command_context, say
    from mergen_sandbox.service.backup import restore
    from mergen_sandbox.service.site import default_folder

    folder = Path(state or default_folder())
    with command_context():
        restore(Path(file), folder, Path(policy) if policy else None, keep_credentials=keep_credentials)
    say(f"Restored {folder}. Whatever was revoked, withdrawn or deleted after the backup is back.")
    if not keep_credentials:
        say("All tokens and sessions have ended. `mergen-sandbox user link NAME` prints a sign-in link.")
