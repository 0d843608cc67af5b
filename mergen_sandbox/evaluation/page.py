"""Writes evaluation.html."""

from collections.abc import Sequence
from pathlib import Path

from mergen_sandbox.evaluation.figures import Figures, grouped
from mergen_sandbox.evaluation.judging import Judged
from mergen_sandbox.evaluation.plots import plot_fractions, plot_lengths
from mergen_sandbox.evaluation.suite import Task
from mergen_sandbox.evaluation.verdicts import Arm, Verdict
from mergen_sandbox.records.folder import write_atomically
from mergen_sandbox.records.report import render_page

_MOST_RUNS_LISTED = 2000


def write_page(
    path: Path,
    title: str,
    figures: Figures,
    verdicts: Sequence[Verdict],
    tasks: Sequence[Task],
    judged: Sequence[Judged],
    notes: Sequence[str],
) -> None:
    names_model, names_twin = (len({getattr(v, factor) for v in verdicts}) > 1 for factor in ("model", "twin"))

    def label(arm: Arm) -> str:
        twin = "twin" if arm.twin else "no twin"
        return ", ".join([arm.strategy, *[arm.model] * names_model, *[twin] * names_twin])

    measures = {"executable": figures.executable} | ({"correct": figures.correct} if figures.correct else {})
    page = render_page(
        "evaluation.html",
        title=title,
        figures=figures,
        measures=measures,
        plots={name: plot_fractions(each, figures.complexities, name, label) for name, each in measures.items()},
        length_plot=figures.length_bins and plot_lengths(figures, verdicts),
        models=list(dict.fromkeys(verdict.model for verdict in verdicts)),
        all_twin=all(verdict.twin for verdict in verdicts),
        names_twin=names_twin,
        by_task=grouped(verdicts, lambda verdict: verdict.task),
        prompts={task.task: task.prompt for task in tasks},
        judged={each.verdict.name: each for each in judged} if len(judged) <= _MOST_RUNS_LISTED else {},
        notes=notes,
        label=label,
    )
    write_atomically(path, page)
