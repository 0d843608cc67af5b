"""Passes over a large table, a part at a time."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from mergen_sandbox.late import pl

_MOST_KEPT_BYTES = 256 * 1024**2

Part = TypeVar("Part")


def read_ahead(parts: Iterator[Part]) -> Iterator[Part]:
    """The next part is made on another core while this one is used."""
    with ThreadPoolExecutor(1) as reader:
        coming = reader.submit(next, parts, None)
        while (part := coming.result()) is not None:
            coming = reader.submit(next, parts, None)
            yield part


class KeptParts:
    """The parts of a table from its first pass, unless they are too large. Later passes then need not parse it."""

    def __init__(self, alike: int) -> None:
        self.parts: list[pl.DataFrame] | None = None
        self._room = _MOST_KEPT_BYTES // alike

    def keeping(self, parts: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        kept: list[pl.DataFrame] = []
        size = 0.0
        for part in parts:
            # The estimate leaves out the 16 bytes with which each text is found.
            size += part.estimated_size() + 16 * part.height * part.width
            kept = [*kept, part] if size <= self._room else []
            yield part
        self.parts = kept or None
