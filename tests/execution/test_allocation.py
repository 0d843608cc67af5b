import math
from pathlib import Path

import pytest

from mergen_sandbox.execution.allocation import Allocation, read_allocation

NO_LIMIT = 9223372036854771712


def allocation(membership, files):
    for name, content in (files | {"membership": membership}).items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(f"{content}\n")
    return read_allocation(Path("membership"), Path.cwd())


@pytest.mark.parametrize(
    ("both", "swap"),
    [("hierarchical_memsw_limit 1000", 0), (f"hierarchical_memsw_limit {NO_LIMIT}", math.inf), ("", math.inf)],
)
def test_version_1(both, swap):
    files = {
        "memory/job/task/memory.stat": f"rss 5\nhierarchical_memory_limit 1000\n{both}",
        "memory/job/task/memory.oom_control": "oom_kill_disable 0\nunder_oom 0\noom_kill 2",
    }
    assert allocation("4:memory:/job/task\n0::/", files) == Allocation(1000, swap, 2)


def test_version_2_takes_the_tightest_level():
    files = {"job/memory.max": 1000, "job/memory.swap.max": 0, "job/task/memory.max": "max"}
    files["job/task/memory.events"] = "oom 9\noom_kill 3\noom_group_kill 0"
    assert allocation("0::/job/task", files) == Allocation(1000, 0, 3)


def test_what_cannot_be_read_limits_nothing():
    assert allocation("0::/elsewhere", {}) == Allocation(math.inf, math.inf, 0)
