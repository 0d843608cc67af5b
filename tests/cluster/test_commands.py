import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support.endpoint import completion, failure, fenced
from tests.support.study import write_rows

ONE = [{"id": "one", "code": "cat(1)"}]


@pytest.fixture
def asking(cluster, endpoint):
    def write(count):
        write_rows("ward.csv", [["arm", "age"], *([["Zorvax", "Plimmer"][n % 3 > 0], 40 + n] for n in range(24))])
        cluster.write_jobs(
            [{"id": f"q{n}", "data": "ward.csv", "question": f"Count an arm ({n})."} for n in range(count)]
        )
        endpoint.otherwise = fenced('d <- read.csv("file_1.csv"); cat(sum(d$arm == "labelAb"))')
        return ["--model", "scripted", "--base-url", endpoint.url]

    return write


def test_the_run_stage_needs_no_model(cluster, endpoint, asking):
    model = asking(2)
    assert cluster.run(*cluster.batch_command("--stage", "profile")).returncode == 0
    write = ["mergen-sandbox", "batch", "out/handouts", "--out", "writing", "--stage", "write", *model]
    assert cluster.run(*write).returncode == 0
    endpoint.otherwise, asked = failure(500, "out of reach"), len(endpoint.requests)
    assert cluster.batch("--stage", "run", "--scripts", "writing/scripts").json["counts"] == {"ok": 2}
    assert Path("out/runs/q1/output.txt").read_text() == "8"
    assert len(endpoint.requests) == asked


def test_an_evaluation_runs_its_trials_and_its_checks_there(cluster):
    command = ["mergen-sandbox", "eval", "builtin", "--replies", "solutions", "--task", 1, "--task", 10, "--out", "out"]
    command += ["--executor", "slurm", "--cpus", 1, "--memory", "2G", "--json"]
    detached = cluster.run(*command, "--detach")
    assert (detached.returncode, detached.json["page"]) == (0, None)
    assert cluster.run(*command).returncode == 0
    verdicts = [json.loads(line) for line in Path("out/verdicts.jsonl").read_text().splitlines()]
    assert sorted(verdict["correct"] for verdict in verdicts) == [False, False, True, True]
    assert "login" not in {event["host"] for event in cluster.audit_events() if event["event"] == "script"}
    assert list(Path("out/checks/slurm").iterdir())


def test_tasks_together_stay_within_the_token_budget(cluster, endpoint, asking):
    options = [*asking(10), "--max-tokens", 20_000, "--requests-per-minute", 120]
    endpoint.otherwise = completion(fenced("cat(1)"), usage={"prompt_tokens": 500, "completion_tokens": 19_500})
    # Each of two tasks has room for two requests, and what they leave over has room for a fifth.
    paused = cluster.batch(*options, "--token-budget", 110_000)
    assert (paused.returncode, paused.json["counts"], len(endpoint.requests)) == (3, {"ok": 5, "not_run": 5}, 5)
    assert "100,000 tokens are used" in paused.json["paused_by"]


def test_a_detached_batch_that_cannot_use_the_model_says_so_at_the_next_command(cluster, endpoint, asking):
    options = [*asking(2), "--detach"]
    endpoint.otherwise = failure(401, "expired")
    assert cluster.batch(*options).returncode == 0
    cluster.wait_until_empty()
    paused = cluster.batch(*options)
    assert (paused.returncode, len(endpoint.requests), paused.json["left_on_slurm"]) == (3, 1, None)
    assert "OPENAI_API_KEY" in paused.json["paused_by"]


@pytest.mark.parametrize(
    ("slurm", "options", "cause"),
    [
        ({"partition": "absent"}, [], "(?i)invalid partition"),
        ({"partition": "urgent"}, [], "never start the batch: Partition"),
        ({}, ["--memory", "500G"], "(?i)memory|node configuration"),
    ],
)
def test_what_slurm_will_not_run_is_said_and_leaves_nothing_in_the_queue(cluster, slurm, options, cause):
    cluster.configure(**slurm)
    cluster.write_jobs(ONE)
    refused = cluster.batch(*options)
    assert refused.returncode == 3
    assert re.search(cause, refused.json["paused_by"])
    assert (cluster.tasks(), list(Path("out").glob("slurm/*/open"))) == ([], [])


def test_partition_and_account_come_from_the_config(cluster):
    cluster.configure(partition="main", account="study-7")
    cluster.write_jobs(ONE)
    name = cluster.batch("--detach", "--timeout", 270).json["left_on_slurm"]
    assert cluster.tasks("--states=all", f"--name={name}", fields="%P %a %l") == ["main study-7 10:00"]


def test_a_node_without_the_sites_policy_runs_nothing(cluster):
    cluster.write_jobs(ONE)
    policy = Path("/etc/mergen-sandbox/policy.toml")
    policy.parent.mkdir()
    policy.write_text('sandbox.engines = ["apptainer"]')
    # Only the command sees it.
    hidden = cluster.folder / "policy"
    shutil.move(policy.parent, hidden)
    policy.parent.mkdir()
    command = cluster.as_user(*cluster.batch_command("--executor", "slurm", "--wait", 0))
    try:
        said = cluster.slurm(
            "unshare", "--mount", "sh", "-c", 'mount --bind "$0" /etc/mergen-sandbox; "$@" || true', hidden, *command
        )
    finally:
        policy.parent.rmdir()
    assert "is not the one under which the batch was submitted" in said
    assert cluster.results() == []


def test_the_allocation_stops_a_script_whose_own_limit_is_higher(cluster):
    Path("hog.R").write_text("x <- list(); for (i in 1:40) x[[i]] <- runif(5e6)")
    if not Path("/sys/fs/cgroup/memory").is_dir():
        pytest.skip("This site's Slurm limits memory only on cgroup v1.")
    within = ["srun", "--mem=900M", "--cpus-per-task=1"]
    assert cluster.run(*within, "mergen-sandbox", "exec", "hog.R", "--json").json["outcome"] == "out_of_memory"
    code = "from mergen_sandbox.execution.allocation import *; print(*usable_size(), read_allocation().swap)"
    assert cluster.run(*within, "python", "-c", code).stdout.split() == ["1", str(900 * 2**20), "0"]
