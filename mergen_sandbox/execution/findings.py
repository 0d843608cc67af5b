"""Running is not being right: reads a finished script for signs of silent failure."""

import re
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

from mergen_sandbox.execution.conclusions import doubts_about_answer
from mergen_sandbox.execution.result import Execution, Observation, Unmatched
from mergen_sandbox.pictures import load_picture
from mergen_sandbox.rcode import quote
from mergen_sandbox.text import clip, some_of

# How bad each kind is, to compare attempts. An empty result weighs nothing: preferring the attempt
# that found something would loosen thresholds just as surely as asking for it.
_WEIGHTS = {
    "nothing": 10,
    "no_analysis": 8,
    "missing_answer": 8,
    "unprinted_answer": 8,
    "recycled": 8,
    "no_such_column": 6,
    "unmatched": 4,
    "skipped_model": 4,
    "empty_join": 3,
    "all_missing": 3,
    "blank_plot": 2,
    "coercion": 1,
    "hidden_coercion": 1,
}
SKIPPED = {"no_analysis", "skipped_model"}
NO_ANSWER = {"no_analysis", "missing_answer", "unprinted_answer", "recycled"}
_SENT_BACK = {*NO_ANSWER, *SKIPPED, "nothing", "no_such_column", "empty_join", "all_missing", "blank_plot", "coercion"}
# With more values than this, a twin may simply lack the one that a script looks for.
_FEW_VALUES = 12
_OTHER_COERCION = re.compile(r"^(In [^\n]*?: )?Expecting (numeric|logical|date) in ")
_PLOT_DROPPED_ROWS = re.compile(r"Removed (\d+) rows? containing")
_DEVICE_CLOSED = re.compile(r"^(null device|png|pdf|svg|jpeg|tiff|agg_png) \n +\d+ $", re.MULTILINE)
_MOST_PER_KIND = 5
_LARGEST_TABLE_EXAMINED = 10_000_000
# A picture of one colour compresses to almost nothing, so larger files need not be decoded.
_LARGEST_BLANK_PNG = 300_000


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str
    send_back: bool = False
    column: str = ""  # whose values it lists


def examine(execution: Execution, folder: Path, script: str = "") -> list[Finding]:
    """`folder` holds the execution's files."""
    if execution.outcome != "ok":
        return []
    observations = [*execution.observations, *_from_warnings(execution), *doubts_about_answer(execution, script)]
    observations += _steps_spelt_twice(execution)
    if blank := [path for path in execution.files if is_blank_png(folder / path)]:
        observations.append(Observation("blank_plot", some_of(blank)))
    if unfinished := [path for path in execution.files if _is_empty_picture(folder / path)]:
        observations.append(Observation("blank_plot", f"{some_of(unfinished)}, whose device was never closed"))
    tables = [path for path in execution.files[:100] if _is_all_missing_table(folder / path)]
    observations += [Observation("all_missing", path) for path in tables]
    if not (_DEVICE_CLOSED.sub("", execution.stdout).strip() or execution.files or _has_own_message(execution)):
        observations.append(Observation("nothing"))

    kinds = {seen.kind for seen in observations}
    # A table that is empty and was never shown is often a check that passed. It counts where it explains a lack.
    if kinds & {"nothing", "blank_plot"} or any(
        map(_is_only_a_header, (folder / path for path in execution.files[:100]))
    ):
        unshown = ("unshown_empty", "empty_vector") if "nothing" in kinds else ("unshown_empty",)
        observations += [replace(seen, kind="empty_result") for seen in observations if seen.kind in unshown]
        kinds = {seen.kind for seen in observations}
    # With nothing to show, a blank plot or a silent script is the empty result in another form.
    excused = {"nothing", "blank_plot", "all_missing"} if "empty_result" in kinds else set()
    texts: dict[str, dict[str, None]] = {}
    for seen in observations:
        if text := _describe(seen):
            texts.setdefault(seen.kind, {})[text] = None
    unmatched = sorted(execution.reported.unmatched, key=lambda each: (each.line or 0, each.wanted))
    findings = [
        Finding("unmatched", text, _is_a_fault(each), each.column)
        for text, each in {_describe_unmatched(each): each for each in unmatched}.items()
    ][: 2 * _MOST_PER_KIND]
    findings += [
        Finding(kind, text, kind in _SENT_BACK - excused)
        for kind in sorted(texts, key=lambda kind: -_WEIGHTS.get(kind, 0))
        for text in list(texts[kind])[:_MOST_PER_KIND]
    ]
    if execution.skipped_files:
        skipped = clip(some_of(execution.skipped_files), 300)
        findings.append(Finding("skipped", f"Only regular files are copied out. Left behind: {skipped}."))
    return findings


def severity(findings: list[Finding]) -> int:
    unexcused = ("hidden_coercion", "nothing")
    kinds = {finding.kind for finding in findings if finding.send_back or finding.kind in unexcused}
    return sum(_WEIGHTS.get(kind, 4) for kind in kinds)


def rows_left_out(execution: Execution, stated: list[str]) -> list[str]:
    """Those that R dropped, unless the script has `stated` that number. It is no fault, but the reader should know."""
    known = {int(number.replace(",", "")) for number in re.findall(r"\d[\d,]{0,15}", " ".join(stated))}
    dropped = (seen for seen in [*execution.observations, *_from_warnings(execution)] if seen.kind == "dropped_rows")
    texts = (
        f"Left out: {' of '.join(f'{count:,}' for count in seen.counts[:2])} "
        f"row{'s' * (seen.counts != (1,))}, for {clip(seen.subject, 200)}."
        for seen in dropped
        if seen.counts and seen.counts[0] not in known
    )
    return list(dict.fromkeys(texts))[: 2 * _MOST_PER_KIND]


