"""A server, the ways to reach it, and a folder for files."""

import json
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from http.client import HTTPConnection
from itertools import count
from pathlib import Path
from urllib.parse import urlsplit

import psutil
from google.protobuf import json_format

from nextpoint_client import Client, connect
from nextpoint_client.services import METHODS
from tests.servers import ServerProcess

_LULL_SECONDS = 0.35


class JsonTransport:
    """Lets the Python client speak HTTP and JSON."""

    def __init__(self, address):
        self._address = urlsplit(address)
        # Spent on turning messages into JSON and back, which a program in curl's place would not.
        self.own_seconds = 0.0

    def call(self, request, **_):
        method = METHODS[type(request)]
        with self._uncounted():
            body = json.dumps(json_format.MessageToDict(request)).encode()
        with closing(HTTPConnection(self._address.hostname, self._address.port)) as connection:
            connection.request("POST", method.path, body, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            content = reply.read()
        assert reply.status == 200, content.decode()
        with self._uncounted():
            return json_format.ParseDict(json.loads(content), method.response())

    @contextmanager
    def _uncounted(self):
        started = time.thread_time()
        yield
        self.own_seconds += time.thread_time() - started


class Lab(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self._folder, self._numbers = folder, count()
        # The scenes that no case changes.
        self.kept = {}
        self._start()

    def _start(self):
        self.server = self.enter_context(ServerProcess(self._folder / "lab.db"))
        self.grpc = self.enter_context(connect(self.server.address, retry_seconds=0))
        self.json = JsonTransport(self.server.page)
        self.http = Client(self.json)

    @cached_property
    def browser(self):
        from tests.page.browser import launched

        return self.enter_context(launched())

    def new_file(self, ending):
        return self._folder / f"{next(self._numbers)}{ending}"

    def rest(self, most_seconds):
        """Waits until the server has done what it does in a lull, such as compiling."""
        process, end = psutil.Process(self.server.process.pid), time.monotonic() + most_seconds
        while process.cpu_percent(_LULL_SECONDS) > 5 and time.monotonic() < end:
            pass

    @contextmanager
    def bounded(self, seconds):
        """After that long the server is killed, which ends any call, and another is started."""
        is_late = threading.Event()

        def kill():
            is_late.set()
            self.server.process.kill()

        timer = threading.Timer(seconds, kill)
        timer.start()
        try:
            yield
        except Exception:
            if not is_late.is_set():
                raise
        finally:
            timer.cancel()
            timer.join()
        if is_late.is_set():
            self.server.kill()
            self._start()
            raise TimeoutError


@contextmanager
def laboratory():
    with tempfile.TemporaryDirectory() as folder, Lab(Path(folder)) as lab:
        yield lab
