from pathlib import Path

import pytest

import mergen_sandbox
from mergen_sandbox.batch.slurm.commands import read_queue
from mergen_sandbox.errors import InputError


def test_tasks_are_live_until_they_begin_to_end():
    states = "RUNNING SUSPENDED REQUEUED COMPLETING COMPLETED PREEMPTED NODE_FAIL TIMEOUT".split()
    queue = read_queue("".join(f"{state} main None\n" for state in states) + "PENDING main Nodes are DOWN, DRAINED\n")
    assert (queue.live, queue.reasons, queue.hopeless_reason) == (4, {"Nodes are DOWN, DRAINED"}, None)


def test_a_task_that_slurm_holds_after_a_fault_is_not_waited_for():
    assert (
        read_queue(
            "PENDING main launch failed requeued held\nREQUEUE_HOLD main JobHoldMaxRequeue\nPENDING main JobHeldUser"
        ).live
        == 1
    )


@pytest.mark.parametrize(
    ("line", "is_hopeless"),
    [
        ("main PartitionTimeLimit", True),
        ("main QOSMaxWallDurationPerJobLimit", True),
        ("main AssocMaxMemPerNode", True),
        ("short,long PartitionTimeLimit", False),
        ("main QOSMaxJobsPerUserLimit", False),
        ("main PartitionNodeLimit", False),
        ("main PartitionDown", False),
        ("main JobArrayTaskLimit", False),
    ],
)
def test_only_a_reason_that_cannot_pass_is_hopeless(line, is_hopeless):
    assert bool(read_queue(f"PENDING {line}").hopeless_reason) == is_hopeless


def test_without_slurm_the_batch_pauses_and_says_where_to_run_it(monkeypatch):
    monkeypatch.setenv("PATH", "")
    Path("a.R").write_text("1")
    result = mergen_sandbox.run_batch(each="*.R", script="a.R", out="out", executor="slurm")
    assert (result.exit_code, result.counts) == (3, {"not_run": 1})
    assert "login node" in str(result.paused_by)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detach": True}, "--executor slurm"),
        ({"executor": "pbs"}, "Bad value for executor"),
        ({"executor": "slurm", "stage": "profile"}, "srun"),
        ({"executor": "slurm", "out": "100%"}, "Rename --out"),
    ],
)
def test_what_cannot_go_to_slurm_is_refused(options, message):
    Path("a.R").write_text("1")
    with pytest.raises(InputError, match=message):
        mergen_sandbox.run_batch(each="*.R", script="a.R", **{"out": "out"} | options)
