"""Notices a script that does not write the file that was asked for."""

import re
from pathlib import PurePosixPath

from mergen_sandbox.execution.findings import Finding
from mergen_sandbox.execution.result import Execution

UNWRITTEN = "unwritten_file"
_REQUESTED = re.compile(
    r"""(?i)\b(?:save|write|export|store)\b[^.?!\n]{0,100}?\b(?:as|to|into)\s+["'`“‘]?"""
    r"([\w-]{1,80}\.(?:csv|tsv|txt|xlsx|png|pdf|svg|rds))\b"
)


def unwritten_files(question: str, script: str, execution: Execution) -> list[Finding]:
    """A file that the script names may be an input, or be written only for other data."""
    written = {PurePosixPath(path).name for path in execution.files}
    names = dict.fromkeys(_REQUESTED.findall(question)) if execution.outcome == "ok" else {}
    return [
        Finding(UNWRITTEN, f"The request asks for {name}, but the script does not write that file.", send_back=True)
        for name in names
        if name not in written and name not in script
    ][:5]
