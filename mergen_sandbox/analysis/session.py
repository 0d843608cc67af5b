"""What one command works with: its settings, its progress display and, once it needs one, a sandbox."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from mergen_sandbox.analysis.progress import Progress
from mergen_sandbox.analysis.settings import Settings
from mergen_sandbox.errors import StorageError
from mergen_sandbox.execution.engine import Engine
from mergen_sandbox.execution.images import ensure_image
from mergen_sandbox.execution.sandbox import Sandbox
from mergen_sandbox.policy.schema import DataClass


class Session:
    def __init__(self, settings: Settings, progress: Progress, resources: ExitStack) -> None:
        self.settings = settings
        self.progress = progress
        self.rules = DataClass()
        self._resources = resources
        self._sandbox: Sandbox | None = None

    def sandbox(self) -> Sandbox:
        if self._sandbox is None:
            engine = self._resources.enter_context(closing(Engine()))
            image = ensure_image(engine, self.progress.build)
            self._sandbox = self._resources.enter_context(Sandbox(engine, image.id))
        return self._sandbox


@contextmanager
def open_session(settings: Settings, progress: Progress | None) -> Iterator[Session]:
    try:
        with ExitStack() as resources:
            yield Session(settings, progress or Progress(), resources)
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        raise StorageError(f"Cannot read or write a file on this machine: {error.strerror}{place}.") from None
