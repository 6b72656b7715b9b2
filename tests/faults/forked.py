"""`nextpoint serve`, forked from a process that has done the imports, so that it starts fast."""

import multiprocessing
import os
import sys

from nextpoint_client import connect

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(["tests.faults.imports"])


def _serve(url, output):
    from nextpoint.cli.main import main

    os.dup2(output.fileno(), sys.stdout.fileno())
    sys.argv = ["nextpoint", "serve", "--port", "0", "--db", url]
    main()


class Server:
    """By default its client gives up at once, so that the caller chooses where to try next."""

    def __init__(self, url, retry_seconds=0):
        self._retry_seconds = retry_seconds
        self._output, theirs = _CONTEXT.Pipe(duplex=False)
        self.process = _CONTEXT.Process(target=_serve, args=(url, theirs), daemon=True)
        self.process.start()
        theirs.close()
        self.client, self.calls_in_hand, self.calls_answered = None, 0, 0

    def wait(self):
        greeting = os.read(self._output.fileno(), 4096).decode()
        assert greeting.startswith("Listening on "), f"the server did not start: {greeting!r}"
        self.address = greeting.split()[2]
        self.client = connect(self.address, retry_seconds=self._retry_seconds)
        return self

    def kill(self):
        self.process.kill()
        self.process.join()

    def close(self):
        self.kill()
        self._output.close()
        if self.client:
            self.client.close()

    def __enter__(self):
        return self.wait()

    def __exit__(self, *_):
        self.close()
