"""Measures what Slurm and the product add to each task and each job, and what a large batch costs the login node.

    MAX_ARRAY_SIZE=1001 scripts/site/run scripts/site/as-user python -m benchmarks.cluster

A script job counts the rows of a table of its own. A question job does that through a profile, a twin, a scripted
endpoint and two containers. One task runs at a time, on one core.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.endpoint import Endpoint, fenced

MANY = 101
LARGE = 10_000


def write_jobs(folder: Path, kind: str, count: int) -> None:
    (folder / "count.R").write_text('cat(nrow(read.csv(dir(pattern = "csv"))))')
    work = {"script": "count.R"} if kind == "script" else {"question": "Count the rows."}
    with (folder / "jobs.jsonl").open("w") as file:
        for job in range(count):
            rows = "".join(f"P{n},{30 + (n * job) % 50}\n" for n in range(20 + job % 97))
            (folder / f"{job}.csv").write_text(f"id,age\n{rows}P9{job},40\n")
            print(json.dumps({"id": job, "data": f"{job}.csv"} | work), file=file)


def batch(kind: str, count: int, url: str, *options: str, policy: str = "") -> tuple[float, float, int]:
    """Seconds, the command's peak MiB, and the bytes of its folder on disk."""
    with tempfile.TemporaryDirectory(dir=Path.home()) as scratch:
        folder = Path(scratch)
        write_jobs(folder, kind, count)
        (folder / "policy.toml").write_text(policy)
        (folder / "mergen-sandbox").mkdir()
        alone = "max_tasks = 1" * ("--detach" not in options)
        (folder / "mergen-sandbox/config.toml").write_text(f'[slurm]\nexclude = "node2"\n{alone}')
        command = [sys.executable, "-m", "mergen_sandbox", "batch", "jobs.jsonl", "--out", "out", "--cpus", "1"]
        command += ["--executor", "slurm", "--policy", "policy.toml", "--model", "scripted", "--base-url", url]
        environment = os.environ | {"XDG_CONFIG_HOME": scratch, "MERGEN_SANDBOX_ENGINE": "apptainer"}
        environment.setdefault("MERGEN_SANDBOX_SIF", str(Path.home().parent / "image.sif"))
        started = time.monotonic()
        process = subprocess.Popen(
            [*command, *options], cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE
        )
        said = process.stderr.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.monotonic() - started
        assert status == 0, said
        if "--detach" in options:
            print(said.splitlines()[-1])
            subprocess.run(["scancel", "--name", f"mergen-{next((folder / 'out/slurm').iterdir()).name}"], check=True)
            time.sleep(10)
        return seconds, usage.ru_maxrss / 1024, sum(512 * p.stat().st_blocks for p in (folder / "out").rglob("*"))


with closing(Endpoint()) as endpoint:
    endpoint.otherwise = fenced('cat(nrow(read.csv("file_1.csv")))')
    for kind in ("script", "question"):
        batch(kind, 1, endpoint.url)
        one = statistics.median(batch(kind, 1, endpoint.url)[0] for _ in range(3))
        many, _, size = batch(kind, MANY, endpoint.url)
        each = (many - one) / (MANY - 1)
        print(f"{kind}: {each:.2f} s and {size / MANY / 1024:.0f} KiB a job, and {one - each:.1f} s a task", flush=True)
    fresh = statistics.median(batch("question", 1, endpoint.url, policy=f"# {time.time()}")[0] for _ in range(3))
    print(f"measuring the isolation on a node: {fresh - one:.1f} s")
    seconds, memory, _ = batch("question", LARGE, endpoint.url, "--detach")
    print(f"checking and submitting {LARGE:,} questions: {seconds:.1f} s and {memory:.0f} MiB")
