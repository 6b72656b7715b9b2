"""SIGKILL for one of two servers, again and again, and now and then a crash of PostgreSQL."""

import random
import time
from collections import Counter

from tests.databases import wait_until
from tests.faults.checks import check_all
from tests.faults.forked import Server
from tests.faults.load import Load

# A few calls long, so that a kill finds a call at any stage.
_LONGEST_DELAY = 0.03


def run_kills(url, kills, seed=0, postgres=None, crashes=0, report=lambda _: None):
    """`kills` counts only those that find a call in hand. One in ten is followed by another, of a
    server that is still starting."""
    rng, counts = random.Random(seed), Counter()
    # They race to create the tables.
    servers = [Server(url), Server(url)]
    everyone = [*servers]
    try:
        with Load([server.wait() for server in servers], seed) as load:
            while counts["kills"] < kills:
                victim = rng.choice(load.servers)
                _let_work(load, victim, rng)
                if counts["crashes"] < crashes * (counts["kills"] + 1) // kills:
                    postgres.stop(crash=True)
                    postgres.start()
                    counts["crashes"] += 1
                    _let_work(load, victim, rng)
                with load.lock:
                    load.servers.remove(victim)
                    counts["kills" if victim.calls_in_hand else "idle_kills"] += 1
                    victim.kill()
                load.flowing.clear()
                wait_until(lambda victim=victim: not victim.calls_in_hand, "its calls to fail")
                victim.close()
                everyone.remove(victim)
                if rng.random() < 0.1:
                    starting = Server(url)
                    time.sleep(rng.uniform(0, 0.3))
                    starting.close()
                    counts["start_kills"] += 1
                everyone.append(fresh := Server(url))
                load.servers.append(fresh.wait())
                report(counts)
    finally:
        for server in everyone:
            server.close()
    with Server(url) as server:
        return counts + check_all(server.client, load.calls)


def _let_work(load, server, rng):
    enough = server.calls_answered + rng.randint(1, 4)
    load.flowing.set()
    wait_until(lambda: load.check_running() or server.calls_answered >= enough, "replies", 300)
    time.sleep(rng.uniform(0, _LONGEST_DELAY))
