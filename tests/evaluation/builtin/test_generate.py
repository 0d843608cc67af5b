import json
import re
from collections import Counter

import pytest

from mergen_sandbox.evaluation.builtin.generate import write_suite


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_suite(tmp_path_factory.mktemp("suite")).parent


@pytest.fixture(scope="module")
def tasks(folder):
    return rows(folder / "tasks.jsonl")


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def checks(task):
    return task["check"] if isinstance(task["check"], list) else [task["check"]]


def test_every_call_writes_the_same_bytes(folder, tmp_path):
    assert write_suite(tmp_path) == tmp_path / "tasks.jsonl"
    assert contents(tmp_path) == contents(folder)


def test_there_are_four_tasks_at_each_complexity(tasks):
    assert [task["task"] for task in tasks] == list(range(1, 21))
    assert Counter(task["complexity"] for task in tasks) == dict.fromkeys(range(1, 6), 4)


def test_complexity_counts_the_parts(tasks):
    for task in tasks:
        assert task["complexity"] == len(task["parts"]) == len(set(task["parts"]))
        assert set(task["parts"]) <= {"reading", "wrangling", "plotting", "statistics", "several files"}
        assert ("several files" in task["parts"]) == (len(task["files"]) > 1)
        assert ("plotting" in task["parts"]) == any("plots" in check for check in checks(task))


def test_each_prompt_names_its_files(folder, tasks):
    for task in tasks:
        quoted = re.findall(r'"([^"]+)"', task["prompt"])
        assert {name for name in quoted if (folder / name).is_file()} == set(task["files"])


def test_each_prompt_asks_for_what_is_checked(folder, tasks):
    for task in tasks:
        for check in checks(task):
            if "value" in check:
                assert task["prompt"].endswith("Print that number last.")
            elif "plots" not in check:
                truth = folder / (check.get("table") or check["files"][0])
                file = (
                    check.get("file")
                    or re.findall(r'\("(.+?)"', (folder / check["script"]).read_text().splitlines()[-1])[0]
                )
                request = task["prompt"].partition(f'"{file}", with the columns')[2]
                assert set(truth.read_text().splitlines()[0].split(",")) <= set(re.findall(r"\w+", request))


def test_each_task_has_a_reference_solution_and_a_wrong_one_that_names_its_mistake(folder):
    solutions = rows(folder / "solutions.jsonl")
    assert [(row["strategy"], row["task"]) for row in solutions] == [
        (strategy, number) for strategy in ("reference", "wrong") for number in range(1, 21)
    ]
    for row in solutions:
        assert row["response"].startswith("```r\n") and row["response"].endswith("\n```")
        assert row["response"].startswith("```r\n# Mistake: ") == (row["strategy"] == "wrong")
