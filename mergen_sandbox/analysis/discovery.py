"""Finds the files that a question names, in the working folder."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import Path

from mergen_sandbox.errors import InputError
from mergen_sandbox.text import some_of

_QUOTES = "\"'`“”‘’„«»"
_PATH = re.compile(rf"(?<![\w./~])[\w.][\w.\-]*(?:/[\w.\-]*\w)+|(?<=[{_QUOTES}])[^{_QUOTES}/\n]+/[^{_QUOTES}\n]+")
_TO_BE_WRITTEN = re.compile(r"\b(save|write|export|store)\b.{0,80}?\b(to|as|in|into) +\S+", re.IGNORECASE)
_DATA_FILE = re.compile(r"(?<![\w\-./])[\w\-./]+\.(?:csv|tsv|txt|xlsx?|rds|bed|gz)\b", re.IGNORECASE)


def find_named_files(question: str, folder: Path, known: Collection[str] = ()) -> tuple[list[Path], list[str]]:
    """The files found, and the names of data files that were neither found nor `known`.

    A name without an extension counts only in quotes: "data" is a common word, and a common folder.
    """
    question = question.replace(f"{folder}/", "")
    candidates = {entry.name for entry in folder.iterdir() if not entry.name.startswith(".")}
    candidates |= {path for path in _PATH.findall(question) if ".." not in Path(path).parts}
    text = unicodedata.normalize("NFC", question)
    found: dict[int, Path] = {}
    # Exact spellings first and longest first, so that "raw counts.tsv" does not also bring counts.tsv.
    for name in sorted(candidates, key=lambda name: (-len(name), name not in question, name)):
        spelling = unicodedata.normalize("NFC", name)
        if spelling.lower() not in text.lower() or not _exists(folder / name):
            continue
        before, after = (r"(?<![\w./\-])", r"(?![\w/\-]|\.\w)") if "." in name else (f"[{_QUOTES}]", f"/?[{_QUOTES}]")
        pattern = re.compile(before + re.escape(spelling) + after, re.IGNORECASE)
        if match := pattern.search(text):
            found[match.start()] = folder / name
            text = pattern.sub(lambda used: " " * len(used[0]), text)
    missing = [name for name in _DATA_FILE.findall(_TO_BE_WRITTEN.sub("", text)) if Path(name).name not in known]
    if missing and not found:
        raise InputError(
            f"The question names {some_of(missing)}, but {folder} holds no such file. Pass it with --data."
        )
    return [path for _, path in sorted(found.items())], missing


def _exists(path: Path) -> bool:
    try:
        return path.exists()
    except OSError:
        return False
