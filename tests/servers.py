"""Real server processes for tests and benchmarks."""

import os
import subprocess
import sys
from functools import cached_property


class ServerProcess:
    def __init__(self, database, port=0, environment=None, arguments=(), stderr=None):
        """`database` is a URL, or the path of a SQLite file."""
        url = database if "://" in str(database) else f"sqlite:///{database}"
        command = ["-m", "nextpoint", "serve", "--port", str(port), "--db", url]
        self.process = subprocess.Popen(
            [sys.executable, *command, *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            env=os.environ | (environment or {}),
        )
        greeting = self.process.stdout.readline()
        if not greeting.startswith("Listening on "):
            self.kill()
            raise RuntimeError(f"the server did not start: {greeting!r}")
        self.address = greeting.split()[2]
        self.port = int(self.address.rpartition(":")[2])

    @cached_property
    def page(self):
        """The address of the page, which the server prints next."""
        return self.process.stdout.readline().split()[-1]

    def kill(self):
        """SIGKILL: no chance to tidy up."""
        self.process.kill()
        self.process.communicate()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            self.process.terminate()
            try:
                self.process.communicate(timeout=30)
            except subprocess.TimeoutExpired:
                self.kill()
