import os
import threading
from contextlib import ExitStack

from mergen_sandbox.execution import host_state


def test_one_more_container_than_there_are_slots_waits(monkeypatch, tmp_path):
    monkeypatch.setattr(host_state, "state_folder", lambda: tmp_path)
    is_waiting, has_entered = threading.Event(), threading.Event()

    def third():
        with host_state.container_slot(2, is_waiting.set):
            has_entered.set()

    thread = threading.Thread(target=third)
    with host_state.container_slot(2, has_entered.set), host_state.container_slot(2, has_entered.set):
        thread.start()
        assert is_waiting.wait(60)
        assert not has_entered.is_set()
    thread.join()
    assert has_entered.is_set()


def test_containers_are_spread_evenly_over_the_cores(monkeypatch, tmp_path):
    monkeypatch.setattr(host_state, "state_folder", lambda: tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {2, 3, 6, 7})
    with ExitStack() as held:
        claims = [held.enter_context(host_state.claimed_cores(wanted)) for wanted in (1, 2, 3, 2, 0, 9)]
    assert list(map(len, claims)) == [1, 2, 3, 2, 0, 4]
    assert sorted(core for claim in claims for core in claim) == sorted([2, 3, 6, 7] * 3)
