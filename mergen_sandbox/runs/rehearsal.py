"""A run that ends on the twin, and keeps the twin's outputs. No script here meets the real files.

It is all that an author under review waits for, so nothing that they see can depend on a real run.
"""

import shutil
from collections.abc import Sequence
from contextlib import closing, suppress
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from mergen_sandbox.agent.attempt import Attempt
from mergen_sandbox.agent.reply import Reply
from mergen_sandbox.pictures import load_picture
from mergen_sandbox.private.analysis import Analysis
from mergen_sandbox.private.earlier_script import rename
from mergen_sandbox.private.prepare import Prepared
from mergen_sandbox.records.report import picture_type
from mergen_sandbox.runs.context import RunContext
from mergen_sandbox.runs.endpoint import open_gateway
from mergen_sandbox.runs.pipeline import Written, prepare_only, twin_runner, write
from mergen_sandbox.runs.recorder import Recorder, recording

INVENTED = "These outputs are from the invented copy of the data. None of their numbers is a result."
_STAMP = "INVENTED DATA: not a result"
_MOST_STAMPED = 200


def rehearse_question(context: RunContext, analysis: Analysis, out: Path) -> None:
    prepared, _, rules = prepare_only(context, analysis)
    with closing(open_gateway(context, rules)) as gateway, recording(context, rules, out) as recorder:
        recorder.describe(analysis.text(), prepared.notice, prepared.profile)
        loop = write(context, prepared.disclosure, rules, gateway, recorder)
        _finish(loop.best_of(context.settings.max_attempts), prepared, recorder, loop.notes)


def rehearse_script(context: RunContext, analysis: Analysis, written: Written, out: Path) -> None:
    prepared, _, rules = prepare_only(context, analysis)
    assert prepared.placeholders
    script = rename(written.script or "", prepared.placeholders.successors(written.placeholders))
    context.images.restore_packages(context.sandbox(), written.packages)
    with recording(context, rules, out) as recorder:
        recorder.describe(analysis.text(), prepared.notice, prepared.profile)
        context.progress.step("Running the script on the twin")
        attempt = twin_runner(context, prepared.disclosure, rules, recorder).attempt(1, Reply(script, prose=""))
        recorder.add(attempt)
        _finish(attempt, prepared, recorder)


def _finish(final: Attempt, prepared: Prepared, recorder: Recorder, notes: Sequence[str] = ()) -> None:
    placeholders, place = prepared.placeholders, recorder.folder.path / final.subfolder
    assert placeholders
    used = placeholders.apply(final.reply.script or "").used
    recorder.folder.write_json("placeholders.json", placeholders.in_question | used)
    for name in ("outputs", "plots"):
        if final.files and (final.files / name).exists():
            shutil.move(final.files / name, place / name)
    pictures = [place / path for path in final.execution.files if picture_type(place / path)]
    for picture in pictures[:_MOST_STAMPED]:
        stamp(picture)
    recorder.finish(final, [INVENTED, *notes])


def stamp(path: Path) -> None:
    """A plot gets pasted into slides, where the page's warning does not follow it."""
    if not (picture := load_picture(path)):
        return
    band, plot = min(max(16, picture.width // 18), 400), picture.convert("RGBA")
    stamped = Image.new("RGB", (picture.width, picture.height + band), "white")
    stamped.paste(plot, (0, band), plot)
    draw = ImageDraw.Draw(stamped)
    draw.rectangle((0, 0, picture.width, band), "#ffd766")
    draw.text((picture.width / 2, band / 2), _STAMP, "black", ImageFont.load_default(0.65 * band), "mm")
    with suppress(OSError):
        stamped.save(path, picture.format)
