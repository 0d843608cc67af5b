"""The one place that talks to Docker. Every failure leaves here as an EngineError."""

import re
import select
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import docker
from docker.errors import APIError, DockerException, NotFound
from docker.utils import parse_repository_tag
from urllib3.exceptions import HTTPError

from mergen_sandbox.errors import EngineError

_REQUEST_SECONDS = 120
_FRAME_HEADER = 8


class BuildError(EngineError):
    """The engine works, but a step of a build, pull or load failed."""


@dataclass(frozen=True)
class Image:
    id: str
    tags: list[str]
    labels: dict[str, str]


@dataclass(frozen=True)
class ContainerState:
    running: bool
    exit_code: int
    oom_killed: bool


class Attachment:
    """A container's standard streams. docker-py's own readers can block forever; this one cannot."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._socket: socket.socket = getattr(stream, "_sock", stream)
        self._received = bytearray()

    def send(self, content: bytes) -> None:
        """A container that has ended takes no input; the next read tells why it ended."""
        self._socket.settimeout(_REQUEST_SECONDS)
        with suppress(OSError):
            self._socket.sendall(content)

    def read(self, deadline: float) -> tuple[bool, bytes] | None:
        """The next piece and whether it is from stderr, or None at the end. Raises TimeoutError."""
        while True:
            end = _FRAME_HEADER + int.from_bytes(self._received[4:_FRAME_HEADER])
            if len(self._received) >= end:
                is_stderr, content = self._received[0] == 2, bytes(self._received[_FRAME_HEADER:end])
                del self._received[:end]
                return is_stderr, content
            remaining = deadline - time.monotonic()
            if remaining <= 0:
                raise TimeoutError
            self._socket.settimeout(remaining)
            try:
                chunk = self._socket.recv(1 << 18)
            except ConnectionError:
                return None
            if not chunk:
                return None
            self._received += chunk

    @property
    def is_open(self) -> bool:
        poll = select.poll()
        poll.register(self._socket, getattr(select, "POLLRDHUP", select.POLLHUP))
        return not poll.poll(0)

    def cut(self) -> None:
        """Ends a read in another thread."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self.cut()
        if response := getattr(self._stream, "_response", None):
            response.close()
        self._socket.close()


