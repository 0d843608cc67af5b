import csv
import errno
import json
import logging
import os
import signal
import threading
from pathlib import Path

import pytest

import mergen_sandbox
from mergen_sandbox.batch.folder import open_batch_folder
from mergen_sandbox.errors import InputError, PolicyError
from mergen_sandbox.execution.lease import LEASE_LABEL
from tests.support.endpoint import Response, failure, fenced
from tests.support.ordeal import Ordeal
from tests.support.waiting import wait_for

NOW = {"Retry-After": "0"}


def question(name, text="Count", **cells):
    return {"id": name, "data": "subjects.txt", "question": text} | cells


def script(name, code, **cells):
    Path(f"{name}.R").write_text(code)
    return {"id": name, "script": f"{name}.R"} | cells


def outcomes(result):
    return {job.id: job.outcome for job in result.jobs}


def run_ids():
    return {path.parent.name: json.loads(path.read_text())["id"] for path in Path("out/runs").glob("*/run.json")}


def test_it_survives_kills_a_failing_endpoint_and_a_lost_engine(tmp_path, endpoint, proxy):
    ordeal = Ordeal(tmp_path, 20, endpoint, proxy, seed=5)
    ordeal.failure_rate = 0.3
    ordeal.kill_at_random(3, within=5)
    process = ordeal.start()
    ordeal.wait_until_finished(len(list(ordeal.out.glob("runs/*/output.txt"))) + 1)
    ordeal.outlast(lambda: setattr(proxy, "is_down", True), lambda: setattr(proxy, "is_down", False), "Trying again")
    assert (process.wait(600), ordeal.problems()) == (0, [])
    assert ordeal.stored and ordeal.failures


def test_questions_and_scripts_end_in_a_summary_and_an_index(batch, endpoint, subjects):
    endpoint.script('cat(nrow(read.delim("file_1.txt")))')
    result = batch(question("<b>/../q"), script("s", 'stop("<i>no")', data="subjects.txt"))
    with Path("out/summary.csv").open(newline="") as file:
        first, second = csv.DictReader(file)
    assert (first["id"], first["outcome"], first["prompt_tokens"], second["outcome"]) == (
        "<b>/../q",
        "ok",
        "11",
        "error",
    )
    assert Path("out", first["run_dir"], "output.txt").read_text() == "3"
    assert Path("out", first["run_dir"]).parent == Path("out/runs")
    index = Path("out/index.html").read_text()
    assert "runs/s/report.html" in index and "<b>" not in index and "<i>" not in index
    assert (result.exit_code, len(endpoint.requests), Path("out").stat().st_mode & 0o777) == (1, 1, 0o700)


def test_all_problems_are_listed_by_row_before_anything_runs(batch, endpoint, subjects, site_policy):
    site_policy(
        '[limits]\nmemory = { max = "2G" }\n[data]\nunclassified = "c"\n[classes.c]\nrank = 1\nendpoints = ["*"]\n'
    )
    jobs = (
        question("fine"),
        question("a", data="gone.csv"),
        question("b", memory="3G"),
        question("c", public=True),
        {"id": "d", "script": "gone.R"},
    )
    with pytest.raises(PolicyError) as refusal:
        batch(*jobs)
    lines = str(refusal.value).splitlines()[1:]
    assert [line.split(":")[0].strip() for line in lines] == ["row 2", "row 3", "row 4", "row 5"]
    assert "limits.memory.max" in lines[1] and "allow_public" in lines[2]
    assert not endpoint.requests and not Path("out").exists()


def test_only_jobs_that_changed_run_again_and_their_old_results_are_kept(batch, endpoint, subjects):
    endpoint.otherwise = fenced("cat(1)")
    Path("other.csv").write_text("a\n1\n")
    same = [script("failed", "stop(1)"), question("same", public=True)]
    batch(
        *same,
        question("asked", public=True),
        script("data", "1", data="other.csv"),
        script("code", "1"),
        script("limit", "1"),
    )
    before = run_ids()
    Path("other.csv").write_text("a\n2\n")
    result = batch(
        *same,
        question("asked", "Sum", public=True),
        script("data", "1", data="other.csv"),
        script("code", "2"),
        script("limit", "1", timeout=9),
        workers=1,
    )
    changed = {name for name, run in run_ids().items() if run != before[name]}
    assert changed == {"asked", "data", "code", "limit"} == {path.name for path in Path("out/earlier").iterdir()}
    assert (len(endpoint.requests), result.already_finished) == (3, 2)
    assert Path("out/earlier/code/1/output.txt").read_text() == "[1] 1\n"


