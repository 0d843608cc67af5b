"""Kills a 200-job batch at 10 random moments, then fails its endpoint, its engine and its disk.

    python -m benchmarks.survival [SEED]

Run it as root from the project's folder: the disk that fills is a tmpfs that it mounts.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from tests.support.endpoint import Endpoint
from tests.support.ordeal import Ordeal
from tests.support.proxy import EngineProxy


def fill(path: Path) -> None:
    with suppress(OSError), path.open("wb", buffering=0) as file:
        while True:
            file.write(bytes(4096))


with tempfile.TemporaryDirectory() as scratch, closing(Endpoint()) as endpoint:
    disk, proxy, started = Path(scratch, "disk"), EngineProxy(), time.monotonic()
    disk.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=64m", "tmpfs", disk], check=True)
    os.environ["XDG_STATE_HOME"] = str(disk / "state")  # so that the audit log's disk fills too
    try:
        ordeal = Ordeal(scratch, 200, endpoint, proxy, int(sys.argv[1]) if sys.argv[1:] else 1, disk / "out")
        ordeal.failure_rate = 0.2
        ordeal.kill_at_random(10, within=130)
        process = ordeal.start()
        ordeal.wait_until_finished(145)
        rate, engine = (
            (lambda to: lambda: setattr(ordeal, "failure_rate", to)),
            (lambda to: lambda: setattr(proxy, "is_down", to)),
        )
        ordeal.outlast(engine(True), engine(False), "Cannot reach the Docker engine")
        ordeal.wait_until_finished(158)
        ordeal.outlast(lambda: fill(disk / "filler"), (disk / "filler").unlink, "No space left")
        ordeal.wait_until_finished(170)
        ordeal.outlast(rate(1), rate(0.2), "busy or failing")
        print(f"exit code {process.wait()} after {time.monotonic() - started:.0f} s")
        print(
            f"{len(list(ordeal.out.glob('runs/*/output.txt')))} results; "
            f"{ordeal.answered} replies, {ordeal.failures} failures"
        )
        print(f"{len(list(ordeal.out.glob('earlier/*/*/attempts/*/reply.md')))} stored replies in interrupted runs")
        problems = ordeal.problems()
        print("\n".join(problems) or "no problems")
    finally:
        proxy.cut()
        subprocess.run(["umount", "--lazy", disk], check=True)
sys.exit(bool(problems))
