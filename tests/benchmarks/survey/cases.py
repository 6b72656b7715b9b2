"""Runs one feature, at one size, through one interface."""

import subprocess
import sys
from contextlib import suppress

import psutil

from tests.benchmarks.survey.actions import settled

# Making a scene ready may take this many times the limit of a case.
_PREPARING = 3


def processor_seconds():
    """Of this process and all that it started, which others' work on the machine hardly moves."""
    total, own = 0.0, psutil.Process()
    for process in (own, *own.children(recursive=True)):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


def run_case(lab, feature, size, interface, limit, clock):
    """The seconds that it took. Raises TimeoutError past the limit, or whatever went wrong."""
    with lab.bounded(_PREPARING * limit):
        scene = feature.scene(lab, feature.sizes[size])
    way = {"cli": _command, "page": _page}.get(interface, _call)
    seconds, count = way(lab, feature.action, scene, interface, limit, clock)
    # A map's grid has the nearest square number of places.
    assert count is None or abs(count - scene.count) <= scene.count // 500, f"it gave {count}"
    return seconds


def _call(lab, action, scene, interface, limit, clock):
    client, out = getattr(lab, interface), lab.new_file(action.ending)
    with lab.bounded(limit):
        started = clock() - lab.json.own_seconds
        count = action.call(client, scene, out)
        return clock() - lab.json.own_seconds - started, count


def _command(lab, action, scene, interface, limit, clock):
    out = lab.new_file(action.ending)
    values = scene._asdict() | {"out": out, "side": round(scene.count**0.5)}
    arguments = [word.format(**values) for word in action.command.split()]
    if arguments[0] != "simulate":
        arguments += ["--server", lab.server.address]
    with lab.bounded(limit):
        started = clock()
        command = [sys.executable, "-m", "nextpoint", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, timeout=limit)
        seconds = clock() - started
        assert done.stdout and not done.returncode, done.stderr  # noqa: PT018
    return seconds, action.printed(done.stdout, out)


def _page(lab, action, scene, interface, limit, clock):
    from tests.page.browser import DESKTOP

    # The page's own policy would forbid the harness's script that watches it.
    with lab.browser.new_context(**DESKTOP, bypass_csp=True) as context:
        page = context.new_page()
        with lab.bounded(_PREPARING * limit):
            page.set_default_timeout(1000 * _PREPARING * limit)
            page.goto(lab.server.page + action.start.format(id=scene.id))
            settled(page)
        with lab.bounded(limit):
            page.set_default_timeout(1000 * limit)
            started = clock()
            action.page(page, scene)
            return clock() - started, None
