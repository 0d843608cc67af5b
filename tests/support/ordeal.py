"""Puts a real batch command through kills and outages. The tests use a small one, and benchmarks/survival.py a large one."""

import csv
import json
import os
import random
import re
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

from mergen_sandbox.execution.engines.docker import Docker
from mergen_sandbox.execution.lease import LEASE_LABEL
from tests.support.endpoint import failure, fenced
from tests.support.waiting import wait_for


class Ordeal:
    """Every fourth job is a script. Of the questions, every third needs a correction."""

    def __init__(self, folder, jobs, endpoint, proxy, seed, out=None):
        self.folder, self.jobs, self.endpoint, self.proxy = Path(folder), jobs, endpoint, proxy
        self.out = Path(out or self.folder / "out")
        self.random = random.Random(seed)
        self.failure_rate = 0.0
        self.failures = self.answered = 0
        self.stored, self.asked_again = set(), []
        self.finished_runs = {}
        self._flaky = random.Random(seed)
        endpoint.otherwise = self._answer
        (self.folder / "tmp").mkdir()
        for site in range(3):
            rows = "".join(f"P{site}{100 + n},{30 + n}\n" for n in range(10 + site))
            (self.folder / f"site{site}.csv").write_text(f"patient,age\n{rows}")
        with (self.folder / "jobs.jsonl").open("w") as file:
            for number in range(jobs):
                job = {"id": f"job{number}", "data": f"site{number % 3}.csv"}
                if number % 4 == 3:
                    (self.folder / f"{number}.R").write_text(self._script(number))
                job |= {"script": f"{number}.R"} if number % 4 == 3 else {"question": f"Do step {number}."}
                print(json.dumps(job), file=file)

    def start(self):
        command = [sys.executable, "-m", "mergen_sandbox", "batch", "jobs.jsonl", "--out", self.out]
        command += ["--model", "scripted", "--base-url", self.endpoint.url, "--cpus", "1", "--memory", "1G"]
        environment = os.environ | {"DOCKER_HOST": self.proxy.url, "TMPDIR": str(self.folder / "tmp")}
        with (self.folder / "log").open("a") as log:
            return subprocess.Popen(
                [*command, "--wait", "600"], cwd=self.folder, env=environment, stdout=log, stderr=log
            )

    def log(self):
        return (self.folder / "log").read_text()

    def wait_until_finished(self, jobs):
        wait_for(lambda: len(list(self.out.glob("runs/*/output.txt"))) >= jobs, 600)

    def kill_at_random(self, times, within):
        """`within` is the number of jobs over which the kills are spread."""
        for finished in sorted(self.random.randrange(within) for _ in range(times)):
            process = self.start()
            self.wait_until_finished(finished)
            time.sleep(self.random.uniform(0.3, 2.5))
            assert process.poll() is None, self.log()
            process.kill()
            process.wait()
            self._note_what_is_stored()

    def outlast(self, begin, end, sign):
        """`sign` is what the running command says once it has noticed."""
        before = self.log().count(sign)
        begin()
        wait_for(lambda: self.log().count(sign) > before, 300)
        end()

    def problems(self):
        with (self.out / "summary.csv").open(newline="") as file:
            rows = [(row["id"], row["outcome"]) for row in csv.DictReader(file)]
        outputs = {path.parent.name: path.read_text() for path in self.out.glob("runs/*/output.txt")}
        with closing(Docker()) as engine:
            leases = [labels[LEASE_LABEL] for labels in engine.containers(LEASE_LABEL).values()]
        audit = subprocess.run([sys.executable, "-m", "mergen_sandbox", "audit", "verify"], capture_output=True)
        found = {
            "the summary is wrong": rows != [(f"job{n}", "ok") for n in range(self.jobs)],
            "the results are wrong": outputs != {f"job{n}": f"{n} {10 + n % 3}" for n in range(self.jobs)},
            "a report is missing": len(list(self.out.glob("runs/*/report.html"))) != self.jobs,
            "a finished job ran again": not self.finished_runs.items() <= self._finished().items(),
            f"stored replies were requested again: {self.asked_again}": self.asked_again,
            "the audit log does not verify": audit.returncode,
            "containers are left": any(Path(lease).is_relative_to(self.folder) for lease in leases),
            "there is a traceback": "Traceback" in self.log(),
        }
        return [problem for problem, is_so in found.items() if is_so]

    def _script(self, number):
        return f'cat({number}, nrow(read.csv(list.files(pattern = "csv"))))'

    def _answer(self, request):
        number = int(re.search(r"Do step (\d+)", request["messages"][1]["content"])[1])
        attempt = len(request["messages"]) // 2
        if (f"job{number}", attempt) in self.stored or self._is_on_disk(f"job{number}", attempt):
            self.asked_again.append((number, attempt))
        if self._flaky.random() < self.failure_rate:
            self.failures += 1
            return failure(self._flaky.choice([429, 500]), "busy", {"Retry-After": "0"})
        self.answered += 1
        # An error that differs each time, as many do.
        return fenced("stop(tempfile())" if number % 3 == 0 and attempt == 1 else self._script(number))

    def _is_on_disk(self, job, attempt):
        return any(self.out.glob(f"earlier/{job}/*/attempts/{attempt}/reply.md"))

    def _finished(self):
        records = {path.parent.name: json.loads(path.read_text() or "{}") for path in self.out.glob("runs/*/run.json")}
        return {job: record["id"] for job, record in records.items() if record.get("outcome")}

    def _note_what_is_stored(self):
        self.stored |= {(p.parents[2].name, int(p.parent.name)) for p in self.out.glob("runs/*/attempts/*/reply.md")}
        self.finished_runs = self._finished() | self.finished_runs
