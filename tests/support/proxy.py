"""A socket in front of the real engine that a test can cut, or make refuse some requests."""

import os
import select
import shutil
import socket
import tempfile
import threading
from contextlib import suppress

from docker.context import ContextAPI


class EngineProxy:
    def __init__(self):
        host = os.environ.get("DOCKER_HOST") or ContextAPI.get_current_context().Host
        self._target = host.split("://", 1)[1]
        self._folder = tempfile.mkdtemp()
        self.url = f"unix://{self._folder}/engine.sock"
        self.refused = None
        self.is_down = False  # drops every connection, until it is set back
        self._is_cut = threading.Event()
        self._listener = socket.socket(socket.AF_UNIX)
        self._listener.bind(self.url.removeprefix("unix://"))
        self._listener.listen()
        self._threads = [threading.Thread(target=self._accept)]
        self._threads[0].start()

    def cut(self):
        self._is_cut.set()
        for thread in self._threads:
            thread.join()
        self._listener.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _accept(self):
        while not self._is_cut.is_set():
            if select.select([self._listener], [], [], 0.02)[0]:
                thread = threading.Thread(target=self._relay, args=[self._listener.accept()[0]])
                thread.start()
                self._threads.append(thread)

    def _relay(self, client):
        with client, socket.socket(socket.AF_UNIX) as engine, suppress(OSError):
            engine.connect(self._target)
            while not (self._is_cut.is_set() or self.is_down):
                for source in select.select([client, engine], [], [], 0.02)[0]:
                    content = source.recv(1 << 16)
                    if not content:
                        return
                    if source is client and self.refused and self.refused in content:
                        body = b'{"message": "refused by the test"}'
                        client.sendall(b"HTTP/1.1 500 No\r\nContent-Length: %d\r\n\r\n%b" % (len(body), body))
                    else:
                        (engine if source is client else client).sendall(content)
