"""Real server processes for tests and benchmarks."""

import os
import subprocess
import sys


class ServerProcess:
    def __init__(self, database_path, port=0, environment=None):
        command = ["-m", "nextpoint", "serve", "--port", str(port), "--db"]
        self.process = subprocess.Popen(
            [sys.executable, *command, f"sqlite:///{database_path}"],
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | (environment or {}),
        )
        greeting = self.process.stdout.readline()
        if not greeting.startswith("Listening on "):
            self.kill()
            raise RuntimeError(f"the server did not start: {greeting!r}")
        self.address = greeting.split()[2]
        self.port = int(self.address.rpartition(":")[2])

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
