import json
import os
import pty
import signal
from pathlib import Path

import pytest

from tests.support.waiting import wait_for

QUICK = [{"id": f"quick-{n}", "code": f"cat({n})"} for n in range(2)]


def waiting_for(cluster, seconds):
    """The script cannot see the host, so the test ends its wait by ending its `sleep`."""
    cluster.write_jobs([QUICK[0], {"id": "slow", "code": f'system("sleep {seconds}"); cat("whole")'}, QUICK[1]])
    return lambda: cluster.is_running(f"sleep {seconds}")


def wake(cluster, seconds):
    cluster.slurm("pkill", "-fx", f"sleep {seconds}")


def test_a_detached_batch_is_picked_up_and_nothing_is_submitted_twice(cluster):
    is_waiting = waiting_for(cluster, 501)
    detached = cluster.batch("--detach")
    name = detached.json["left_on_slurm"]
    assert (detached.returncode, detached.json["counts"]) == (0, {"not_run": 3})
    wait_for(is_waiting, 120)

    assert cluster.batch("--detach").json["counts"] == {"not_run": 2, "ok": 1}
    for refused in (cluster.run(*cluster.batch_command()), cluster.batch("--timeout", 99)):
        assert refused.returncode == 2
        assert f"scancel --name {name}" in refused.stderr
    with cluster.batch_under_way() as batch:
        assert "nothing is submitted twice" in batch.stderr.readline() + batch.stderr.readline()
        wake(cluster, 501)
        assert batch.wait(120) == 0
    assert [event["event"] for event in cluster.audit_events()].count("ended") == 3
    assert [f"mergen-{wave.name}" for wave in Path("out/slurm").iterdir()] == [name]


@pytest.mark.parametrize("answer", ["y", "n"])
def test_ctrl_c_offers_to_cancel(cluster, answer):
    is_waiting, shown = waiting_for(cluster, 502), bytearray()
    keyboard, terminal = pty.openpty()
    os.set_blocking(keyboard, False)

    def screen():
        try:
            shown.extend(os.read(keyboard, 1 << 16))
        except BlockingIOError:
            return shown
        return shown

    with cluster.batch_under_way(stdin=terminal, stdout=terminal, stderr=terminal) as batch:
        wait_for(lambda: screen() and is_waiting(), 120)
        batch.send_signal(signal.SIGINT)
        wait_for(lambda: b"Cancel the batch's tasks on Slurm? [y/N]" in screen())
        os.write(keyboard, f"{answer}\n".encode())
        wait_for(lambda: screen() and batch.poll() is not None)
    os.close(keyboard)
    os.close(terminal)
    assert batch.returncode == 130
    if answer == "n":
        wake(cluster, 502)
    cluster.wait_until_empty()
    assert not is_waiting()
    assert cluster.results() == {"y": ["quick-0"], "n": ["quick-0", "quick-1", "slow"]}[answer]


def test_a_preempted_job_is_submitted_again_and_its_script_is_not_blamed(cluster):
    is_waiting = waiting_for(cluster, 503)
    with cluster.batch_under_way() as batch:
        wait_for(is_waiting, 120)
        assert cluster.run("srun", "--partition=urgent", "--nodes=2", "--exclusive", "true").returncode == 0
        assert "PREEMPTED" in cluster.tasks("--states=all")
        wait_for(lambda: len(list(Path("out/slurm").iterdir())) == 2 and is_waiting(), 120)
        wake(cluster, 503)
        assert batch.wait(120) == 0
        assert "Slurm lost 1 task" in batch.stderr.read()
    assert Path("out/runs/slow/output.txt").read_text().endswith("whole")


def test_a_task_that_slurm_has_lost_sight_of_yields_to_the_one_in_its_place(cluster):
    is_waiting = waiting_for(cluster, 506)
    with cluster.batch_under_way() as batch:
        wait_for(is_waiting, 120)
        (node,) = cluster.tasks(fields="%N")
        cluster.kill_daemon(node, with_its_tasks=False)
        try:
            wait_for(lambda: cluster.slurm("pgrep", "-cfx", "sleep 506") == "2\n", 120)
            wake(cluster, 506)
            assert batch.wait(120) == 0
            wait_for(lambda: "superseded" in "".join(p.read_text() for p in Path("out").glob("slurm/*/logs/*.out")))
        finally:
            cluster.start_daemon(node)
    ended = [event for event in cluster.audit_events() if event["event"] == "ended"]
    delivered = json.loads(Path("out/runs/slow/run.json").read_text())["id"]
    assert (len(ended), cluster.results()) == (4, ["quick-0", "quick-1", "slow"])
    assert [event["host"] != node for event in ended if event["run"] == delivered] == [True]


def test_tasks_that_are_cancelled_by_hand_stay_cancelled(cluster):
    is_waiting = waiting_for(cluster, 504)
    with cluster.batch_under_way() as batch:
        wait_for(is_waiting, 120)
        cluster.slurm("scancel", "--user=researcher")
        assert batch.wait(120) == 3
    assert cluster.outcomes() == {"quick-0": "ok", "slow": "not_run", "quick-1": "not_run"}


def test_time_in_suspension_is_not_the_scripts(cluster):
    cluster.write_jobs([{"id": "slow", "code": 'system("sleep 505")', "timeout": 6}])
    with cluster.batch_under_way() as batch:
        wait_for(lambda: cluster.is_running("sleep 505"), 120)
        (task,) = cluster.tasks(fields="%i")
        cluster.slurm("sh", "-c", f"scontrol suspend {task}; sleep 7; scontrol resume {task}")
        wait_for(lambda: Path("out/earlier/slow/2").exists() and cluster.is_running("sleep 505"))
        wake(cluster, 505)
        assert batch.wait(120) == 0
    assert json.loads(Path("out/earlier/slow/1/run.json").read_text())["outcome"] == "timeout"


@pytest.mark.parametrize("is_detached", [False, True])
def test_jobs_that_a_task_had_no_time_for_still_run(cluster, is_detached):
    cluster.configure(pack_minutes=0.001, max_tasks=1)
    cluster.write_jobs(QUICK)
    assert cluster.batch(*["--detach"] * is_detached).returncode == 0
    cluster.wait_until_empty()
    assert cluster.results() == ["quick-0", "quick-1"]
    assert len(list(Path("out/slurm").iterdir())) == (1 if is_detached else 2)