class Engine:
    def __init__(self) -> None:
        with _translated("connect"):
            self._api = docker.from_env(timeout=_REQUEST_SECONDS).api

    def close(self) -> None:
        self._api.close()

    def identity(self) -> dict[str, Any]:
        """The facts on which it depends whether protections hold."""
        with _translated("describe itself"):
            facts = self._api.info()
        keys = "ID ServerVersion KernelVersion CgroupVersion CgroupDriver DefaultRuntime Runtimes SecurityOptions"
        return {key: facts.get(key) for key in keys.split()}

    def host_size(self) -> tuple[int, int]:
        """Cores, and bytes of memory."""
        with _translated("describe itself"):
            facts = self._api.info()
        return facts["NCPU"], facts["MemTotal"]

    def create(self, name: str, config: dict[str, Any]) -> None:
        with _translated("create a container"):
            _to_completion(lambda: self._api.create_container_from_config(config, name))

    def attach(self, name: str) -> Attachment:
        with _translated("attach to a container"):
            streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
            return Attachment(self._api.attach_socket(name, params=streams))

    def start(self, name: str) -> None:
        with _translated("start a container"):
            _to_completion(lambda: self._api.start(name))

    def state(self, name: str) -> ContainerState:
        with _translated("inspect a container"):
            state = self._api.inspect_container(name)["State"]
        return ContainerState(state["Running"], state["ExitCode"], state["OOMKilled"])

    def remove(self, name: str) -> None:
        with _translated("remove a container"), suppress(NotFound):
            try:
                _to_completion(lambda: self._api.remove_container(name, force=True, v=True))
            except APIError as error:
                if "already in progress" not in str(error):
                    raise

    def containers(self, label: str) -> dict[str, dict[str, str]]:
        """The labels of each container that has this one, by ID."""
        with _translated("list containers"):
            found = self._api.containers(all=True, filters={"label": label})
        return {container["Id"]: container["Labels"] for container in found}

    def image(self, reference: str) -> Image | None:
        with _translated("inspect an image"), suppress(NotFound):
            found = self._api.inspect_image(reference)
            return Image(found["Id"], found["RepoTags"] or [], found["Config"].get("Labels") or {})
        return None

    def images(self, label: str) -> list[Image]:
        """Newest first."""
        with _translated("list images"):
            found = self._api.images(filters={"label": label})
        found.sort(key=lambda image: -image["Created"])
        return [Image(image["Id"], image["RepoTags"] or [], image["Labels"]) for image in found]

    def tag(self, image_id: str, reference: str) -> None:
        repository, tag = parse_repository_tag(reference)
        with _translated("tag the image"):
            self._api.tag(image_id, repository, tag)

    def save(self, reference: str) -> Iterator[bytes]:
        with self._patient(), _translated("save the image"):
            yield from self._api.get_image(reference)

    def load(self, archive: IO[bytes], progress: Callable[[str], None]) -> None:
        with self._patient(), _translated("load the image"):
            _follow(self._api.load_image(archive, quiet=True), progress)

    @contextmanager
    def _patient(self) -> Iterator[None]:
        """The engine packs or unpacks a whole image before it answers."""
        self._api.timeout = 3600
        try:
            yield
        finally:
            self._api.timeout = _REQUEST_SECONDS

    def pull(self, reference: str, progress: Callable[[str], None]) -> None:
        with _translated(f"pull {reference}"):
            _follow(self._api.pull(reference, stream=True, decode=True), progress)

    def import_image(self, root_archive: IO[bytes], reference: str) -> None:
        repository, tag = reference.split(":")
        with _translated("import the base image"):
            self._api.import_image_from_data(root_archive, repository=repository, tag=tag)

    def build(
        self,
        context: Path,
        tag: str,
        arguments: dict[str, str],
        labels: dict[str, str],
        progress: Callable[[str], None],
    ) -> None:
        # The host's network, because many sites reach their package mirror from nowhere else.
        with _translated("build the image"):
            steps = self._api.build(
                path=str(context),
                tag=tag,
                buildargs=arguments,
                labels=labels,
                network_mode="host",
                forcerm=True,
                decode=True,
            )
            _follow(steps, progress)


def _follow(events: Iterator[dict[str, Any]], progress: Callable[[str], None]) -> None:
    recent: list[str] = []
    for event in events:
        if "error" in event:
            raise DockerException("\n".join([*recent, event["error"]]))
        for line in (event.get("stream") or event.get("status") or "").splitlines():
            if line.strip():
                recent = [*recent[-5:], line]
                progress(line)


def _to_completion(request: Callable[[], object]) -> None:
    """Ctrl-C waits for the engine's answer. Otherwise a container could appear after its clean-up."""
    if threading.current_thread() is not threading.main_thread():
        request()
        return
    with ThreadPoolExecutor(1) as pool:
        pool.submit(request).result()


@contextmanager
def _translated(action: str) -> Iterator[None]:
    try:
        yield
    except APIError as error:
        raise EngineError(f"Docker could not {action}: {error.explanation}") from None
    except (DockerException, HTTPError, OSError) as error:
        if isinstance(error, DockerException) and action != "connect":
            raise BuildError(f"Docker could not {action}: {error}") from None
        found = re.search(r"Permission denied|No such file or directory|Connection refused|timed out", str(error))
        cause = found[0] if found else str(error)
        remedy = (
            "Ask your admin for access to its socket."
            if cause == "Permission denied"
            else "Check that it is running with `docker info`, and check DOCKER_HOST."
        )
        raise EngineError(f"Cannot reach the Docker engine ({cause}). {remedy}") from None
