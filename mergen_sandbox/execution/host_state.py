"""State that all of one user's commands on this host share, and that a restart of the host clears."""

import fcntl
import os
import stat
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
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
def container_slot(
    slots: int, on_wait: Callable[[], None], sleep: Callable[[float], None] = time.sleep
) -> Iterator[None]:
    """Waits for one of `slots` locks. The kernel frees it however this process ends."""
    folder, has_waited = state_folder(), False
    while True:
        for number in range(slots):
            with (folder / f"slot-{number}").open("wb") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                yield
                return
        if not has_waited:
            on_wait()
        has_waited = True
        sleep(0.1)
