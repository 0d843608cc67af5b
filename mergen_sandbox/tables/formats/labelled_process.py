"""Reads a file with pyreadstat. It is a program of its own, since a damaged file can crash that library.

Several take turns at a large file's parts. Each writes pickles: what the file says about itself, and then its parts,
each with whether it is the file's last.
"""

import pickle
import sys
from itertools import count
from pathlib import Path
from typing import Any

import pyreadstat

# The library starts from the top for each part, so their number must not grow with the file.
_MOST_TURNS = 8


def main(suffix: str, path: str, cells_in_a_part: int, turn: int, readers: int) -> None:
    def read(**options: object) -> Any:
        function = getattr(pyreadstat, f"read_{suffix}")
        return function(path, output_format="polars", disable_datetime_conversion=True, **options)

    def send(content: object) -> None:
        pickle.dump(content, sys.stdout.buffer)
        sys.stdout.flush()

    about = read(metadataonly=True)[1]
    # Some files do not state their rows.
    rows = about.number_rows or Path(path).stat().st_size // max(sum(about.variable_storage_width.values()), 1)
    send(vars(about) | {"number_rows": rows})
    turns = min(rows * about.number_columns // (cells_in_a_part * readers) or 1, _MOST_TURNS)
    size = rows // (turns * readers) + 1
    for offset in count(turn * size, readers * size):
        part = read(row_limit=size, row_offset=offset)[0]
        send((part, is_last := part.height < size or offset + size == about.number_rows))
        if is_last or 0 < (about.number_rows or 0) <= offset + readers * size:
            break


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:]))
