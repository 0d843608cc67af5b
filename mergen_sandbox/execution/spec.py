"""The container's configuration, in the engine's own terms: every protection in one place.

It goes to the engine as it stands, so docker-py adds nothing to it, the user's proxy settings included.
"""

import math
from functools import cache
from typing import Any

from mergen_sandbox.execution.mounts import Mounts
from mergen_sandbox.policy.limits import MIB, Limits
from mergen_sandbox.resources import shipped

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
# R starts with a small heap, and collects all garbage each time that it outgrows it: a third of DESeq2's loading.
ROOMY_HEAP = ["R_NSIZE=8M", "R_VSIZE=256M"]
_MEMORY_FOR_ROOMY_HEAP = 4096 * MIB
_CPU_PERIOD = 100_000
_OWN_FILES = 16


def container_config(
    image_id: str, mounts: Mounts, limits: Limits, labels: dict[str, str], runtime: str | None
) -> dict[str, Any]:
    user = mounts.user
    heap = ROOMY_HEAP if limits.memory >= _MEMORY_FOR_ROOMY_HEAP else []

    def scratch(size: int, files: int) -> str:
        owner = f"uid={user.uid},gid={user.gid}"
        return f"rw,nosuid,nodev,noexec,{owner},size={size},nr_inodes={files + _OWN_FILES}"

    return {
        "Image": image_id,
        "Entrypoint": ["/usr/local/libexec/supervisor-perl", "-e", _read("supervisor.pl")],
        "Cmd": [_r_profile()],
        "User": f"{user.uid}:{user.gid}",
        "WorkingDir": "/work",
        "Hostname": "sandbox",
        "Env": ["HOME=/tmp", *(f"{name}={math.ceil(limits.cpus)}" for name in _THREAD_SETTINGS), *heap],
        "Labels": labels,
        # With StdinOnce, the supervisor reads end of input as soon as the controller is gone.
        "OpenStdin": True,
        "StdinOnce": True,
        "AttachStdin": True,
        "AttachStdout": True,
        "AttachStderr": True,
        "HostConfig": {
            "Runtime": runtime or "",
            "NetworkMode": "none",
            "Dns": ["127.0.0.1"],
            "DnsSearch": ["."],
            "IpcMode": "none",
            "ReadonlyRootfs": True,
            "CapDrop": ["ALL"],
            "GroupAdd": [str(group) for group in user.groups],
            "SecurityOpt": ["no-new-privileges", f"seccomp={_read('seccomp.json')}"],
            "Memory": limits.memory,
            "MemorySwap": limits.memory,
            "CpuPeriod": _CPU_PERIOD,
            "CpuQuota": round(limits.cpus * _CPU_PERIOD),
            "PidsLimit": limits.processes,
            # A limit of 1 also stops cores from being piped to the host's crash handler; 0 does not.
            "Ulimits": [
                {"Name": "core", "Soft": 1, "Hard": 1},
                {"Name": "nofile", "Soft": 4096, "Hard": 4096},
            ],
            # Any other driver would keep the script's output in the daemon's files.
            "LogConfig": {"Type": "none"},
            "Tmpfs": {
                "/work": scratch(limits.usable_disk, limits.files + mounts.entries),
                "/tmp": scratch(limits.usable_disk, limits.files),
                "/dev/shm": scratch(16 * MIB, 256),
            },
            "Mounts": [
                {
                    "Type": "bind",
                    "Source": str(source),
                    "Target": f"/data/{name}",
                    "ReadOnly": True,
                    "BindOptions": {"NonRecursive": True},
                }
                for name, source in mounts.sources.items()
            ],
        },
    }


def _r_profile() -> str:
    """One expression in an environment of its own, where a script's definitions cannot mask R's."""
    body = _read("signs.R") + _read("runner.R")
    return f"globalCallingHandlers(local(envir = new.env(parent = baseenv()), {{\n{body}}}))\n"


@cache
def _read(name: str) -> str:
    return shipped(f"sandbox/{name}").read_text(encoding="utf-8")
