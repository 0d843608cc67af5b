"""Hashes inputs. Many jobs may name one large file, so it is read again only if it has changed."""

import re
import time
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from platformdirs import user_cache_path

from mergen_sandbox.records.folder import write_atomically
from mergen_sandbox.records.schema import FileRecord, describe_file, hash_text

# Below this, hashing costs about as much as looking the hash up.
SMALLEST_STORED = 16 * 1024**2
# File times are coarse: a file that has just changed could change again unnoticed.
SETTLED_SECONDS = 3


def describe_input(file: Path) -> FileRecord:
    """Unlike the time of modification, the time of change cannot be set back."""
    status = file.stat()
    if time.time() - status.st_ctime < SETTLED_SECONDS:
        return describe_file(file, str(file))
    return _describe_version(file, status.st_size, (status.st_dev, status.st_ino, status.st_ctime_ns))


@lru_cache(maxsize=4096)
def _describe_version(file: Path, size: int, version: tuple[int, ...]) -> FileRecord:
    if size < SMALLEST_STORED:
        return describe_file(file, str(file))
    stored = user_cache_path("mergen-sandbox") / "hashes" / hash_text(f"{file.resolve()} {size} {version}")
    with suppress(OSError):
        if re.fullmatch(b"[0-9a-f]{64}", digest := stored.read_bytes()):
            return FileRecord(path=str(file), size=size, sha256=digest.decode())
    record = describe_file(file, str(file))
    with suppress(OSError):
        write_atomically(stored, record.sha256)
    return record
