"""State that all of one user's commands on this host share, and that a restart of the host clears."""

import fcntl
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from mergen_sandbox.errors import StorageError


def state_folder() -> Path:
    """Not under TMPDIR, or each command could have a count of its own."""
    folder = Path(f"/tmp/mergen-sandbox-{os.geteuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.geteuid() or status.st_mode & 0o077:
        raise StorageError(f"{folder} is not a private folder of yours. Have it removed.")
    return folder


@contextmanager
def free_slot(slots: int) -> Iterator[bool]:
    """Takes one of `slots` locks, if any is free. The kernel frees it however this process ends."""
    folder = state_folder()
    for number in range(slots):
        with (folder / f"slot-{number}").open("wb") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                continue
            yield True
            return
    yield False


@contextmanager
def container_slot(
    slots: int, on_wait: Callable[[], None], sleep: Callable[[float], None] = time.sleep
) -> Iterator[None]:
    for tries in count():
        with free_slot(slots) as is_free:
            if is_free:
                yield
                return
        if not tries:
            on_wait()
        sleep(0.05)
