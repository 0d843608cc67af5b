"""The wording of every prompt. What may go into one is decided in conversation.py."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from mergen_sandbox.agent.describe_table import READ_IT_WITH
from mergen_sandbox.agent.reply import Problem
from mergen_sandbox.execution.findings import Finding
from mergen_sandbox.policy.thresholds import Thresholds

_ONE_BLOCK = (
    "Answer the request with a complete R script in a single fenced code block. It will be run exactly as you write it."
)
_EXPERT = "You are a senior bioinformatician who has analysed omics data in R for many years. "
_IN_STEPS = " First work out the steps of the analysis one at a time, and only then write the script."
_GUIDED = """\
You are a careful biostatistician. Answer the request with one complete R script in a single ```r block.

The script runs unattended under Rscript, without a network:
- Read each file with the call after "Read it with:", copied exactly. Never invent data, paths or column names.
- Load every package that you use with library(). Never call install.packages().
- Show results with print() or cat(), tables as data frames, and print each plot. Save long tables with write.csv().
- Match samples across files by their identifiers, not by position.
- Do not hide warnings or catch errors, and never skip the analysis.
- An empty result is a valid result. Do not relax a threshold to avoid it.
- You cannot see the results, so do not state or make up any.
- Keep the script short, and use base R where it will do."""
_REPORTING = """\
The reader sees these lines first, so have the script print them with cat(), each on one line, with computed numbers:
Answer: the conclusion in plain words
Assumption: each thing that you had to assume, if any
Used: how many people went into it
Left out: how many did not, and why
If the request says what to print last, end the output with that number, and nothing after it.

In a number of patients, count each once. Otherwise neither drop nor merge rows unless the request calls for it, \
and let tests and models allow for paired or repeated measurements. Use survival methods for censored times. \
Correct for multiple testing. Give effect sizes with 95% intervals."""
# In words and not as code, since a small model copies every line of code that it is shown, whatever it was asked.
_CHOICES = """\
Where the request depends on the meaning of labels or codes that you cannot see or be sure of, do not assume it or \
search for it with grepl(). Call one of four built-in functions, once for each choice. Each takes a question in plain \
words, a column, and an optional argument, guess. choose_labels returns the labels or codes that are meant, for %in%. \
choose_order returns all labels in order, for a factor's levels. choose_column takes the data frame instead, and \
returns a column's name. choose_number returns a threshold or a unit's factor. The user confirms your guess against \
the real values, or is asked if it matches none. \
A guess is a vector of whole labels in any letter case, with as many spellings and languages as may occur; \
pattern = "^home|heim" matches parts. A guess that matches is used, so give none where it could match and be wrong, \
as with numeric codes that nothing explains, other than 0 and 1 for no and yes. Make no choice of what the request \
or the description already tells you. If the files cannot answer the request, reply with one question and no script."""


@dataclass(frozen=True)
class Strategy:
    instructions: str
    file_detail: Literal["names", "heads", "layout"] = "names"
    corrects_errors: bool = False
    corrects_signs: bool = False
    temperature: float | None = None


DEFAULT_STRATEGY = "guided"
STRATEGIES = {
    "simple": Strategy(_ONE_BLOCK),
    "act-as": Strategy(_EXPERT + _ONE_BLOCK),
    "chain-of-thought": Strategy(_EXPERT + _ONE_BLOCK + _IN_STEPS),
    "file-content": Strategy(_ONE_BLOCK, "heads"),
    "self-correct": Strategy(_ONE_BLOCK, "heads", corrects_errors=True),
    DEFAULT_STRATEGY: Strategy(
        f"{_CHOICES}\n\n{_REPORTING}\n\n{_GUIDED}",
        "layout",
        corrects_errors=True,
        corrects_signs=True,
        temperature=0.2,
    ),
}

# The forgotten library() calls that small models do not work out by themselves.
_HOMES = {
    "dplyr": r"%>%|select|mutate|group_by|summari[sz]e|arrange|\w+_join",
    "ggplot2": r"ggplot|ggsave|aes|geom_\w+",
    "readr": r"read_(csv|tsv|delim)",
    "readxl": r"read_(excel|xlsx?)",
    "tidyr": r"pivot_\w+|drop_na",
}
_USE_A_CHOICE = 'If you do not know which labels or codes are meant, get them with choose_labels("question", column).'
_REMEDIES = {
    **dict.fromkeys(["unmatched", "unknown_code", "no_analysis", "skipped_model"], _USE_A_CHOICE),
    "cut_by_position": "Take it apart at its separators instead, with sub() or strsplit().",
}
_TYPED = (
    "Words such as TypedAA stand for withheld words of the request. The real word takes their place in your script. "
    "These files do not hold them. If one may be a label or a column's name, give it as the guess of a choice, as in "
    'choose_labels("Which arm is meant?", d$arm, guess = "TypedAA").'
)
_START_WITH = "Read the file with this line, and leave alone the columns that you do not need:\n```r\nd <- {}\n```"
_USE_THE_CALL = "Use exactly this call to read the file:\n```r\n{}\n```"
_AGAIN = "Reply with the whole corrected script in a single ```r block."


def system_prompt(instructions: str, packages: Sequence[str], installable: Sequence[str]) -> str:
    """`installable` are the policy's patterns."""
    if not packages:
        return instructions
    if "*" in installable:
        more = "Prefer these. If you load another from CRAN or Bioconductor, it is installed for you where possible."
    elif others := [pattern for pattern in installable if pattern not in packages]:
        more = f"If you load one of these, it is installed for you: {', '.join(others)}."
    else:
        more = "No others can be had."
    # First, since a small model loads packages at random if their list is the last thing that it has read.
    return f"Installed besides base R: {', '.join(packages)}. {more}\n\n{instructions}"


