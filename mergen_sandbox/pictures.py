"""Opens the pictures that scripts write, which may be damaged or made to fill the memory."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_PIXELS = 30_000_000


def load_picture(path: Path) -> "Image | None":
    """None if it is no readable PNG or JPEG, or too large."""
    # Most runs have no picture, and need not wait for this import.
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=["PNG", "JPEG"]) as picture:
            if picture.width * picture.height > _MOST_PIXELS:
                return None
            picture.load()
            return picture
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        return None
