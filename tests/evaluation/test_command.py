import json
from pathlib import Path

import pytest

import mergen_sandbox
from mergen_sandbox.errors import InputError
from tests.support.endpoint import failure, fenced

TASK = {"task": 1, "complexity": 1, "files": ["subjects.txt"], "prompt": "Count the rows of subjects.txt <now>."}


def write_lines(name, *rows):
    Path(name).write_text("".join(json.dumps(row) + "\n" for row in rows))
    return name


def test_each_reference_solution_is_correct_and_each_wrong_one_runs_but_is_not(engine):
    result = mergen_sandbox.evaluate("builtin", replies="solutions", out="out", cpus=1)
    found = {(v.strategy, v.task): (v.executable, v.correct) for v in result.verdicts}
    assert found == {
        (kind, str(task)): (True, kind == "reference") for kind in ("reference", "wrong") for task in range(1, 21)
    }


def test_the_factors_are_crossed_and_its_verdicts_give_the_same_figures(engine, endpoint, subjects, command):
    def model(request):
        is_guided = "careful" in request["messages"][0]["content"]
        return fenced(f'cat(nrow(read.delim("subjects.txt", header = {str(is_guided).upper()})))')

    endpoint.otherwise = model
    suite = write_lines("tasks.jsonl", TASK | {"check": {"value": 3}})
    arguments = [
        "eval",
        suite,
        "--out",
        "out",
        "--base-url",
        endpoint.url,
        "--model",
        "$a^$<m>",
        "--json",
        "--public",
        "--twin",
    ]
    arguments += ["--strategy", "simple", "--strategy", "guided"]
    figures = json.loads(command(*arguments).stdout)["figures"]
    correct = [
        (row["arm"]["strategy"], row["arm"]["twin"], row["overall"]["passed"]) for row in figures["correct"]["arms"]
    ]
    assert correct == [("simple", False, 0), ("simple", True, 0), ("guided", False, 1), ("guided", True, 1)]
    page = Path("out/evaluation.html").read_text()
    assert "is 4, not 3" in page and "<now>" not in page and "<m>" not in page

    assert (command(*arguments).exit_code, len(endpoint.requests)) == (0, 4)
    assert (
        json.loads(command("eval", "--verdicts", "out/verdicts.jsonl", "--out", "again", "--json").stdout)["figures"]
        == figures
    )


def test_by_default_the_model_sees_only_the_twin_and_an_outage_is_no_verdict(engine, endpoint, subjects):
    endpoint.replies = [fenced("cat(1)"), failure(401, "expired")]
    suite = write_lines("tasks.jsonl", TASK)
    result = mergen_sandbox.evaluate(suite, out="out", models="m", base_url=endpoint.url, cycles=2, workers=1)
    assert ([(v.twin, v.executable, v.correct) for v in result.verdicts], result.exit_code) == ([(True, True, None)], 3)
    assert "1 of 2 runs have no result" in result.page.read_text()
    assert b"A17" not in b"".join(endpoint.bodies)


@pytest.mark.parametrize("check", ["library(notInstalled)", "stopifnot(TRUE"])
def test_a_check_that_cannot_run_calls_nothing_wrong(engine, subjects, check):
    Path("check.R").write_text(check)
    suite = write_lines("tasks.jsonl", TASK | {"check": {"script": "check.R"}})
    replies = write_lines("r.jsonl", {"strategy": "s", "model": "m", "task": 1, "response": fenced("1")})
    result = mergen_sandbox.evaluate(suite, out="out", replies=replies)
    assert (result.verdicts[0].correct, "could not be checked" in result.page.read_text()) == (None, True)


def test_a_faulty_suite_is_refused_by_row():
    rows = (
        TASK | {"check": {"valeu": 1}},
        TASK | {"complexity": "high"},
        TASK | {"check": {"script": "gone.R"}},
        TASK | {"checks": {"value": 1}},
    )
    with pytest.raises(
        InputError, match=r"(?s)row 1: check.*row 2: complexity.*row 3: .*gone\.R.*row 4: Did you mean check"
    ):
        mergen_sandbox.evaluate(write_lines("tasks.jsonl", *rows), out="out", models="m")


def test_pruning_does_not_change_a_verdict(engine, subjects, command):
    suite = write_lines("tasks.jsonl", TASK | {"check": {"value": 3}})
    replies = write_lines(
        "r.jsonl", {"strategy": "s", "model": "m", "task": 1, "response": fenced('png("p.png"); plot(1); 3; dev.off()')}
    )
    Path("p.toml").write_text("[retention]\nresults_days = 0\n")
    for _ in range(2):
        assert mergen_sandbox.evaluate(suite, out="out", replies=replies).verdicts[0].correct is True
        assert command("prune", "out", "--policy", "p.toml").exit_code == 0


def test_strategies_are_not_compared_under_one_custom_prompt(subjects):
    with pytest.raises(InputError, match="system_prompt"):
        mergen_sandbox.evaluate(
            "builtin", out="out", models="m", strategies=["simple", "act-as"], system_prompt="Be brief."
        )
