"""What this process may use, and so a container that inherits its cgroup. Under Slurm, that is the allocation."""

import math
import os
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Allocation:
    memory: float  # bytes; infinite where nothing limits it
    swap: float
    oom_kills: int


def read_allocation(membership: Path = Path("/proc/self/cgroup"), top: Path = Path("/sys/fs/cgroup")) -> Allocation:
    groups = dict(line.split(":", 2)[1:] for line in _text(membership).splitlines())
    if "memory" in groups:
        own = top / "memory" / groups["memory"].lstrip("/")
        memory, both = (_number(own / "memory.stat", f"hierarchical_{kind}_limit ") for kind in ("memory", "memsw"))
        # Version 1 spells "no limit" as a number just below 2**63.
        swap = both - memory if both < 2**62 else math.inf
        events = own / "memory.oom_control"
    else:
        own = top / groups.get("", "/").lstrip("/")
        levels = [level for level in (own, *own.parents) if level.is_relative_to(top)]
        memory, swap = (min(_number(level / name) for level in levels) for name in ("memory.max", "memory.swap.max"))
        events = own / "memory.events"
    return Allocation(memory, swap, int(_number(events, "oom_kill ", 0)))


def usable_size() -> tuple[int, int]:
    """Cores, and bytes of memory."""
    installed = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return len(os.sched_getaffinity(0)), int(min(installed, read_allocation().memory))


def _number(path: Path, key: str = "", otherwise: float = math.inf) -> float:
    found = re.search(rf"^{key}(\d+)$", _text(path), re.MULTILINE)
    return int(found[1]) if found else otherwise


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8")
    except OSError:
        return ""
