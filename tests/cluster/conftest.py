"""These tests run as root on the site that scripts/site/run starts, and give commands as its ordinary user."""

import csv
import json
import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path

import pytest

from tests.support.waiting import wait_for

USER = "researcher"
SLURM_FILES = Path("/run/site")


class Cluster:
    def __init__(self, site, folder):
        self.site, self.folder = site, folder
        self.environment = {
            "XDG_CONFIG_HOME": str(folder / "config"),
            "XDG_STATE_HOME": str(folder / "state"),
            "MERGEN_SANDBOX_ENGINE": "apptainer",
            "MERGEN_SANDBOX_SIF": str(site / "image.sif"),
        }

    def configure(self, **slurm):
        path = self.folder / "config/mergen-sandbox/config.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("[slurm]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in slurm.items()))

    def write_jobs(self, jobs):
        """A job's `code` becomes its script."""
        rows = []
        for job in jobs:
            rows.append({key: value for key, value in job.items() if key != "code"})
            if "code" in job:
                Path(f"{job['id']}.R").write_text(job["code"])
                rows[-1]["script"] = f"{job['id']}.R"
        Path("jobs.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))

    def as_user(self, *command):
        settings = [f"{name}={value}" for name, value in self.environment.items()]
        return [self.site / "source/scripts/site/as-user", *settings, *map(str, command)]

    def run(self, *command):
        done = subprocess.run(self.as_user(*command), capture_output=True, text=True, timeout=400, input="")
        assert "Traceback" not in done.stderr
        done.json = json.loads(done.stdout) if "--json" in command else None
        return done

    def batch_command(self, *options):
        return ["mergen-sandbox", "batch", "jobs.jsonl", "--out", "out", "--cpus", 1, "--memory", "1G", *options]

    def batch(self, *options):
        return self.run(*self.batch_command("--executor", "slurm", "--json", *options))

    @contextmanager
    def batch_under_way(self, *options, **streams):
        command = self.as_user(*self.batch_command("--executor", "slurm", *options))
        with subprocess.Popen(command, **streams or {"stderr": subprocess.PIPE, "text": True}) as process:
            try:
                yield process
            finally:
                process.kill()

    def tasks(self, *options, fields="%T"):
        return self.slurm("squeue", "--noheader", "--array", f"--format={fields}", *options).splitlines()

    def slurm(self, *command):
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    def wait_until_empty(self):
        wait_for(lambda: not self.tasks(), 200)

    def results(self, out="out"):
        return sorted(path.name for path in Path(out).glob("runs/*"))

    def outcomes(self, out="out"):
        with Path(out, "summary.csv").open() as summary:
            return {row["id"]: row["outcome"] for row in csv.DictReader(summary)}

    def audit_events(self):
        verified = self.run("mergen-sandbox", "audit", "verify")
        assert verified.returncode == 0, verified.stdout
        chains = (self.folder / "state/mergen-sandbox/audit").glob("*.jsonl")
        return [json.loads(line) for chain in chains for line in chain.read_text().splitlines()]

    def is_running(self, command):
        return subprocess.run(["pgrep", "-fx", command], stdout=subprocess.DEVNULL).returncode == 0

    def kill_daemon(self, node, with_its_tasks):
        daemon = (SLURM_FILES / f"{node}.pid").read_text().strip()
        # All that runs on a node shares its host name.
        on_the_node = self.slurm("pgrep", "--ns", daemon, "--nslist", "uts").split() if with_its_tasks else []
        subprocess.run(["kill", "-9", *on_the_node, daemon], stderr=subprocess.DEVNULL)

    def slurms_log(self):
        return (SLURM_FILES / "slurmctld.log").read_text()

    def start_daemon(self, node):
        subprocess.run(["setsid", "--fork", self.site / "source/scripts/site/node", node], check=True)
        wait_for(lambda: self.slurm("sinfo", "--noheader", "-p", "main", "-n", node, "--format=%T") == "idle\n")

    def all_that_slurm_keeps(self):
        """Its state, spool and logs, and what the batch's folder holds for it, by path."""
        found = {}
        for path in (*SLURM_FILES.rglob("*"), *self.folder.glob("out/slurm/**/*")):
            try:
                if path.is_file():
                    found[path] = path.read_bytes()
            except FileNotFoundError:
                continue
        return found


@pytest.fixture
def cluster(monkeypatch):
    if "TEST_SITE" not in os.environ:
        pytest.fail("These tests need the test site. Run `make test-cluster`.")
    site = Path(os.environ["TEST_SITE"])
    # Each node has a /tmp of its own.
    folder = Path(tempfile.mkdtemp(dir=site / "home", prefix="a test "))
    shutil.chown(folder, USER, USER)
    monkeypatch.chdir(folder)
    opened = Cluster(site, folder)
    yield opened
    opened.slurm("scancel", "--user", USER)
    opened.wait_until_empty()
    shutil.rmtree(folder)
