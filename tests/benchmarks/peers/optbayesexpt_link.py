"""`resonance` on optbayesexpt's own TCP server, from a copy that the caller points to.

Run as a module, this is that server. It listens on a free loopback port, which it prints.
"""

import functools
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from tests.oracles import resonance

PARTICLES = 50_000
LOOPBACK = "127.0.0.1"


class RemoteExperiment:
    """The peer's commands behind the same two calls that the product is timed on."""

    def __init__(self, link) -> None:
        self._send = link.tcpcmd
        self._send({"command": "newrun"})

    def ask(self) -> SimpleNamespace:
        (x,) = self._send({"command": "optset"})
        return SimpleNamespace(points=[{"x": x}])

    def step(self, rows: list[dict]) -> SimpleNamespace:
        (row,) = rows
        self._send({"command": "newdat", "x": [row["x"]], "y": row["counts"], "s": resonance.NOISE})
        return self.ask()


@contextmanager
def serving(folder: Path) -> Iterator[Callable[[], RemoteExperiment]]:
    peer = _import_from(folder)
    # It warns whenever one reading is very informative.
    command = [sys.executable, "-W", "ignore::RuntimeWarning", "-m", __name__, str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            link = peer.Socket("client", LOOPBACK, int(server.stdout.readline()))
            yield functools.partial(RemoteExperiment, link)
        finally:
            server.terminate()


def _import_from(folder: Path):
    sys.path.append(str(folder))
    import optbayesexpt

    return optbayesexpt


def _serve(folder: Path) -> None:
    peer, rng = _import_from(folder), np.random.default_rng(0)

    def signal(settings, parameters, constants):
        return resonance.signal(*settings, *parameters)

    class Server(peer.OBE_Server):
        def newrun(self, message) -> None:
            prior = tuple(resonance.draw_truths(PARTICLES, rng))
            # Resampling is set as in the peer's own example of this problem.
            self.make_obe(
                peer.OptBayesExpt, (signal, (resonance.SETTINGS,), prior, ()), scale=False
            )

    server = Server(ip_address=LOOPBACK, port=0)
    print(server.server.getsockname()[1], flush=True)
    server.run()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
