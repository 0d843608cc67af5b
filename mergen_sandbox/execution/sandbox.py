"""Runs R scripts, each in a new container. A failing script is a result; a broken sandbox is an exception."""

import io
import secrets
import tarfile
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Self

from mergen_sandbox.cancellation import Cancellation
from mergen_sandbox.errors import EngineError, InputError
from mergen_sandbox.execution.capacity import Capacity
from mergen_sandbox.execution.channel import Channel, Recording
from mergen_sandbox.execution.engine import Engine
from mergen_sandbox.execution.host_state import container_slot
from mergen_sandbox.execution.inputs import Inputs
from mergen_sandbox.execution.lease import Lease, remove_leftovers
from mergen_sandbox.execution.mounts import Mounts, plan_mounts
from mergen_sandbox.execution.outputs import Outputs, extract_outputs
from mergen_sandbox.execution.result import Execution, Part
from mergen_sandbox.execution.spec import container_config
from mergen_sandbox.execution.transcript import read_transcript
from mergen_sandbox.execution.verdict import judge
from mergen_sandbox.logs import log
from mergen_sandbox.policy.limits import MIB, Limits

MAX_SCRIPT_SIZE = 4 * MIB


class Sandbox:
    """Use it as a context manager. Threads may share one."""

    def __init__(
        self,
        engine: Engine,
        image_id: str,
        *,
        runtime: str | None = None,
        slots: int = 8,
        on_wait: Callable[[], None] = lambda: None,
        capacity: Capacity | None = None,
        cancellation: Cancellation | None = None,
    ) -> None:
        """`slots` bounds this user's containers on this host, across all commands."""
        self.image_id = image_id
        self.runtime = runtime
        self._slots = slots
        self._on_wait = on_wait
        self._capacity = capacity
        self._cancellation = cancellation or Cancellation()
        self.engine = engine
        self._containers: set[str] = set()
        remove_leftovers(engine)
        self._lease = Lease()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lease.release(containers_remain=bool(self._containers))

    def private_folder(self) -> Path:
        """A new folder that goes when this sandbox closes or, after a crash, at the next start."""
        return Path(tempfile.mkdtemp(dir=self._lease.folder))

    def mount(self, inputs: Inputs) -> Mounts:
        return plan_mounts(inputs, self.private_folder() / "copies")

    def run(
        self, script: str, mounts: Mounts, limits: Limits, destination: Path, preload: Sequence[str] = ()
    ) -> Execution:
        """Files go to `destination`/outputs, and plots to `destination`/plots."""
        check_script(script)
        with (
            self._capacity.admitting(limits, self._cancellation) if self._capacity else nullcontext(),
            container_slot(self._slots, self._on_wait, self._cancellation.sleep),
        ):
            return self._run(script, mounts, limits, destination, preload)

    def _run(self, script: str, mounts: Mounts, limits: Limits, destination: Path, preload: Sequence[str]) -> Execution:
        started = time.monotonic()
        with self._container(mounts, limits) as (name, channel):
            for package in preload:
                channel.preload(package)
            recording = channel.run(script.removesuffix("\n") + "\n", limits)
            outputs = _receive_outputs(channel, destination, limits) if recording.has_files else Outputs()
            reason = recording.reason or self._why_it_broke_off(name, recording)

        transcript = read_transcript(bytes(recording.stdout), recording.stderr)
        if reason == "finished" and not transcript.started:
            raise _did_not_start(recording)
        if reason == "finished" and outputs.over_limit:
            reason = "files"
        outcome, error = judge(reason, recording.status, transcript, limits)
        seconds = round(time.monotonic() - started, 3)
        log.info("script_ended", container=name, outcome=outcome, seconds=seconds, files=len(outputs.files))
        parts = _with_plots(transcript.parts, outputs.plots)
        return Execution(outcome, error, parts, transcript.observations, outputs.files, outputs.skipped, seconds)

    @contextmanager
    def _container(self, mounts: Mounts, limits: Limits) -> Iterator[tuple[str, Channel]]:
        # Named by us, since a create request that times out may still create it.
        name = f"mergen-sandbox-{secrets.token_hex(8)}"
        config = container_config(self.image_id, mounts, limits, self._lease.labels(limits.timeout), self.runtime)
        self._containers.add(name)
        try:
            self.engine.create(name, config)
            with closing(self.engine.attach(name)) as attachment, self._cancellation.waking(attachment.cut):
                self.engine.start(name)
                yield name, Channel(attachment)
        finally:
            try:
                self.engine.remove(name)
                self._containers.discard(name)
            except EngineError:
                log.warning("container_left_for_next_start", container=name)

    def _why_it_broke_off(self, name: str, recording: Recording) -> str:
        """A lost connection looks like a normal end, so only the engine can tell the two apart."""
        state = self.engine.state(name)
        if state.oom_killed:
            return "memory"
        if not recording.stdout:
            raise _did_not_start(recording)
        raise EngineError(
            "The container was stopped from outside, or the connection to the engine broke. Run it again."
        )


def check_script(script: str) -> None:
    if "\0" in script:
        raise InputError("The script holds NUL characters. Save it as UTF-8 text.")
    if len(script) > MAX_SCRIPT_SIZE:
        raise InputError("The script is longer than 4 MiB. Move its data into a file.")


def _receive_outputs(channel: Channel, destination: Path, limits: Limits) -> Outputs:
    try:
        return extract_outputs(io.BufferedReader(channel), destination, limits)
    except (EOFError, TimeoutError, tarfile.TarError):
        raise EngineError("The connection to the engine broke while files were copied. Run it again.") from None


def _did_not_start(recording: Recording) -> EngineError:
    stderr = "".join(part.text for part in read_transcript(b"", recording.stderr).parts)
    return EngineError(f"R did not start in the container. {stderr.strip()[-500:]}".strip())


def _with_plots(parts: list[Part], plots: dict[str, str]) -> list[Part]:
    """Put each plot's path where the runner announced it. Any that it missed go last."""
    unplaced = dict(plots)
    placed = [
        replace(part, text=unplaced.pop(part.text)) if part.kind == "plot" else part
        for part in parts
        if part.kind != "plot" or part.text in unplaced
    ]
    return placed + [Part("plot", path) for path in unplaced.values()]