def test_a_dead_endpoint_pauses_the_questions_but_not_the_scripts(batch, endpoint, subjects):
    endpoint.otherwise = failure(500, "down", NOW)
    jobs = question("a"), question("b"), script("s", "1"), question("c")
    result = batch(*jobs, workers=1, wait=0)
    assert outcomes(result) == {"a": "infrastructure", "b": "not_run", "s": "ok", "c": "not_run"}
    assert (result.exit_code, "down" in str(result.paused_by)) == (3, True)
    endpoint.otherwise = fenced("cat(1)")
    assert batch(*jobs).counts == {"ok": 4}


def test_an_outage_does_not_cost_a_job_its_correction_or_its_first_reply(batch, endpoint, subjects):
    endpoint.replies = [fenced("x <- 1"), failure(401, "expired")]
    assert outcomes(batch(question("a", public=True))) == {"a": "infrastructure"}
    endpoint.script("cat(2)")
    (job,) = batch(question("a", public=True)).jobs
    assert (job.outcome, job.attempts, job.warnings) == ("ok", 2, "")
    assert [len(request["messages"]) for request in endpoint.requests] == [2, 4, 4]


def test_one_request_or_file_that_cannot_be_used_stops_only_its_job(batch, endpoint, subjects):
    Path("broken.xlsx").write_text("no workbook")
    endpoint.replies = [failure(400, "maximum context length"), fenced("cat(1)")]
    result = batch(question("long"), question("fine"), question("broken", data="broken.xlsx"), workers=1)
    assert (outcomes(result), result.paused_by) == ({"long": "infrastructure", "fine": "ok", "broken": "refused"}, None)


def test_a_spent_budget_pauses_it_and_counts_earlier_commands(batch, endpoint, subjects):
    reply = {
        "choices": [{"message": {"content": fenced("cat(1)")}}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 900},
    }
    endpoint.otherwise = Response(body=reply)
    jobs, options = [question(name, public=True) for name in "abc"], {"strategy": "simple", "max_tokens": 900}
    for _ in range(2):
        result = batch(*jobs, token_budget=2500, **options)
        assert (result.counts, len(endpoint.requests)) == ({"ok": 2, "not_run": 1}, 2)
        assert "2,000 of 2,500" in str(result.paused_by)
    assert batch(*jobs, token_budget=3500, **options).counts == {"ok": 3}


def test_a_reply_that_a_full_disk_could_not_store_is_not_requested_again(batch, endpoint, subjects, monkeypatch):
    real_fsync, full = os.fsync, threading.Event()

    def fsync(descriptor):
        if full.is_set():
            raise OSError(errno.ENOSPC, "No space left on device")
        real_fsync(descriptor)

    class MakesRoom(mergen_sandbox.Progress):
        def note(self, text):
            if "No space left" in text:
                full.clear()

    monkeypatch.setattr(os, "fsync", fsync)
    endpoint.replies = [lambda _: full.set() or fenced("cat(1)")]
    assert batch(question("a"), progress=MakesRoom()).counts == {"ok": 1}
    assert len(endpoint.requests) == 1 and Path("out/earlier/a/1").exists()


def test_a_job_that_waits_for_the_model_leaves_the_cores_to_others(batch, endpoint, subjects, engine):
    def once_the_script_has_run(_request):
        wait_for(Path("out/runs/s/output.txt").exists)
        return fenced("cat(1)")

    endpoint.replies = [once_the_script_has_run]
    assert batch(question("q"), script("s", "1"), cpus=engine.host_size()[0]).counts == {"ok": 2}


