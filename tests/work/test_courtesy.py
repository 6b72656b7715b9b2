"""Who may compute beside whom in one process."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from nextpoint.experiments import courtesy
from nextpoint.experiments.courtesy import Courtesy
from tests.databases import wait_until


def step():
    with Courtesy(is_spare=False):
        pass


@pytest.mark.parametrize(("alone_seconds", "at_once"), [(3600, 1), (0, 3)])
def test_a_step_waits_for_a_young_one_or_for_three(monkeypatch, alone_seconds, at_once):
    monkeypatch.setattr(courtesy, "_ALONE_SECONDS", alone_seconds)
    monkeypatch.setattr(courtesy, "_BRIEF_SECONDS", 3600)
    with ThreadPoolExecutor(1) as thread, Courtesy(is_spare=True):
        with ExitStack() as others:
            for _ in range(at_once):
                others.enter_context(Courtesy(is_spare=False))
            waiting = thread.submit(step)
            wait_until(courtesy._door.locked, "the step to wait")
            assert not waiting.done()
        waiting.result(300)


def test_slow_work_pauses_for_a_step_that_has_just_ended_but_not_for_ever(monkeypatch):
    monkeypatch.setattr(courtesy, "_LINGER_SECONDS", 3600)
    monkeypatch.setattr(courtesy, "_LONGEST_PAUSE_SECONDS", 3)
    usual, clock = sys.getswitchinterval(), [time.monotonic()]

    class Clock:
        thread_time = time.thread_time

        def monotonic():
            return clock[-1]

        def sleep(_):
            clock.append(clock[-1] + 1.25)

    monkeypatch.setattr(courtesy, "time", Clock)
    monkeypatch.setattr(courtesy, "_last_left", 0.0)
    with Courtesy(is_spare=True) as slow:
        assert sys.getswitchinterval() < usual
        step()
        slow.give_way(Clock.monotonic())
        assert len(clock) == 4
        # It then has its own share of the time.
        slow.give_way(Clock.monotonic())
        assert len(clock) == 4
    assert sys.getswitchinterval() == usual
