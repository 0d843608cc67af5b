"""Measures the controller's memory and overhead for each job, at several sizes of batch.

    python -m benchmarks.batch_scale [SIZE]...

Each job is a question about a data set of its own: a profile, a twin, a request to a scripted endpoint, two containers.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from tests.support.endpoint import Endpoint, fenced


def measure(jobs: int, folder: Path, url: str) -> None:
    with (folder / "jobs.jsonl").open("w") as file:
        for job in range(jobs):
            (folder / f"{job}.csv").write_text(
                "id,age\n" + "".join(f"P{n},{30 + (n * job) % 50}\n" for n in range(20 + job % 97)) + f"P9{job},40\n"
            )
            print(json.dumps({"id": job, "data": f"{job}.csv", "question": "Count the rows."}), file=file)
    command = [sys.executable, "-m", "mergen_sandbox", "batch", "jobs.jsonl", "--out", "out", "--cpus", "1"]
    command += ["--model", "scripted", "--base-url", url]
    for label in ("run", "repeated"):
        started = time.monotonic()
        process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        wall, cpu = (time.monotonic() - started) / jobs, (usage.ru_utime + usage.ru_stime) / jobs
        print(
            f"{jobs} jobs, {label}: {usage.ru_maxrss / 1024:.0f} MiB; "
            f"for each job, {1000 * cpu:.0f} ms of the controller's CPU and {1000 * wall:.0f} ms in all",
            flush=True,
        )


with closing(Endpoint()) as endpoint:
    endpoint.otherwise = fenced('cat(nrow(read.csv("file_1.csv")))')
    for size in map(int, sys.argv[1:] or [100, 1000]):
        with tempfile.TemporaryDirectory() as scratch:
            measure(size, Path(scratch), endpoint.url)
