"""Writes the built-in suite to a folder."""

import json
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path

from mergen_sandbox.evaluation.builtin import exports, studies
from mergen_sandbox.evaluation.builtin.tasks import Question, questions


def write_suite(folder: Path) -> Path:
    """Fill an empty folder with the data, truth/, solutions.jsonl and tasks.jsonl, whose path is returned."""
    experiment, cohort, trial = studies.experiment(), studies.cohort(), studies.trial()
    exports.export_experiment(experiment, folder)
    exports.export_cohort(cohort, folder)
    exports.export_trial(trial, folder)

    (folder / "truth").mkdir()
    numbered = dict(enumerate(questions(experiment, cohort, trial), start=1))
    solutions = (_solution(number, strategy) for strategy in ("reference", "wrong") for number in numbered)
    _write_lines(folder / "solutions.jsonl", solutions)
    _write_lines(folder / "tasks.jsonl", (_task(number, question, folder) for number, question in numbered.items()))
    return folder / "tasks.jsonl"


def _task(number: int, question: Question, folder: Path) -> dict[str, object]:
    checks = [expected.save(folder, f"truth/t{number:02}") for expected in question.expected]
    return {
        "task": number,
        "complexity": len(question.parts),
        "parts": question.parts,
        "files": question.files,
        "prompt": question.prompt,
        "check": checks if len(checks) > 1 else checks[0],
    }


def _solution(number: int, strategy: str) -> dict[str, object]:
    script = files(__package__).joinpath("solutions", f"{number:02}-{strategy}.R").read_text(encoding="utf-8")
    return {"strategy": strategy, "model": "none", "task": number, "cycle": 1, "response": f"```r\n{script}```"}


def _write_lines(path: Path, rows: Iterable[dict[str, object]]) -> None:
    path.write_bytes("".join(json.dumps(row) + "\n" for row in rows).encode())
