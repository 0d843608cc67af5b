"""Slurm's own commands. They need no accounting database, which many sites do not open to users."""

import os
import re
import subprocess
from collections import Counter
from dataclasses import dataclass

from mergen_sandbox.errors import EngineError

_SECONDS = 120
_ENDED = set("BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED REVOKED TIMEOUT".split())
_WAITING = ("PENDING", "REQUEUE_HOLD")
# With one of these reasons, a task would wait for ever.
_HOPELESS = re.compile(r"^PartitionTimeLimit|^PartitionConfig|^BadConstraints|^Invalid|Max\w*Per(Job|Node)|^QOSMin")
# After a fault on its node, Slurm holds a task until someone releases it.
_HELD_AFTER_A_FAULT = re.compile(r"requeued.held|JobHoldMaxRequeue")
STATES_OF_OUR_OWN_FAILURE = {"PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "COMPLETED", "FAILED"}
# These would change what the commands print, or which jobs they act on.
_DEFAULTS = ("SQUEUE_", "SCANCEL_", "SCONTROL_")


class NoSlurmError(EngineError):
    """Its commands are not installed here."""


@dataclass(frozen=True)
class Queue:
    """The tasks of one name. Slurm forgets those that have ended after a few minutes."""

    states: Counter[str]
    reasons: set[str]  # for which tasks are waiting
    hopeless_reason: str | None

    @property
    def live(self) -> int:
        return sum(count for state, count in self.states.items() if state not in (*_ENDED, "COMPLETING", "HELD"))


def queue_of(name: str) -> Queue:
    return read_queue(_ask("squeue", "--noheader", "--all", "--array", "--states=all", *_ours(name), "-o%T %P %r"))


def read_queue(listing: str) -> Queue:
    tasks = [fields for line in listing.splitlines() if len(fields := line.split(maxsplit=2)) == 3]
    tasks = [
        ["HELD", *rest] if state in _WAITING and _HELD_AFTER_A_FAULT.search(rest[1]) else [state, *rest]
        for state, *rest in tasks
    ]
    states = Counter(state for state, *_ in tasks)
    waiting = [(partition, reason.strip()) for state, partition, reason in tasks if state in _WAITING]
    # With several partitions, the reason is that of only one. And what is running may end first.
    hopeless = (reason for partition, reason in waiting if "," not in partition and _HOPELESS.search(reason))
    return Queue(states, {reason for _, reason in waiting}, None if states["RUNNING"] else next(hopeless, None))


def cancel(name: str) -> None:
    _ask("scancel", "--quiet", *_ours(name))


def requeue_this_task() -> None:
    array, index = os.environ.get("SLURM_ARRAY_JOB_ID"), os.environ.get("SLURM_ARRAY_TASK_ID")
    _ask("scontrol", "requeue", f"{array}_{index}" if array else os.environ["SLURM_JOB_ID"])


def largest_array() -> int:
    limits = re.findall(r"(?:^MaxArraySize\s*=\s*|\bmax_array_tasks=)(\d+)", _ask("scontrol", "show", "config"), re.M)
    if not (size := min(map(int, limits), default=0)):
        raise EngineError("This Slurm has job arrays turned off. Ask its admin to set MaxArraySize.")
    return size


def _ours(name: str) -> list[str]:
    return [f"--user={os.geteuid()}", f"--name={name}"]


def _ask(*command: str) -> str:
    environment = {name: value for name, value in os.environ.items() if not name.startswith(_DEFAULTS)}
    try:
        # In a session of its own, so that Ctrl-C does not pass for a failure of Slurm.
        done = subprocess.run(
            command,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_SECONDS,
            start_new_session=True,
        )
    except FileNotFoundError:
        raise NoSlurmError(f"Slurm's {command[0]} is not on the PATH. Run this on a cluster's login node.") from None
    except subprocess.TimeoutExpired:
        raise EngineError(f"Slurm did not answer {command[0]}.") from None
    if done.returncode:
        raise EngineError(f"Slurm's {command[0]} failed: {done.stderr.strip()[-300:]}")
    return done.stdout
