"""Opens the pictures that scripts write, which may be damaged or made to fill the memory."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image


def load_picture(path: Path, most_pixels: int = 25_000_000) -> "Image | None":
    """None if it is no readable PNG or JPEG, or too large."""
    # Most runs have no picture, and need not wait for this import.
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG", "JPEG"]) as picture:
            if picture.width * picture.height > most_pixels:
                return None
            picture.load()
            return picture
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
