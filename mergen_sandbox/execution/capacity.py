"""Admits containers while the sum of their CPU and memory limits fits the engine's host."""

import threading
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from mergen_sandbox.cancellation import Cancellation
from mergen_sandbox.policy.limits import Limits


class Capacity:
    """First come, first served, so that small containers cannot starve a large one. One too large runs alone."""

    def __init__(self, cpus: float, memory: int) -> None:
        self.cpus = cpus
        self.memory = memory
        self._running: list[Limits] = []
        self._queue: deque[object] = deque()
        self._changed = threading.Condition()

    def room_for(self, limits: Limits) -> int:
        return max(1, int(min(self.cpus / limits.cpus + 1e-9, self.memory / limits.memory)))

    @contextmanager
    def admitting(self, limits: Limits, cancellation: Cancellation) -> Iterator[None]:
        ticket = object()
        with self._changed:
            self._queue.append(ticket)
            try:
                while self._queue[0] is not ticket or not self._fits(limits):
                    self._changed.wait(0.2)
                    cancellation.check()
                self._running.append(limits)
            finally:
                self._queue.remove(ticket)
                self._changed.notify_all()
        try:
            yield
        finally:
            with self._changed:
                self._running.remove(limits)
                self._changed.notify_all()

    def _fits(self, limits: Limits) -> bool:
        together = [*self._running, limits]
        cpus, memory = sum(each.cpus for each in together), sum(each.memory for each in together)
        return not self._running or (cpus <= self.cpus + 1e-9 and memory <= self.memory)
