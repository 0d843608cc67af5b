"""Keeps profiles and twins between commands. It holds real names, so it is private, has a class, and expires.

An entry is a folder. Its key has the hashes of the files that it was made from, so a changed file never finds it.
"""

import json
import os
import pickle
import shutil
import stat
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from platformdirs import user_cache_path

from mergen_sandbox.logs import log
from mergen_sandbox.policy.classes import CLASS_MARKER, marker_text
from mergen_sandbox.records.folder import replacing, write_atomically
from mergen_sandbox.records.schema import hash_text

LONGEST_DAYS = 30
_MOST_ENTRIES = 100
_MOST_BYTES = 2 * 1024**3
_DAY = 86_400

Value = TypeVar("Value")


@dataclass(frozen=True)
class StoredCache:
    """For one set of files."""

    sources: Sequence[Path]
    classes: Sequence[str]
    days: int

    def fetch(self, key: object, make: Callable[[Path], Value]) -> Value | None:
        """`make` gets a folder that lasts as long as the entry. None if the cache cannot be used."""
        top = cache_folder()
        try:
            top.mkdir(mode=0o700, parents=True, exist_ok=True)
            status = top.lstat()
        except OSError:
            return None
        # Loading an entry runs code, so nobody else may have been able to write it.
        if status.st_uid != os.geteuid() or status.st_mode & 0o077 or not stat.S_ISDIR(status.st_mode):
            return None
        entry = top / hash_text(repr([key, self.sources, self.classes, _our_version()]))[:32]
        if (value := self._load(entry)) is not None:
            return cast(Value, value)
        try:
            return self._store(entry, make)
        except OSError as error:
            shutil.rmtree(entry, ignore_errors=True)
            log.warning("cache_unusable", cause=type(error).__name__)
            return None

    def _load(self, entry: Path) -> Any:
        with suppress(OSError, pickle.UnpicklingError, EOFError, AttributeError, ImportError, IndexError, ValueError):
            if time.time() - (entry / "value.pickle").stat().st_mtime < self.days * _DAY:
                os.utime(entry)
                return pickle.loads((entry / "value.pickle").read_bytes())
        return None

    def _store(self, entry: Path, make: Callable[[Path], Value]) -> Value:
        sweep()
        shutil.rmtree(entry, ignore_errors=True) if (entry / "value.pickle").exists() else None
        write_atomically(entry / CLASS_MARKER, marker_text(self.classes))
        about = {"format_version": 1, "expires": time.time() + self.days * _DAY, "sources": _versions(self.sources)}
        write_atomically(entry / "about.json", json.dumps(about))
        # Of its own, since another command may be making the same entry.
        value = make(Path(tempfile.mkdtemp(dir=entry)))
        with replacing(entry / "value.pickle") as file:
            pickle.dump(value, file, pickle.HIGHEST_PROTOCOL)
        return value


def cache_folder() -> Path:
    return user_cache_path("mergen-sandbox") / "profiles"


def sweep() -> None:
    """Removes what has expired or is about files that have changed or gone, and then the least recently used."""
    room = _MOST_BYTES
    with suppress(OSError):
        entries = sorted(cache_folder().iterdir(), key=lambda entry: -entry.stat().st_mtime)
        for rank, entry in enumerate(entries):
            room -= sum(path.stat().st_size for path in entry.rglob("*"))
            is_in_use = time.time() - entry.stat().st_mtime < 3600
            if _is_outdated(entry, is_in_use) or ((rank >= _MOST_ENTRIES or room < 0) and not is_in_use):
                shutil.rmtree(entry, ignore_errors=True)


def clear() -> int:
    """Returns how many entries there were."""
    entries = list(cache_folder().glob("*"))
    shutil.rmtree(cache_folder(), ignore_errors=True)
    return len(entries)


def _is_outdated(entry: Path, is_in_use: bool) -> bool:
    try:
        about = json.loads((entry / "about.json").read_bytes())
        return bool(time.time() > about["expires"] or _versions(list(map(Path, about["sources"]))) != about["sources"])
    except (OSError, ValueError, KeyError, TypeError):
        return not is_in_use


def _versions(files: Sequence[Path]) -> dict[str, list[int] | None]:
    def version(file: Path) -> list[int] | None:
        with suppress(OSError):
            return [(status := file.stat()).st_size, status.st_mtime_ns]
        return None

    return {str(file): version(file) for file in files}


@cache
def _our_version() -> int:
    """An entry of another version may release what this one withholds. Files' times also tell of an edited checkout."""
    return _sum_of_times(str(Path(__file__).parents[1]))


def _sum_of_times(folder: str) -> int:
    with os.scandir(folder) as entries:
        own = [entry for entry in entries if entry.name != "__pycache__"]
    return sum(_sum_of_times(entry.path) if entry.is_dir() else entry.stat().st_mtime_ns for entry in own)
