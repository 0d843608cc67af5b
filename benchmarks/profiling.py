"""Times `mergen-sandbox twin` on a table, and on ten times its rows, beside R's read.delim.

    profiling.py TABLE.tsv

Each figure is the median of three runs. R's is the call alone, in the sandbox; ours is the whole command.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import mergen_sandbox

RUNS = 3


def time_twin(table: Path, out: Path) -> tuple[float, float]:
    started = time.monotonic()
    command = [sys.executable, "-m", "mergen_sandbox", "twin", "--data", table, "--out", out]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.monotonic() - started, usage.ru_maxrss / 1024


def time_r(table: Path, scratch: Path, run: int) -> float:
    (scratch / "read.R").write_text(f'cat(system.time(read.delim("{table.name}"))[["elapsed"]])')
    return float(mergen_sandbox.execute(scratch / "read.R", table, out=scratch / f"r{run}").stdout)


def write_longer(table: Path, longer: Path) -> None:
    """The first column keeps its pattern and stays unique."""
    with longer.open("w") as output:
        for copy in range(10):
            with table.open() as lines:
                header = next(lines)
                output.write(header if copy == 0 else "")
                output.writelines(line.replace("\t", f"{copy}\t", 1) for line in lines)


with tempfile.TemporaryDirectory() as folder:
    scratch, table = Path(folder), Path(sys.argv[1])
    write_longer(table, scratch / "longer.tsv")
    print(f"read.delim: {statistics.median(time_r(table, scratch, run) for run in range(RUNS)):.1f} s")
    for path in (table, scratch / "longer.tsv"):
        seconds, memory = zip(*(time_twin(path, scratch / f"{path.stem}{run}") for run in range(RUNS)), strict=True)
        print(f"twin of {path.stat().st_size / 1e6:.0f} MB: {statistics.median(seconds):.1f} s, {max(memory):.0f} MiB")
