"""Finds the folders that ship beside the Python code."""

from pathlib import Path

_PACKAGE = Path(__file__).parent


def shipped(relative_path: str) -> Path:
    """A wheel carries these folders inside the package; a checkout has them at its top."""
    inside = _PACKAGE / "shipped"
    return (inside if inside.is_dir() else _PACKAGE.parent) / relative_path
