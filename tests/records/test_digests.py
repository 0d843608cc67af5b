import hashlib
import os
from pathlib import Path

from mergen_sandbox.records import digests
from tests.support.waiting import wait_for


def test_a_stored_hash_is_used_until_the_file_changes_even_if_its_time_is_set_back(monkeypatch):
    monkeypatch.setattr(digests, "SMALLEST_STORED", 1)
    monkeypatch.setattr(digests, "SETTLED_SECONDS", -1)
    reads, describe, file = [], digests.describe_file, Path("big")
    monkeypatch.setattr(digests, "describe_file", lambda *arguments: reads.append(1) or describe(*arguments))
    file.write_text("old")
    before = file.stat()
    for _ in range(2):
        digests._describe_version.cache_clear()
        assert (digests.describe_input(file).sha256, len(reads)) == (hashlib.sha256(b"old").hexdigest(), 1)
    wait_for(lambda: file.write_text("new") and file.stat().st_ctime_ns != before.st_ctime_ns)
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digests.describe_input(file).sha256 == hashlib.sha256(b"new").hexdigest()