def test_containers_that_do_not_fit_together_take_turns(batch, engine):
    code = 'cat(format(as.numeric(Sys.time()), digits = 15), ""); Sys.sleep(0.5); cat(format(as.numeric(Sys.time()), digits = 15))'
    batch(*(script(name, code) for name in "abc"), cpus=engine.host_size()[0], workers=3)
    spans = sorted(list(map(float, path.read_text().split())) for path in Path("out/runs").glob("*/output.txt"))
    assert spans[0][1] < spans[1][0] and spans[1][1] < spans[2][0]


def test_a_data_set_is_profiled_once(batch, endpoint, subjects, caplog):
    endpoint.otherwise = fenced("cat(1)")
    with caplog.at_level(logging.INFO, "mergen_sandbox"):
        assert batch(question("a", "Count"), question("b", "Sum"), question("c", "Plot")).counts == {"ok": 3}
    events = [record.msg["event"] for record in caplog.records if record.name == "mergen_sandbox"]
    assert (events.count("profiled"), events.count("twin_made")) == (1, 1)


def test_a_second_command_on_the_folder_is_refused_and_so_is_a_folder_of_other_files(batch):
    with open_batch_folder(Path("out")), pytest.raises(InputError, match="Another command"):
        batch(script("s", "1"))
    with pytest.raises(InputError, match="never overwritten"):
        batch(script("s", "1"), out=".")


def test_one_script_runs_across_a_pattern(engine, cli):
    for name, rows in {"north": 1, "south west": 2}.items():
        Path(f"{name}.csv").write_text("age\n" + "40\n" * rows)
    Path("s.R").write_text('cat(nrow(read.csv("data.csv")))')
    done = cli("batch", "--each", "*.csv", "--as", "data.csv", "--script", "s.R", "--out", "out", "--json")
    printed = {job["id"]: Path("out", job["run_dir"], "output.txt").read_text() for job in done.json["jobs"]}
    assert (done.returncode, printed) == (0, {"north.csv": "1", "south west.csv": "2"})


def test_ctrl_c_leaves_no_container_and_does_not_wait_for_the_model(tmp_path, endpoint, proxy, engine):
    def ours():
        return [
            c for c, labels in engine.containers(LEASE_LABEL).items() if labels[LEASE_LABEL].startswith(str(tmp_path))
        ]

    ordeal, never = Ordeal(tmp_path, 4, endpoint, proxy, seed=1), threading.Event()
    endpoint.otherwise = lambda _: never.wait() and fenced("1")
    Path("3.R").write_text("Sys.sleep(3600)")
    process = ordeal.start()
    wait_for(lambda: Path("out/runs/job3/attempts/1/script.R").exists() and ours() and endpoint.bodies)
    process.send_signal(signal.SIGINT)
    assert (process.wait(120), ours(), list(Path("tmp").iterdir())) == (130, [], [])
    never.set()
    assert Path("out/summary.csv").read_text().count("not_run") == 4


def test_pruning_results_removes_the_pages_that_quote_them(batch, command):
    batch(script("s", 'stop("Patient A17")'))
    Path("p.toml").write_text("[retention]\nresults_days = 0\n")
    assert command("prune", "out", "--policy", "p.toml").exit_code == 0
    assert not [path for path in Path("out").rglob("*") if path.is_file() and b"A17" in path.read_bytes()]


def test_other_limits_cost_no_request_and_other_cores_not_even_a_run(batch, endpoint, subjects):
    endpoint.script("cat(1)")
    batch(question("a", public=True))
    assert batch(question("a", public=True), cpus=0.5).already_finished == 1
    result = batch(question("a", public=True), timeout=50)
    assert (result.already_finished, result.counts, len(endpoint.requests)) == (0, {"ok": 1}, 1)


def test_a_batch_never_takes_its_own_folder_for_data(batch):
    with pytest.raises(InputError, match="own folder"):
        batch(script("s", "1", data="."))
    Path("site").mkdir()
    Path("site/a.csv").touch()
    for _ in range(2):
        assert [job.id for job in mergen_sandbox.run_batch(each="*/*.csv", script="s.R", out="out").jobs] == [
            "site/a.csv"
        ]
