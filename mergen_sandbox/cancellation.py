"""Stops work that runs in other threads, which Ctrl-C does not reach."""

import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar

# Polars sets SA_RESTART for SIGINT, after which Ctrl-C no longer ends a wait that has no timeout.
WAKE_SECONDS = 1

Value = TypeVar("Value")


class Cancellation:
    """Cancelled work gets a KeyboardInterrupt, and so cleans up just as it does after Ctrl-C."""

    def __init__(self) -> None:
        self._is_cancelled = threading.Event()
        self._lock = threading.Lock()
        self._wakers: list[Callable[[], object]] = []

    def cancel(self) -> None:
        with self._lock:
            self._is_cancelled.set()
            for wake in self._wakers:
                wake()

    def check(self) -> None:
        if self._is_cancelled.is_set():
            raise KeyboardInterrupt

    def sleep(self, seconds: float) -> None:
        self._is_cancelled.wait(seconds)
        self.check()

    @contextmanager
    def waking(self, wake: Callable[[], object]) -> Iterator[None]:
        """`wake` must end whatever the block is waiting for."""
        with self._lock:
            self.check()
            self._wakers.append(wake)
        try:
            yield
        finally:
            with self._lock:
                self._wakers.remove(wake)
            self.check()

    def run(self, work: Callable[[], Value]) -> Value:
        """For work that cannot be woken. It is abandoned instead, so it must change nothing that others use."""
        outcome: Future[Value] = Future()
        ended = threading.Event()

        def in_background() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)
            ended.set()

        with self.waking(ended.set):
            threading.Thread(target=in_background, daemon=True).start()
            while not ended.wait(WAKE_SECONDS):
                pass
        return outcome.result()
