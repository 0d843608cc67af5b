"""Checks a script's outputs against its inputs and a data class's thresholds."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from mergen_sandbox.checks.data import Data
from mergen_sandbox.checks.figures import Sheet
from mergen_sandbox.checks.grounds import Grounds
from mergen_sandbox.checks.individuals import individuals_in
from mergen_sandbox.checks.layout import understand
from mergen_sandbox.checks.nesting import Nesting
from mergen_sandbox.checks.notes import Notes
from mergen_sandbox.checks.printed import table_of
from mergen_sandbox.checks.reading import LONGEST_TEXT, Content, read_output, read_text
from mergen_sandbox.checks.script import Script
from mergen_sandbox.checks.sentences import Sentences
from mergen_sandbox.checks.texts import Texts
from mergen_sandbox.checks.totals import Totals
from mergen_sandbox.checks.verdicts import WORST_FIRST, Flag, Item, Problem, item_of
from mergen_sandbox.logs import log
from mergen_sandbox.policy.thresholds import Thresholds
from mergen_sandbox.records.answer import Table
from mergen_sandbox.records.evidence import Evidence

# Past these, an output is for review. Nobody could read so much without a second thought.
_MOST_FIGURES, _MOST_BLOCKS = 5000, 400
_MOST_FIGURES_OF_A_RUN = 50_000


@dataclass(frozen=True)
class Output:
    """Several with one path make one item."""

    path: str
    file: Path | None = None
    text: str = ""
    tables: Sequence[Table] = ()
    code: str = ""  # searched for the inputs' texts, but its numbers are no results


def check_outputs(
    outputs: Sequence[Output], data: Data, thresholds: Thresholds, script: str, evidence: Evidence
) -> list[Item]:
    """The worst first. `evidence` is what the runner noted while `script` made these outputs from `data`."""
    spelt, room = Script(script), _MOST_FIGURES_OF_A_RUN
    notes = Notes(evidence, data, spelt, thresholds)
    flags: dict[str, list[Flag]] = {output.path: [] for output in outputs}
    read: list[tuple[Output, Content, list[Sheet]]] = []
    for output in outputs:
        with _failing_safely(flags[output.path]):
            content = _content(output) if room > 0 else Content(unread="the run's outputs are too many or too long")
            sentences = Sentences(data, spelt, notes.rare_extremes, allowed := min(room, _MOST_FIGURES))
            sheets = [understand(block, sentences) for block in content.blocks[:_MOST_BLOCKS]]
            if sentences.room < 0 or len(content.blocks) > _MOST_BLOCKS:
                content.unread = content.unread or "its later figures, since it has so many"
            room -= 20 + allowed - sentences.room + sum(len(block.rows) for block in content.blocks) // 10
            read.append((output, content, sheets))

    grounds, texts = Grounds(data, spelt, notes, thresholds), Texts(data, spelt, thresholds)
    totals = Totals([sheet for _, _, sheets in read for sheet in sheets], data, spelt, thresholds)
    nesting = Nesting(data, spelt, thresholds)
    # The answer's sentence rests on the same people as the printed output that it is taken from.
    printed = [sheet for output, _, sheets in read if not output.file for sheet in sheets]
    for output, content, sheets in read:
        with _failing_safely(own := flags[output.path]):
            own += [Flag(Problem.UNCHECKED, why) for why in (content.unread, data.lacks) if why]
            own += texts.in_text(f"{output.path if output.file else ''}\n{output.code[:LONGEST_TEXT]}")
            own += texts.in_sheets(sheets)
            own += _marks(output.path, evidence, data, thresholds) if content.is_picture else ()
            meanings = {each for sheet in (sheets if output.file else printed) for each in sheet.meanings}
            for sheet in sheets:
                rows = list(individuals_in(sheet, data, thresholds, notes.is_of_many))
                own += rows
                # The numbers in people's rows are not counts or summaries, whatever they look like.
                if sheet.is_prose or not any(flag.problem is Problem.ROWS for flag in rows):
                    own += grounds.flags(sheet, shows_a_size=bool(meanings & {"count", "freedom"}))
                    own += () if totals.is_rounded(sheet) else (*totals.flags(sheet), *nesting.flags(sheet))
    items = [item_of(path, own, thresholds) for path, own in flags.items()]
    return sorted(items, key=lambda item: WORST_FIRST.index(item.verdict))


@contextmanager
def _failing_safely(flags: list[Flag]) -> Iterator[None]:
    """A script can print anything. What trips the checks must neither pass nor cost the run its other verdicts."""
    try:
        yield
    except Exception as fault:
        log.error("check_failed", cause=type(fault).__name__)
        flags.append(Flag(Problem.UNCHECKED, f"a fault in mergen-sandbox stopped the checks ({type(fault).__name__})"))


def _content(output: Output) -> Content:
    content = read_output(output.file) if output.file else read_text(output.text)
    content.blocks += [table_of([each.header, *each.rows], each.title, has_header=True) for each in output.tables]
    if len(output.code) > LONGEST_TEXT:
        content.unread = "the end of so long a script"
    return content


def _marks(path: str, evidence: Evidence, data: Data, thresholds: Thresholds) -> Iterator[Flag]:
    """A device's file may have a pattern for its pages' numbers."""
    for note in (each for each in evidence.notes if each.kind == "marks"):
        pattern = r"\d+".join(map(re.escape, re.split(r"%\d*d", PurePosixPath(note.subject).name)[:3]))
        if re.fullmatch(pattern, PurePosixPath(path).name):
            about_people = (each for each in data.sources if each.is_about_people or len(data.sources) == 1)
            is_many = note.size >= thresholds.min_cell and any(
                each.people / 2 <= note.size <= each.rows * len(each.columns) for each in about_people
            )
            yield (
                Flag(Problem.MARKS, f"{note.size:,} points")
                if is_many
                else Flag(Problem.MAY_BE_ROWS, f"its {note.size:,} points")
            )
