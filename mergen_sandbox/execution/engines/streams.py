"""The two ways in which engines hand over a container's streams."""

import os
import select
import socket
import time
from contextlib import suppress
from typing import Any

from mergen_sandbox.execution.engine import REQUEST_SECONDS

_FRAME_HEADER = 8
_CHUNK = 1 << 18


class _Input:
    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._is_cut = False

    def send(self, content: bytes) -> None:
        self._socket.settimeout(REQUEST_SECONDS)
        with suppress(OSError):
            self._socket.sendall(content)

    @property
    def is_open(self) -> bool:
        poll = select.poll()
        poll.register(self._socket, getattr(select, "POLLRDHUP", select.POLLHUP))
        return not poll.poll(0)

    def cut(self) -> None:
        self._is_cut = True
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)


class FramedStreams(_Input):
    """All three on one connection to a daemon. docker-py's own readers can block for ever."""

    def __init__(self, stream: Any) -> None:
        super().__init__(getattr(stream, "_sock", stream))
        self._stream = stream
        self._received = bytearray()

    def read(self, deadline: float) -> tuple[bool, bytes] | None:
        while True:
            end = _FRAME_HEADER + int.from_bytes(self._received[4:_FRAME_HEADER])
            if len(self._received) >= end:
                is_stderr, content = self._received[0] == 2, bytes(self._received[_FRAME_HEADER:end])
                del self._received[:end]
                return is_stderr, content
            self._socket.settimeout(_time_until(deadline))
            try:
                chunk = self._socket.recv(_CHUNK)
            except ConnectionError:
                return None
            if not chunk:
                return None
            self._received += chunk

    def close(self) -> None:
        self.cut()
        if response := getattr(self._stream, "_response", None):
            response.close()
        self._socket.close()


class ChildStreams(_Input):
    """Those of a process of ours. Its outputs are pipes, since the runner opens /dev/stdout, which no socket allows."""

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        super().__init__(ours)
        (self._stdout, stdout), (self._stderr, stderr) = os.pipe(), os.pipe()
        self.child_ends = [theirs.detach(), stdout, stderr]
        self._unfinished = {self._stdout, self._stderr}
        self._poll = select.poll()
        # The socket is watched only so that cutting it ends the wait.
        for descriptor in (self._stderr, self._stdout, ours.fileno()):
            self._poll.register(descriptor, select.POLLIN)

    def close_child_ends(self) -> None:
        while self.child_ends:
            os.close(self.child_ends.pop())

    def read(self, deadline: float) -> tuple[bool, bytes] | None:
        while self._unfinished and not self._is_cut:
            for descriptor, _ in self._poll.poll(1000 * min(_time_until(deadline), REQUEST_SECONDS)):
                if descriptor in self._unfinished and (chunk := os.read(descriptor, _CHUNK)):
                    return descriptor == self._stderr, chunk
                self._poll.unregister(descriptor)
                self._unfinished.discard(descriptor)
        return None

    def close(self) -> None:
        if self._socket.fileno() < 0:
            return
        self.cut()
        self._socket.close()
        self.child_ends += [self._stdout, self._stderr]
        self.close_child_ends()


def _time_until(deadline: float) -> float:
    remaining = deadline - time.monotonic()
    if remaining <= 0:
        raise TimeoutError
    return remaining
