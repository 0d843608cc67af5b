"""Failures that are not the script's fault. A failing script is a result, never an exception."""

from pathlib import Path


class MergenError(Exception):
    """Its message names the cause and the remedy, and is fit to show as it is."""

    exit_code = 3
    # Set if the run had begun.
    run_dir: Path | None = None
    attempts = 0


class InputError(MergenError):
    """A question, file, option or setting cannot be used."""

    exit_code = 2


class PolicyError(InputError):
    """The policy forbids it."""

    def __init__(self, message: str, rule: str = "") -> None:
        super().__init__(message)
        self.rule = rule


class EngineError(MergenError):
    """The container engine or the image failed."""


class EndpointError(MergenError):
    """The model's endpoint failed."""


class StorageError(MergenError):
    """This machine could not store a run's files."""
