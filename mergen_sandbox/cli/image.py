"""The `image` commands."""

from contextlib import closing

import click

# Tells a script that the Debian base is worth trying.
_NO_BASE_EXIT_CODE = 4


@click.group("image")
def image_group() -> None:
    """Manage the image that scripts run in."""


@image_group.command("build")
@click.option(
    "--base",
    metavar="NAME",
    help="An image to build on, or 'debian' to bootstrap one without a registry.  "
    "[default: the last one used, or rocker/r2u]",
)
def build_command(base: str | None) -> None:
    """Build the image, unless it is up to date."""
    from mergen_sandbox.cli.terminal import command_context, say
    from mergen_sandbox.execution.engine import Engine
    from mergen_sandbox.execution.images import BASE_LABEL, BaseUnavailableError, ensure_image, image_tag

    with command_context() as progress, closing(Engine()) as engine:
        try:
            image = ensure_image(engine, progress.build, base)
        except BaseUnavailableError as error:
            error.exit_code = _NO_BASE_EXIT_CODE
            raise
    say(f"{image_tag()} is ready ({image.id[:19]}, base {image.labels[BASE_LABEL]}).")
