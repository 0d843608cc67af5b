import json
from pathlib import Path

import pytest

from tests.support.endpoint import failure

FIELDS = {"outcome", "attempts", "stdout", "error", "warnings", "files", "run_dir"}
KEY = "sk-test-0123456789"


@pytest.mark.parametrize(
    ("name", "text", "status", "outcome"),
    [
        ("a.R", 'nrow(read.delim("subjects.txt"))', 0, "ok"),
        ("a.R", '\ufeffx <- 1\r\nstop("no")\r\n', 1, "error"),
        ("a.md", 'Sure:\n```r\ninstall.packages("x")\n1\n```\n```\n[1] 1\n```', 0, "ok"),
        ("a.md", "I cannot.", 1, "no_code"),
    ],
)
def test_exec(engine, cli, subjects, name, text, status, outcome):
    Path(name).write_bytes(text.encode())
    done = cli("exec", name, "--data", subjects, "--json")
    assert (done.returncode, done.json["outcome"]) == (status, outcome)
    assert set(done.json) >= FIELDS
    assert Path(done.json["run_dir"], "report.html").exists()


def test_run_lists_files_and_endpoint_then_answers(engine, cli, endpoint, subjects):
    endpoint.script('cat("[bold]rows:", nrow(read.delim("subjects.txt")))')
    done = cli("run", "Count “subjects.txt”", "--public", "--model", "m", OPENAI_BASE_URL=endpoint.url)
    assert done.returncode == 0
    assert "[bold]rows: 3" in done.stdout
    assert done.stderr.index("subjects.txt") < done.stderr.index(endpoint.url) < done.stderr.index("Attempt 1")


def test_logs_are_json_and_neither_they_nor_the_folder_hold_secrets(engine, cli, endpoint, subjects):
    endpoint.script('stop(readLines("subjects.txt"))', 'print(Sys.getenv()); readLines("subjects.txt")')
    arguments = ["--public", "--model", "m", "--base-url", endpoint.url, "--log", "json", "--json"]
    done = cli("run", "Show subjects.txt", *arguments, OPENAI_API_KEY=KEY)
    events = [json.loads(line) for line in done.stderr.splitlines()]
    assert [event["outcome"] for event in events if event["event"] == "script_ended"][-2:] == ["error", "ok"]
    assert "A17" in done.json["stdout"]
    assert "A17" not in done.stderr
    stored = b"".join(path.read_bytes() for path in Path(done.json["run_dir"]).rglob("*") if path.is_file())
    assert KEY not in done.stderr + done.stdout + stored.decode()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["exec", "absent.R"], "Cannot read absent.R"),
        (["exec", "latin.R"], "not UTF-8"),
        (["exec", "subjects.txt", "--data", "absent"], "No such file"),
        (["exec", "subjects.txt", "--memory", "lots"], "memory"),
        (["exec", "subjects.txt", "--timeout", "long"], "--timeout"),
        (["run", "q", "--public"], "No model is set"),
        (["run", "q", "--public", "--model", "m"], "No endpoint is set"),
        (["run", " ", "--public", "--model", "m", "--base-url", "URL"], "question"),
    ],
)
def test_bad_input_exits_with_2(cli, subjects, endpoint, arguments, message):
    Path("latin.R").write_bytes(b"# caf\xe9")
    done = cli(*[endpoint.url if each == "URL" else each for each in arguments], "--json")
    assert done.returncode == 2
    assert message in done.stderr
    assert set(done.json) >= FIELDS
    assert not Path("mergen-runs").exists()


def test_a_failed_engine_or_endpoint_exits_with_3(engine, cli, endpoint):
    arguments = ["run", "q", "--public", "--model", "m", "--base-url", endpoint.url]
    assert cli(*arguments, DOCKER_HOST="unix:///nowhere/engine.sock").returncode == 3
    assert endpoint.requests == []
    endpoint.replies = [failure(401, "no")]
    assert cli(*arguments).returncode == 3
