import json
import random
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from mergen_sandbox.errors import StorageError
from mergen_sandbox.records.audit import AuditLog, canonical, entry_hash, path_hash
from mergen_sandbox.records.audit_reading import verify

WRITER = """
import sys
from pathlib import Path
from mergen_sandbox.records.audit import AuditLog
for number in range(int(sys.argv[1])):
    AuditLog(Path("log")).write("test", number=number)
"""


def write_in_processes(processes, events):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER, str(events)]) for _ in range(processes)]
    assert [writer.wait() for writer in writers] == [0] * processes


def rechained(lines):
    """What someone who knows the format would do."""
    previous, result = "0" * 64, []
    for number, line in enumerate(lines, start=1):
        entry = json.loads(line) | {"seq": number, "previous": previous}
        previous = entry["hash"] = entry_hash(entry)
        result.append(canonical(entry) + b"\n")
    return result


def with_own_hash(line):
    entry = json.loads(line) | {"user": "another"}
    return canonical(entry | {"hash": entry_hash(entry)}) + b"\n"


TAMPERING = {
    "edited": (lambda lines: [*lines[:5], lines[5].replace(b'"number":5', b'"number":6'), *lines[6:]], "line 6 was edited", False),
    "key added twice": (lambda lines: [b'{"user":"x",' + lines[0][1:], *lines[1:]], "line 1 was edited", False),
    "edited with a new hash": (lambda lines: [with_own_hash(lines[0]), *lines[1:]], "line 2 does not follow", False),
    "forged to look torn": (lambda lines: [*lines, with_own_hash(lines[-1])[:-1]], "line 1001", False),
    "removed": (lambda lines: lines[:5] + lines[6:], "removed", False),
    "first removed": (lambda lines: lines[1:], "removed", False),
    "reordered": (lambda lines: [lines[1], lines[0], *lines[2:]], "reordered", False),
    "repeated": (lambda lines: [lines[0], *lines], "repeated", False),
    "truncated": (lambda lines: lines[:-1], "truncated", True),
    "truncated to look torn": (lambda lines: [*lines[:-1], lines[-1][:-9]], "truncated", True),
    "emptied": (lambda lines: [], "truncated", True),
    "rewritten whole": (lambda lines: rechained([lines[1], lines[0], *lines[2:]]), "rewritten", True),
    "missing": (lambda lines: None, "missing", True),
}  # fmt: skip


def test_eight_processes_verify_and_every_kind_of_tampering_shows(command):
    write_in_processes(8, 1000)
    done = command("audit", "verify", "--folder", "log", "--save-heads", "heads.json")
    assert (done.exit_code, done.stdout.splitlines()[0]) == (0, "Intact: 8,000 events in 8 chains.")
    heads = Path("heads.json").read_bytes()

    chain = sorted(Path("log").iterdir())[3]
    original = chain.read_bytes()
    for name, (tamper, message, needs_heads) in TAMPERING.items():
        lines = tamper(original.splitlines(keepends=True))
        chain.unlink() if lines is None else chain.write_bytes(b"".join(lines))
        done = command("audit", "verify", "--folder", "log", *(["--heads", "heads.json"] if needs_heads else []))
        assert (done.exit_code, chain.name in done.stdout, message in done.stdout) == (1, True, True), name
    assert command("audit", "verify", "--folder", "log", "--save-heads", "heads.json").exit_code == 1
    assert Path("heads.json").read_bytes() == heads


def test_any_changed_byte_shows():
    log, generator = AuditLog(Path("log").absolute()), random.Random(14)
    log.write_all("test", [{"text": "é\n"}] * 3)
    [chain] = log.folder.iterdir()
    original, heads = chain.read_bytes(), verify(log.folder).heads
    for position in generator.sample(range(len(original)), 300):
        chain.write_bytes(
            original[:position] + bytes([original[position] ^ generator.randint(1, 255)]) + original[position + 1 :]
        )
        assert verify(log.folder, heads).problems


def test_a_torn_line_blocks_nothing_and_chains_may_grow_past_their_saved_heads():
    log = AuditLog(Path("log").absolute())
    log.write("test")
    heads = verify(log.folder).heads
    log.write("test")
    [chain] = log.folder.iterdir()
    with chain.open("ab") as file:
        file.write(b'{"chain":"20')
    log.write("test")
    result = verify(log.folder, heads)
    assert (result.problems, result.torn, sorted(head.seq for head in result.heads.chains.values())) == (
        [],
        [chain.name],
        [1, 2],
    )


def test_syslog_gets_every_entry_or_the_write_fails():
    log = AuditLog(Path("log").absolute(), "syslog")
    with pytest.raises(StorageError, match="syslog"):
        log.write("first")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as syslog:
        syslog.bind("syslog")
        log.write("second")
        [chain] = log.folder.iterdir()
        assert syslog.recv(9999) == b"<86>mergen-sandbox: " + chain.read_bytes().splitlines()[1]


def test_show_filters_by_user_run_and_file(command, subjects):
    for run, path in [("1" * 16, subjects), ("2" * 16, Path("other"))]:
        log = AuditLog(Path("log").absolute(), context={"run": run})
        log.write("input", path_sha256=path_hash(path))
        log.write("ended", outcome="\x1b[2J\nforged")

    def shown(*filters):
        lines = command("audit", "show", "--folder", "log", "--json", *filters).stdout.splitlines()
        return [json.loads(line)["run"] for line in lines]

    assert (shown("--run", "2" * 16), shown("--file", subjects), shown("--user", "no such user")) == (
        ["2" * 16] * 2,
        ["1" * 16] * 2,
        [],
    )
    text = command("audit", "show", "--folder", "log").stdout
    assert (len(text.splitlines()), "\x1b" in text) == (4, False)
    assert len(shown("--user", text.split()[1])) == 4


def test_show_leaves_out_what_it_cannot_trust_and_says_so(command):
    log = AuditLog(Path("log").absolute())
    log.write_all("test", [{"outcome": "first"}, {"outcome": "second"}])
    [chain] = log.folder.iterdir()
    chain.write_text(chain.read_text().replace("second", "forged"))
    Path("log/0.jsonl").mkdir()
    done = command("audit", "show", "--folder", "log")
    assert (done.exit_code, "first" in done.stdout, "forged" in done.stdout, len(done.stderr.splitlines())) == (
        1,
        True,
        False,
        2,
    )
    assert command("audit", "show", "--folder", "log", "--run", "gone/run").exit_code == 2