def _is_a_fault(each: Unmatched) -> bool:
    """Not if it is a code that is spelt like those that are there, as 1/1 beside 0/1. A twin need not have them all."""

    def shape(code: str) -> str:
        return re.sub(r"\b[IVX]+[A-C]?\b", "I", re.sub(r"[A-Z]?\d", "9", code))

    is_absent_code = not each.is_number and set(map(shape, each.wanted)) <= set(map(shape, each.values))
    return each.distinct <= _FEW_VALUES and not is_absent_code


def _describe_unmatched(each: Unmatched) -> str:
    def listed(values: list[str]) -> list[str]:
        return [value if each.is_number else quote(clip(value, 80)) for value in values]

    wanted = {"pattern": "matches ", "level": "has the level "}.get(each.kind, "is ") + " or ".join(listed(each.wanted))
    more = f" and {each.distinct - len(each.values):,} more" * (each.distinct > len(each.values))
    values = ", ".join(listed(each.values))
    text = f"no row of {clip(each.column, 100) or 'the column'} {wanted}. Its values are {values}{more}."
    return f"Line {each.line}: {text}" if each.line else text[0].upper() + text[1:]


def _describe(seen: Observation) -> str | None:
    place = f"Line {seen.line}: " if seen.line else ""
    subject = clip(seen.subject, 200)
    share = " of ".join(f"{count:,}" for count in seen.counts[:2])
    match seen.kind:
        case "nothing":
            text = "the script showed nothing and wrote nothing. Results must be printed or saved."
        case "no_analysis":
            text = f"the analysis was skipped: {subject} never ran."
        case "skipped_model":
            text = f"the model was skipped: {subject} never ran."
        case "missing_answer":
            text = "the answer is NA."
        case "unprinted_answer":
            text = "the answer was not printed, as happens when a number in it is empty."
        case "recycled":
            text = f"{subject or 'a column'} is compared with {share} values by == or !=, which takes them in turn "
            text += "and so misses rows. That needs %in%."
        case "no_such_column":
            text = f"the table has no column {subject}, so nothing in it matches."
        case "spelt_twice":
            text = f"the order has {subject} as separate steps. If they are one label, ask again and say so."
        case "gap_in_answer":
            text = "a part of the answer is NA."
        case "coercion" | "hidden_coercion":
            hidden = ", and the script hid the warning" if seen.kind == "hidden_coercion" else ""
            count = f" {share} values are now NA." if share else ""
            text = f"values were turned into NA by coercion{hidden}.{count}"
        case "empty_join":
            sizes = " and ".join(f"{count:,}" for count in seen.counts[:2])
            text = f"a join of tables with {sizes} rows matched nothing. Check how the keys are spelt."
        case "all_missing":
            text = f"all numbers in {subject or 'the printed result'} are NA."
        case "unshown_missing":
            text = f"all numbers in the table of {subject or 'results'} are NA."
        case "missing_column":
            text = f"all values in the printed column {subject} are NA."
        case "blank_plot":
            text = f"a plot is blank{f' ({subject})' if subject else ''}."
        case "empty_result":
            text = f"the table of {subject} has no rows" if subject else "the result is empty"
            text += ". That may be the true answer."
        case _:
            return None
    return place + text if place else text[0].upper() + text[1:]


def _from_warnings(execution: Execution) -> list[Observation]:
    observations = []
    for part in execution.parts:
        if part.kind == "warning" and _OTHER_COERCION.search(part.text):
            observations.append(Observation("coercion", line=part.line))
        elif part.kind == "warning" and part.text.endswith("returning NA"):
            observations.append(Observation("all_missing", "a summary of text", line=part.line))
        elif part.kind == "warning" and (dropped := _PLOT_DROPPED_ROWS.search(part.text[:500])):
            observations.append(Observation("dropped_rows", "missing values in a plot", (int(dropped[1]),), part.line))
    return observations


def _steps_spelt_twice(execution: Execution) -> list[Observation]:
    """Genotypes such as AA and Aa do differ."""
    return [
        Observation("spelt_twice", f"{quote(one)} and {quote(other)}")
        for choice in execution.reported.choices
        if choice.kind == "order" and choice.state != "open"
        for one, other in pairwise(choice.chosen)
        if one.strip().casefold() == other.strip().casefold() and not re.fullmatch(r"(?i)([a-z])\1", one)
    ]


def _has_own_message(execution: Execution) -> bool:
    return any(seen.kind == "own_message" for seen in execution.observations)


def _is_all_missing_table(path: Path) -> bool:
    """The first column may be row numbers, and text columns only label the rows."""
    if path.suffix.lower() not in (".csv", ".tsv") or path.stat().st_size > _LARGEST_TABLE_EXAMINED:
        return False
    rows = [re.split(rb"[,;\t]", line) for line in path.read_bytes().splitlines()[1:]]
    has_number = any(re.fullmatch(rb"-?\d[\d.e+-]*", cell) for row in rows for cell in row[1:])
    return bool(rows) and not has_number and all(row[-1] == b"NA" for row in rows)


def _is_only_a_header(path: Path) -> bool:
    is_table = path.suffix.lower() in (".csv", ".tsv", ".txt") and path.stat().st_size < _LARGEST_BLANK_PNG
    return is_table and len(path.read_bytes().splitlines()) <= 1


def _is_empty_picture(path: Path) -> bool:
    return path.suffix.lower() in (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tiff") and not path.stat().st_size


def is_blank_png(path: Path) -> bool:
    if path.suffix.lower() != ".png" or path.stat().st_size > _LARGEST_BLANK_PNG:
        return False
    picture = load_picture(path, most_pixels=30_000_000)
    return picture is not None and picture.convert("RGBA").getcolors(1) is not None
