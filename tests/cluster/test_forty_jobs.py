"""One batch of scripts and questions with every kind of outcome: on Docker here, and on Apptainer on two nodes."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.endpoint import fenced
from tests.support.study import write_rows
from tests.support.waiting import wait_for

KEY = "sk-planted-4417"
READ = 'd <- read.csv("ward.csv")\n'
SCRIPTS = {
    "ok": READ + "print(head(d, N)); message(d$patient_id[N]); write.csv(d[N, ], 'row.csv')",
    "ok-plot": READ + "plot(d$age, main = N); set.seed(N); print(coef(lm(age ~ arm, d)) + rnorm(1))",
    "error": READ + "stop(d$patient_id[N])",
}
ONE_OF_EACH = {
    "timeout": {"code": "repeat {}", "timeout": 3},
    "out_of_memory": {"code": "x <- list(); repeat x[[length(x) + 1]] <- runif(5e6)", "memory": "300M"},
    "disk_full": {"code": "for (i in 1:1e6) file.create(paste(i))"},
    "output_limit": {"code": 'repeat cat(strrep("x", 1e6))'},
    "missing_package": {"code": "library(notapackage)"},
}
JOBS = [
    *({"id": f"{kind}-{n}", "code": code.replace("N", str(n))} for n in range(1, 10) for kind, code in SCRIPTS.items()),
    *({"id": f"{outcome}-1"} | job for outcome, job in ONE_OF_EACH.items()),
    *({"id": f"ok-asked-{n}", "question": f"Give {n} times the mean age."} for n in range(1, 9)),
]


# What the model is asked is the same on both sides, so it tells by the question and the number of turns.
def model(request):
    factor = int(re.search(r"Give (\d) times", request["messages"][1]["content"])[1])
    column = "years" if factor % 4 == 0 and len(request["messages"]) == 2 else "age"
    return fenced(f'd <- read.csv("file_1.csv"); cat({factor} * mean(d[, "{column}"]))')


def verdicts(out):
    records = {path.parent.name: json.loads(path.read_text()) for path in Path(out).glob("runs/*/run.json")}
    return {
        job: (
            record["outcome"],
            len(record["attempts"]),
            record["error"] and record["error"]["text"],
            # Where a limit cuts a script off depends on timing.
            None if job.removesuffix("-1") in ONE_OF_EACH else (record["stdout_sha256"], record["outputs"]),
        )
        for job, record in records.items()
    }


_local = {}


@pytest.fixture
def options(cluster, endpoint):
    rows = ([f"ZX-{4100 + n}", ["Zorvax", "Plimmer"][n % 3 > 0], 40 + n] for n in range(24))
    write_rows("ward.csv", [["patient_id", "arm", "age"], *rows])
    cluster.write_jobs([job | {"data": "ward.csv"} for job in JOBS])
    cluster.environment |= {"OPENAI_API_KEY": KEY, "OTHER_SECRET": KEY}
    endpoint.otherwise = model
    return ["--model", "scripted", "--base-url", endpoint.url]


@pytest.fixture
def local_verdicts(options, endpoint, tmp_path):
    if not _local:
        command = ["batch", "jobs.jsonl", "--out", tmp_path / "local", "--cpus", "1", "--memory", "1G", *options]
        subprocess.run([sys.executable, "-m", "mergen_sandbox", *command], timeout=400)
        _local.update(verdicts(tmp_path / "local"))
        assert {job: verdict[0] for job, verdict in _local.items()} == {j["id"]: j["id"].split("-")[0] for j in JOBS}
        endpoint.headers.clear()
    assert len(_local) == 40
    return _local


def test_the_verdicts_are_those_of_a_local_batch_and_slurm_holds_no_secret(cluster, options, endpoint, local_verdicts):
    with cluster.batch_under_way(*options) as batch:
        wait_for(cluster.results, 120)
        asked_for = set(cluster.tasks("--states=all", fields="%j %C %m %F"))
        meanwhile = cluster.all_that_slurm_keeps()
        assert batch.wait(400) == 1, batch.stderr.read()
    assert verdicts("out") == local_verdicts

    (wave,) = Path("out/slurm").iterdir()
    assert {tuple(each.split()[1:3]) for each in asked_for if wave.name in each} == {("1", "3G"), ("1", "2348M")}
    assert len(list(wave.glob("logs/*.out"))) == 9, "39 jobs in the largest array that the site allows, and 1 apart"

    assert {headers["Authorization"] for headers in endpoint.headers} == {f"Bearer {KEY}"}
    assert {"environment", "script", "instructions.pickle"} <= {path.name for path in meanwhile}
    for path, content in [*meanwhile.items(), *cluster.all_that_slurm_keeps().items()]:
        assert not re.search(rb"ZX-41|Zorvax|" + KEY.encode() + b"|" + KEY.encode().hex().encode(), content), path
        assert "open" in path.parts or not re.search(rb"ok-asked|mean age|ward\.csv", content), path
    assert not (wave / "open").exists()

    events = cluster.audit_events()
    assert {event["host"] for event in events} == {"login", "node1", "node2"}
    assert sum(event["event"] == "ended" for event in events) == 40
    shown = cluster.run("mergen-sandbox", "audit", "show", "--file", "out/runs/ok-1/outputs/row.csv")
    assert "output" in shown.stdout


@pytest.mark.parametrize("with_its_tasks", [False, True])
def test_all_forty_end_when_a_nodes_daemon_is_killed(cluster, options, local_verdicts, with_its_tasks):
    losses = cluster.slurms_log().count("due to failure of node node2")
    try:
        with cluster.batch_under_way(*options) as batch:
            wait_for(lambda: len(cluster.results()) >= 5 and cluster.tasks("--nodelist=node2", "--states=R"), 120)
            cluster.kill_daemon("node2", with_its_tasks)
            assert len(cluster.results()) < 40
            wait_for(lambda: "down" in cluster.slurm("sinfo", "--nodes=node2"))
            assert batch.wait(400) == 1, batch.stderr.read()
    finally:
        cluster.start_daemon("node2")
    assert verdicts("out") == local_verdicts
    assert len(cluster.outcomes()) == 40
    # Tasks that live on can end before Slurm misses the daemon.
    assert cluster.slurms_log().count("due to failure of node node2") >= losses + with_its_tasks
    assert sum(event["event"] == "ended" for event in cluster.audit_events()) >= 40
