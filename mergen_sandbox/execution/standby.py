"""A container that starts, and loads packages, while its script is still being written."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress

from mergen_sandbox.errors import MergenError
from mergen_sandbox.execution.channel import Preload
from mergen_sandbox.execution.container import Container


class Standby:
    """It is only ever a shortcut: whatever goes wrong with it, the script runs in a new container instead."""

    def __init__(
        self, image_id: str, start: Callable[["Standby"], Container | None], remove: Callable[[Container], None]
    ) -> None:
        self.image_id = image_id
        self._remove = remove
        self._container: Container | None = None
        self._wanted: list[Preload] = []
        self._lock = threading.Lock()
        self._starting = threading.Thread(target=self._start, args=[start])
        self.is_spent = False

    def begin(self) -> None:
        self._starting.start()

    def suits(self, packages: Sequence[Preload]) -> bool:
        """A loaded package registers methods, so the script must begin by loading the same ones, in that order."""
        return not self.is_spent and list(packages[: len(self._wanted)]) == self._wanted

    def may_come_to_suit(self, start: Sequence[Preload]) -> bool:
        return all(ours == theirs for ours, theirs in zip(self._wanted, start, strict=False))

    def foresee(self, packages: Sequence[Preload]) -> None:
        with self._lock:
            if self.suits(packages):
                self._wanted = list(packages)
                self._catch_up()

    def take(self, packages: Sequence[Preload]) -> Container | None:
        """The caller must remove what it gets. A container is handed out once at most."""
        self._starting.join()
        with self._lock:
            if self._container and self.suits(packages) and self._container.is_waiting:
                container, self._container, self.is_spent = self._container, None, True
                return container
        self.discard()
        return None

    def discard(self) -> None:
        with self._lock:
            container, self._container, self.is_spent = self._container, None, True
        if container:
            self._remove(container)

    def wait_until_started(self) -> None:
        if self._starting.ident:
            self._starting.join()

    def _start(self, start: Callable[["Standby"], Container | None]) -> None:
        with suppress(MergenError, OSError):
            container = start(self)
            with self._lock:
                if not self.is_spent:
                    self._container, container = container, None
                    self._catch_up()
            if container:
                self._remove(container)

    def _catch_up(self) -> None:
        if self._container:
            for package in self._wanted[len(self._container.preloaded) :]:
                self._container.preload(package)
