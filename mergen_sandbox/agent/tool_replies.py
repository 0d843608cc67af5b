"""What a user's own agent is told of data. Like conversation.py, it has only a disclosure's twin within its reach."""

from base64 import b64encode
from collections.abc import Callable, Sequence
from pathlib import Path

from mergen_sandbox.agent.attempt import Attempt
from mergen_sandbox.models.model import Message
from mergen_sandbox.pictures import load_picture
from mergen_sandbox.records.report import picture_type
from mergen_sandbox.text import clip, count_of, some_of

# Texts and pictures, in the form that MCP gives them.
ToolReply = list[dict[str, str]]

_PREFACE = """\
The ID of this twin is {twin}. Below is what a model is told when it writes a script for this data. Where it says to \
reply with a script, try the script with run_on_twin, and then pass it to submit_script. Where it says to reply with \
a question, ask your user."""
_SYNTHETIC = "This is from the twin. Its numbers are invented, so report none of them as a result."
_PUBLIC = "This data is public, so this is from the real files."
_OPEN = "No guess settles it here, as is usual with withheld labels, so the script got a plausible value."
_LONGEST_OUTPUT, _LONGEST_NOTE, _MOST_NOTES = 20_000, 1500, 12
_MOST_PICTURES, _LARGEST_PICTURE = 4, 1024**2
# Providers refuse a side of over 2000 pixels, and a stamp adds to the height.
_LONGEST_SIDE = 1500


def request(terms: Sequence[str]) -> str:
    """It stands in for the question, which an agent has already. As in one, codes and genes in it enter the twin."""
    return "the one that your user gave you." + f" It mentions: {'; '.join(terms)}" * bool(terms)


def saying(text: str) -> ToolReply:
    return [{"type": "text", "text": text}]


def description(first_request: Sequence[Message], twin_id: str) -> ToolReply:
    return saying("\n\n".join([_PREFACE.format(twin=twin_id), *(message["content"] for message in first_request)]))


def pictures_of(attempt: Attempt, stamp: Callable[[Path], None] | None) -> list[Path]:
    """Those that are sent, made ready in place."""
    paths = [attempt.files / path for path in attempt.execution.files] if attempt.files else []
    readable = [path for path in list(filter(picture_type, paths))[:_MOST_PICTURES] if _shrink(path)]
    if stamp:
        for path in readable:
            stamp(path)
    return [path for path in readable if path.stat().st_size <= _LARGEST_PICTURE]


def _shrink(path: Path) -> bool:
    """False if it cannot be read. A picture that its provider refuses fails every later request of the agent."""
    if not (picture := load_picture(path)):
        return False
    if max(picture.size) > _LONGEST_SIDE:
        # With a palette, thin lines would drop out.
        smaller = picture.convert("RGBA" if picture.format == "PNG" else "RGB")
        smaller.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        smaller.save(path, picture.format)
    return True


def doubts_about(attempt: Attempt) -> list[str]:
    return [clip(text, _LONGEST_NOTE) for text in attempt.record().findings[:_MOST_NOTES]]


def report(attempt: Attempt, pictures: Sequence[Path], *, is_synthetic: bool) -> ToolReply:
    execution = attempt.execution
    error = clip(str(execution.error), _LONGEST_NOTE)
    ending = {
        "ok": "The script ran.",
        "no_answer": f"The script ran. That is enough for a look at the files, but not for a submission: {error}",
    }.get(execution.outcome, f"The script failed.\n{error}")
    printed = "".join(
        f"Warning: {part.text.rstrip()}\n" if part.kind == "warning" else part.text
        for part in execution.parts
        if part.kind != "plot"
    )
    choices = [
        clip(f"{each.question} {_OPEN if each.state == 'open' else f'Here: {some_of(each.chosen)}.'}", _LONGEST_NOTE)
        for each in execution.reported.choices[:_MOST_NOTES]
    ]
    files = f"It wrote {clip(some_of(execution.files), _LONGEST_NOTE)}. Attached: {count_of(len(pictures), 'picture')}."
    sections = [
        _SYNTHETIC if is_synthetic else _PUBLIC,
        ending,
        printed and f"It printed:\n{clip(printed.rstrip(), _LONGEST_OUTPUT)}",
        files * bool(execution.files),
        _listed("Its choices, which your user settles on the real data:", choices),
        _listed("Look into these before you submit it:", doubts_about(attempt)),
    ]
    return saying("\n\n".join(filter(None, sections))) + [
        {"type": "image", "mimeType": picture_type(path) or "", "data": b64encode(path.read_bytes()).decode()}
        for path in pictures
    ]


def _listed(title: str, lines: Sequence[str]) -> str:
    return "\n- ".join([title, *lines]) if lines else ""
