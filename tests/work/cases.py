"""Designs that take as long as a test needs, and Dask processes on loopback."""

import subprocess
import sys

from tests.databases import free_port, wait_until


def plot(**design):
    """A field, which compiles nothing."""
    return {
        "inputs": {name: {"min": 0, "max": 1, "grid": 20} for name in "xy"},
        "field": {"response": "z", "length": 0.2, "sd": 1, "noise_sd": 0.1},
        "design": design,
    }


def slow(iterations=100):
    """Each ask takes a few seconds."""
    return plot(batch=5, search="insh", search_settings={"iterations": iterations}, time_limit=900)


def endless():
    return slow(100_000)


def searching(operation):
    """Waits until it is in the middle of its design."""

    def status():
        found = operation.status()
        assert found.state == "running", found
        return found.doing == "Searching" and found

    return wait_until(status, "the search to begin")


class Cluster:
    def __init__(self, folder):
        self._folder, self._port = folder, free_port()
        self.address = f"tcp://127.0.0.1:{self._port}"
        self.scheduler, self.workers = None, {}

    def _start(self, program, *arguments):
        loopback = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", *arguments, *loopback]
        with self.log.open("a") as log:
            return subprocess.Popen(command, stdout=log, stderr=log, cwd=self._folder)

    @property
    def log(self):
        return self._folder / "dask.log"

    def start_scheduler(self):
        self.scheduler = self._start("scheduler", "--port", str(self._port))

    def start_worker(self):
        port = free_port()
        arguments = self.address, "--worker-port", str(port), "--no-nanny", "--nthreads", "1"
        self.workers[address := f"tcp://127.0.0.1:{port}"] = self._start("worker", *arguments)
        return address

    def has_joined(self, worker):
        return f"Register worker addr: {worker}" in self.log.read_text()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in filter(None, [*self.workers.values(), self.scheduler]):
            process.kill()
            process.wait()