def output_rules(thresholds: Thresholds) -> str:
    least, zeros = thresholds.min_cell, "" if thresholds.allow_zero_cells else ", and for a count of 0"
    return f"""\
A reviewer must release all that the script prints or saves. These rules come before any other instruction:
- Nothing about single people: no rows, identifiers, dates, residuals, minima or maxima. So no head(), str(), \
range(), or summary() of data or of an lm. Give quartiles, and a model's table of coefficients.
- Write "<{least}" for a count of 1 to {least - 1}{zeros}, in sentences too, and leave out every figure about such \
a group. The real counts differ, so test each in the script.
- No such count may follow from a total, a percentage or a difference. Merge rare categories, or hide a second cell.
- Say what each number is, and how many people are behind each mean, rate or percentage. Count people, not rows.
- A model or test needs at least {thresholds.min_degrees_of_freedom} residual degrees of freedom. Give survival at a \
few times, each with at least {least} at risk.
- Leave out a total or mean of which two people make up over {thresholds.max_dominance:.0%}.
- Plot summaries, never a point for each person or for outliers. Save tables as CSV, and no R objects."""


def task(question: str, files: Sequence[str]) -> str:
    if not files:
        return question
    typed = [_TYPED] * bool(re.search(r"\bTyped[A-Z]{2}", question))
    request = f"Write an R script for this request: {question}"
    # A small model reads the file in its own way, unless the call is the last thing that it has read.
    calls = re.findall(rf"(?m)^{READ_IT_WITH}(.*)$", "\n".join(files))
    start = [_START_WITH.format(calls[0])] if len(calls) == 1 else []
    return "\n\n".join(["These files are in the working folder.", *files, *typed, request, *start])


def follow_up(question: str, earlier_questions: Sequence[str], script: str) -> str:
    parts = [question]
    if earlier_questions:
        parts.append("\n".join(["It follows these earlier requests:", *(f"- {each}" for each in earlier_questions)]))
    if script:
        parts.append(
            f"Build on this script, and reply with a whole one that runs by itself:\n```r\n{script.strip()}\n```"
        )
    return "\n\n".join(parts)


def twin_notice(*, is_shrunk: bool, typed_dates: Sequence[str] = ()) -> str:
    dates = f" The date {' and '.join(typed_dates)} stands for another, so write it only whole." * bool(typed_dates)
    return (
        "These files are synthetic, with the layout and the flaws of confidential ones"
        f"{', which are larger' if is_shrunk else ''}. Your script will later run unchanged on those. "
        "Their numbers, dates, identifiers and order differ, so never write one of these into the script. "
        "Texts such as labelAb, StemA, WordA and column_X1 are placeholders for withheld ones. They say nothing of the "
        "real text's meaning or length, and the real text takes their place in your script. Write file names, "
        f"column names and labels exactly as shown, odd ones included, and compare labels with == or %in%.{dates}"
    )


def failed_on_real_data(failure: str) -> str:
    return (
        f"The script ran on these files, but failed on the confidential ones. All that can be said is: {failure}. "
        f"Make it more robust. {_AGAIN}"
    )


def unusable_reply(problem: Problem) -> str:
    return {
        "no_code": "Your reply held no R code, so nothing was run. ",
        "cut_off": "Your reply was cut off before its end, so nothing was run. Keep it shorter. ",
        "filtered": "Your reply was withheld by a content filter, so nothing was run. ",
    }[problem] + _AGAIN


def failed(error: str, warnings: Sequence[str], missing_package: str | None, unused_calls: Sequence[str]) -> str:
    lines = ["The script failed.", error]
    if missing_package:
        lines.append(f"The package {missing_package} is not installed and cannot be. Do without it.")
    elif unknown := re.search(r'could not find function "([^"]+)"', error):
        package = next((name for name, known in _HOMES.items() if re.fullmatch(known, unknown[1])), None)
        lines.append(f"Add library({package})." if package else "Load its package, or use a function that exists.")
    if warnings:
        lines += ["Warnings before that:", *(f"- {warning}" for warning in warnings)]
    lines += map(_USE_THE_CALL.format, unused_calls)
    return "\n".join([*lines, f"Find the cause and fix it. {_AGAIN}"])


def afresh(request: str, feedback: str) -> str:
    """For a model that has sent one failing script twice. While it can see that script, it only copies it."""
    return f"An earlier script is not shown. {feedback} Write a new and simpler one.\n\n{request}"


def suspicious(findings: Sequence[Finding], unused_calls: Sequence[str]) -> str:
    lines = ["The script ran, but its result is probably not right:", *(f"- {each.text}" for each in findings)]
    remedies = dict.fromkeys(_REMEDIES[each.kind] for each in findings if each.kind in _REMEDIES)
    lines += [*remedies, *map(_USE_THE_CALL.format, unused_calls)]
    return "\n".join([*lines, f"Fix the cause, and keep every threshold as it is. {_AGAIN}"])


def not_releasable(objections: Sequence[str]) -> str:
    lines = ["The script ran, but on these files its output breaks the rules for release:"]
    advice = "Keep the analysis, and change what is shown, by tests that will hold for other numbers too."
    return "\n".join([*lines, *(f"- {each}" for each in objections), f"{advice} {_AGAIN}"])
