"""The commands of the service: `serve`, `user` and `token`."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from mergen_sandbox.cli.options import base_url_option, policy_option
from mergen_sandbox.errors import InputError

if TYPE_CHECKING:
    from mergen_sandbox.service.site import Site

state_option = click.option(
    "--state",
    metavar="DIR",
    envvar="MERGEN_SANDBOX_STATE",
    help="The service's folder. Or set MERGEN_SANDBOX_STATE.  [default: ~/.local/state/mergen-sandbox/service]",
)


@contextmanager
def _opened(state: str | None, policy: str | None, **more: Any) -> Iterator["Site"]:
    from mergen_sandbox.cli.terminal import command_context

    # No spinner, which would stay for as long as the service runs.
    with command_context(log_format="text"):
        if not (find_spec("fastapi") and find_spec("uvicorn")):
            raise InputError("The service needs FastAPI. Install mergen-sandbox with its extra: '.[service]'.")
        from mergen_sandbox.service.site import Site, default_folder

        yield Site(Path(state) if state else default_folder(), Path(policy).resolve() if policy else None, **more)


@click.command("serve")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, show_default=True, metavar="N")
@click.option("--host", default="127.0.0.1", show_default=True, help="Change it only for a proxy on another machine.")
@click.option("--model", "models", multiple=True, metavar="NAME", help="A model on offer. Repeat for more.")
@base_url_option
@click.option(
    "--workers", type=click.IntRange(1, 1024), default=6, show_default=True, metavar="N", help="Runs at once."
)
@state_option
@policy_option
def serve_command(port: int, host: str, workers: int, **site_options: Any) -> None:
    """Serve the HTTP API and the chat page. The first start prints a sign-in link for the admin."""
    with _opened(**site_options) as site:
        from rich.progress import Progress as Spinner

        from mergen_sandbox.cli.terminal import TerminalProgress, say
        from mergen_sandbox.logs import log_to_stderr
        from mergen_sandbox.service.server import serve

        log_to_stderr(as_json=True)
        serve(site, host, port, workers, TerminalProgress(Spinner(disable=True)), say)


@click.group("user")
def user_group() -> None:
    """Manage the service's users."""


@user_group.command("add")
@click.argument("name")
@click.option("--role", type=click.Choice(["researcher", "reviewer", "admin"]), default="researcher", show_default=True)
@click.option("--group", "groups", multiple=True, metavar="NAME", help="Repeat for more.")
@state_option
@policy_option
def add_user(name: str, role: Any, groups: tuple[str, ...], **where: Any) -> None:
    """Add a user, or set the role and groups of one. Prints a sign-in link that works once."""
    with _opened(**where) as site:
        from mergen_sandbox.service.accounts import save_user
        from mergen_sandbox.service.server import sign_in_link

        print(sign_in_link(site, save_user(site, name, role, groups).name))


@user_group.command("link")
@click.argument("name")
@state_option
@policy_option
def link_user(name: str, **where: Any) -> None:
    """Print a new sign-in link that works once."""
    with _opened(**where) as site:
        from mergen_sandbox.service.server import sign_in_link

        print(sign_in_link(site, name))


@user_group.command("revoke")
@click.argument("name")
@state_option
@policy_option
def revoke_user(name: str, **where: Any) -> None:
    """End a user's sessions, tokens and runs under way. Their results are kept."""
    with _opened(**where) as site:
        from mergen_sandbox.service import accounts

        accounts.revoke_user(site, name)
        print("Revoked.")


@user_group.command("list")
@state_option
@policy_option
def list_users(**where: Any) -> None:
    """List the users."""
    with _opened(**where) as site:
        from mergen_sandbox.cli.terminal import say_table
        from mergen_sandbox.service.accounts import all_users

        rows = [[u.name, "revoked" if u.revoked else u.role, ", ".join(u.groups)] for u in all_users(site)]
        say_table(["name", "role", "groups"], rows)


@click.group("token")
def token_group() -> None:
    """Manage the service's API tokens."""


@token_group.command("create")
@click.argument("user")
@click.option("--days", type=click.IntRange(1, 3650), default=365, show_default=True, metavar="N")
@click.option("--label", default="", metavar="TEXT", help="What it is for.")
@state_option
@policy_option
def create_token(user: str, days: int, label: str, **where: Any) -> None:
    """Print a new token for USER. Only its hash is stored, so it cannot be shown again."""
    with _opened(**where) as site:
        from mergen_sandbox.service.accounts import issue
        from mergen_sandbox.text import neutralise

        print(issue(site, user, "token", days, neutralise(label)))


@token_group.command("list")
@state_option
@policy_option
def list_tokens(**where: Any) -> None:
    """List the tokens that are valid."""
    with _opened(**where) as site:
        from mergen_sandbox.cli.terminal import say_table
        from mergen_sandbox.service.accounts import tokens

        rows = [
            [t["id"], t["user"], f"{datetime.fromtimestamp(t['expires']):%Y-%m-%d}", t["label"]] for t in tokens(site)
        ]
        say_table(["id", "user", "expires", "label"], rows)


@token_group.command("revoke")
@click.argument("token_id", metavar="ID")
@state_option
@policy_option
def revoke_token(token_id: str, **where: Any) -> None:
    """Revoke the token that `token list` shows with this ID."""
    with _opened(**where) as site:
        from mergen_sandbox.service import accounts

        accounts.revoke_token(site, token_id)
        print("Revoked.")
