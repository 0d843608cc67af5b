"""Notices that Slurm suspended this task. It freezes the cgroup and sends no signal, so only the clock tells."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_TICK_SECONDS = 0.25
_SHORTEST_SUSPENSION = 3


@contextmanager
def watching_for_suspension() -> Iterator[Callable[[], bool]]:
    last, longest, is_over = time.monotonic(), 0.0, threading.Event()

    def was_suspended() -> bool:
        since_last = time.monotonic() - last
        return max(since_last, longest) > _SHORTEST_SUSPENSION

    def tick() -> None:
        nonlocal last, longest
        while not is_over.wait(_TICK_SECONDS):
            longest = max(longest, time.monotonic() - last)
            last = time.monotonic()

    threading.Thread(target=tick, daemon=True).start()
    try:
        yield was_suspended
    finally:
        is_over.set()
