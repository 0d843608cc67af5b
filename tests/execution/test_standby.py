import json
import logging
import subprocess
import threading
from pathlib import Path

import pytest

import mergen_sandbox
from mergen_sandbox.errors import EndpointError
from mergen_sandbox.execution.lease import LEASE_LABEL
from tests.support.endpoint import Stream, failure, fenced
from tests.support.waiting import wait_for

AUTOPLOT = "p <- autoplot(prcomp(iris[1:4]))\ncat(class(p)[1])"


@pytest.fixture
def ours(engine, tmp_path, monkeypatch):
    """The IDs of this test's containers."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "tmp"))
    return lambda: [
        c for c, labels in engine.containers(LEASE_LABEL).items() if labels[LEASE_LABEL].startswith(str(tmp_path))
    ]


@pytest.fixture
def preloaded(caplog):
    """For each script that ran, the number of packages that were loaded ahead."""
    caplog.set_level(logging.INFO, "mergen_sandbox")
    events = lambda: [record.msg for record in caplog.records if record.name == "mergen_sandbox"]  # noqa: E731

    def counts():
        started = max(index for index, event in enumerate(events()) if event["event"] == "run_started")
        return [event["preloaded"] for event in events()[started:] if event["event"] == "script_ended"]

    return counts


def docker(*arguments):
    return subprocess.run(["docker", *arguments], capture_output=True, text=True).stdout


def has_loaded(container, library):
    return bool(docker("exec", container, "sh", "-c", f"grep -ls {library} /proc/[0-9]*/maps"))


def test_both_containers_load_while_the_model_writes_and_stay_apart(ask, endpoint, subjects, ours, preloaded):
    seen = {}

    def pieces():
        yield "```r\nlibrary(splines)\n"
        wait_for(lambda: len(ours()) == 2 and all(has_loaded(each, "splines.so") for each in ours()))
        yield 'writeLines("x", "early")\n'
        threading.Event().wait(3)
        for each in ours():
            mounts = [mount["Destination"] for mount in json.loads(docker("inspect", each))[0]["Mounts"]]
            seen[" ".join(mounts)] = docker("exec", each, "ls", "/work").split()
        yield 'cat(nrow(read.delim("file_1.txt")))\n```'

    endpoint.replies = [Stream(pieces())]
    result = ask(data=[subjects], timeout=2.5)
    assert seen == {"/data/file_1.txt": ["file_1.txt"], "/data/subjects.txt": ["subjects.txt"]}
    assert (result.stdout, result.attempts, preloaded()) == ("3", 1, [1, 1])
    wait_for(lambda: not ours())


def test_a_package_that_the_final_script_forgot_does_not_rescue_it(ask, endpoint, ours, preloaded):
    def pieces():
        yield "```r\nlibrary(ggplot2)\nlibrary(ggfortify)\n"
        wait_for(lambda: ours() and has_loaded(ours()[0], "vctrs.so"))
        yield "```\n</think>```r\n" + f"library(ggplot2)\n{AUTOPLOT}\n```"

    endpoint.replies = [Stream(pieces()), fenced(f"library(ggplot2)\nlibrary(ggfortify)\n{AUTOPLOT}")]
    result = ask(public=True)
    assert [attempt.outcome for attempt in result.record.attempts] == ["error", "ok"]
    assert "prcomp" in endpoint.said() and preloaded()[1] == 2


def test_so_it_is_if_the_change_shows_only_in_the_last_line(ask, endpoint, preloaded):
    endpoint.replies = [Stream(["```r\nlibrary(ggfortify)\n", f"```\n</think>```r\nggplot2::{AUTOPLOT[5:]}\n```"])]
    assert (ask(public=True, attempts=1).outcome, preloaded()) == ("error", [0])


@pytest.mark.parametrize(
    "start",
    [
        "library(MASS)\nlibrary(dplyr)",
        "suppressPackageStartupMessages({\nlibrary(dplyr)\n})\nif (!require(mgcv)) install.packages('mgcv')\nlibrary(plyr, warn.conflicts = FALSE)",
        "require(notInstalled)\nrequireNamespace('splines')\nlibrary(MASS)",
        "library(splines)\nlibrary(notInstalled)\nlibrary(dplyr)",
    ],
)
def test_the_result_is_that_of_a_cold_run(ask, endpoint, preloaded, start):
    endpoint.script(f"{start}\nprint(search()); print(sort(loadedNamespaces())); print(ls(all.names = TRUE))\nplot(1)")
    warm = ask(public=True, attempts=1)
    assert preloaded()[0] >= 2
    cold = mergen_sandbox.execute(warm.run_dir / "script.R")
    assert (warm.outcome, warm.error, warm.transcript, warm.record.outputs) == (
        cold.outcome,
        cold.error,
        cold.transcript,
        cold.record.outputs,
    )


def test_no_container_serves_twice(ask, endpoint, subjects):
    script = 'stopifnot(!file.exists("/tmp/was-here")); file.create("/tmp/was-here")'
    endpoint.script(f"{script}; stop('again')", script)
    result = ask(data=[subjects])
    assert (result.outcome, result.attempts) == ("ok", 2)


@pytest.mark.parametrize("rule", ["concurrency = { max = 1 }", 'memory = { max = "8G" }'])
def test_standbys_stay_within_the_policy(ask, endpoint, subjects, ours, rule):
    counts = []

    def pieces():
        for _ in range(20):
            yield "\n"
            counts.append(len(set(ours()) & set(docker("ps", "--quiet", "--no-trunc").split())))
            threading.Event().wait(0.1)
        yield fenced("cat(1)")

    Path("p.toml").write_text(f"[limits]\n{rule}\n")
    endpoint.replies = [Stream(pieces())]
    assert ask(data=[subjects], policy="p.toml").ok
    assert max(counts) <= 1


def test_a_standby_that_was_lost_costs_no_attempt(ask, endpoint, ours, engine):
    def pieces():
        yield "```r\nlibrary(splines)\n"
        wait_for(lambda: ours() and has_loaded(ours()[0], "splines.so"))
        engine.remove(ours()[0])
        yield "cat(1)\n```"

    endpoint.replies = [Stream(pieces())]
    result = ask(public=True)
    assert (result.stdout, result.attempts) == ("1", 1)


def test_standbys_go_when_the_request_fails(ask, endpoint, subjects, ours):
    endpoint.replies = [lambda _: wait_for(lambda: len(ours()) == 2) and failure(401, "no")]
    with pytest.raises(EndpointError):
        ask(data=[subjects])
    assert ours() == []
