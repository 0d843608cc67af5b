"""What a container is to be, on any engine."""

import math
import os
import platform
import re
import resource
from collections.abc import Set
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from mergen_sandbox.execution.mounts import Mounts
from mergen_sandbox.policy.limits import GIB, MIB, Limits
from mergen_sandbox.resources import shipped

CPU_PERIOD = 100_000
HOST_NAME = "sandbox"
# A limit of 1 also stops cores from being piped to the host's crash handler; 0 does not.
RLIMITS = {"core": 1, "nofile": 4096}
# R starts with a small heap, and collects all garbage each time that it outgrows it: a third of DESeq2's loading.
# Huge pages, where the kernel gives them on request, spare it most of its work for R's large vectors.
ROOMY_HEAP = ["R_NSIZE=8M", "R_VSIZE=256M", "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"]
# An rlimit also counts memory that is reserved and never used, and the engine's own threads.
SPARE_MEMORY = GIB
SPARE_PROCESSES = 64
_RESERVED_BY_OPENBLAS = 160 * MIB  # for each of its threads

# These libraries size their thread pools by the host's cores unless told otherwise.
_THREAD_SETTINGS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "R_DATATABLE_NUM_THREADS",
    "VROOM_THREADS",
    "MC_CORES",
    "BIOCPARALLEL_WORKER_MAX",
    "R_RANGER_NUM_THREADS",
)
# Its other methods read the list of mounts, which is hidden on the twin.
_CORES_FOR_PARALLELLY = "R_PARALLELLY_AVAILABLECORES_METHODS=system,mc.cores"
_RUNNER_FILES = ("watching", "signs", "choices", "comparisons", "tables", "analyses", "evidence", "runner")
_MEMORY_FOR_ROOMY_HEAP = 4096 * MIB
_OWN_FILES = 16
_COUNTS_PROCESSES_BY_NAMESPACE = (5, 14)


@dataclass(frozen=True)
class Spec:
    image_id: str
    mounts: Mounts
    limits: Limits
    labels: dict[str, str]
    runtime: str | None
    own_limits: Set[str]

    @property
    def command(self) -> list[str]:
        """Where the engine does not hold a limit, the supervisor watches the total, and an rlimit backs it up."""
        watched: dict[str, int] = {}
        rlimits = dict(RLIMITS)
        if "files" not in self.own_limits:
            watched |= {folder: files for folder, (_, files) in self._scratch_bounds.items()}
        if "memory" not in self.own_limits:
            watched["memory"] = self.limits.memory
            rlimits["data"] = self.limits.memory + SPARE_MEMORY + whole_cores(self.limits) * _RESERVED_BY_OPENBLAS
        if "processes" not in self.own_limits:
            watched["processes"] = self.limits.processes
            rlimits["nproc"] = self.limits.processes + SPARE_PROCESSES + _threads_that_count_too()
        supervisor = ["/usr/local/libexec/supervisor-perl", "-e", _read("supervisor.pl"), _r_profile()]
        supervisor += [f"{name}={value}" for name, value in watched.items()]
        supervisor += ["hide_host=1"] * self.mounts.hides_host
        options = [f"--{name}={within_our_own(name, value)}" for name, value in rlimits.items()]
        return ["/usr/bin/prlimit", *options, *supervisor] if watched else supervisor

    @property
    def environment(self) -> list[str]:
        threads = math.ceil(self.limits.cpus) if "cpus" in self.own_limits else whole_cores(self.limits)
        heap = ROOMY_HEAP if self.limits.memory >= _MEMORY_FOR_ROOMY_HEAP else []
        own = [*heap, *["MERGEN_EVIDENCE=1"] * self.mounts.wants_evidence]
        return ["HOME=/tmp", *(f"{name}={threads}" for name in _THREAD_SETTINGS), _CORES_FOR_PARALLELLY, *own]

    @property
    def scratch(self) -> dict[str, str]:
        """The only folders that a script can write to, each with the options that bound its tmpfs."""
        options = "size={},nr_inodes={}" if "files" in self.own_limits else "size={}"
        return {folder: options.format(*bounds) for folder, bounds in self._scratch_bounds.items()}

    @property
    def _scratch_bounds(self) -> dict[str, tuple[int, int]]:
        size, files = self.limits.usable_disk, self.limits.files + _OWN_FILES
        return {"/work": (size, files + self.mounts.entries), "/tmp": (size, files), "/dev/shm": (16 * MIB, 256)}


def whole_cores(limits: Limits) -> int:
    return max(1, int(limits.cpus))


def seccomp_profile() -> str:
    return _read("seccomp.json")


def within_our_own(rlimit: str, wanted: int) -> int:
    """Only root can raise a hard limit."""
    hard = resource.getrlimit(getattr(resource, f"RLIMIT_{rlimit.upper()}"))[1]
    return wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)


def _threads_that_count_too() -> int:
    """An older kernel counts all of the user's threads on the host against the container's rlimit."""
    if tuple(map(int, re.findall(r"\d+", platform.release())[:2])) >= _COUNTS_PROCESSES_BY_NAMESPACE:
        return 0
    threads = 0
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):
            threads += len(list((process / "task").iterdir())) if process.stat().st_uid == os.getuid() else 0
    return threads


def _r_profile() -> str:
    """One expression in an environment of its own, where a script's definitions cannot mask R's."""
    body = "".join(_read(f"{name}.R") for name in _RUNNER_FILES)
    return f"globalCallingHandlers(local(envir = new.env(parent = baseenv()), {{\n{body}}}))\n"


@cache
def _read(name: str) -> str:
    return shipped(f"sandbox/{name}").read_text(encoding="utf-8")
