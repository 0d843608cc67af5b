from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from threading import Barrier

import pytest

from mergen_sandbox.batch.folder import BatchFolder
from mergen_sandbox.policy.limits import Limits
from mergen_sandbox.records.schema import RunRecord


def finish(place, name, version="new"):
    facts = {"policy_sha256": "", "data_classes": [], "image_id": "", "limits": Limits(), "outcome": "ok"}
    place.write("output.txt", name)
    place.save_record(RunRecord(id=name, version=version, started=datetime.now(UTC), **facts))


def is_new(record):
    return bool(record) and record.version == "new"


@pytest.mark.parametrize("has_a_stale_run", [False, True])
def test_workers_at_one_job_never_mix_their_files_or_lose_a_run(tmp_path, has_a_stale_run):
    together = Barrier(6)

    def work(folder, name):
        with folder.place_apart("job") as place:
            finish(place, name)
            together.wait(60)
            folder.deliver("job", place, is_new)

    for number in range(25):
        folder = BatchFolder(tmp_path / str(number))
        if has_a_stale_run:
            finish(folder.run_folder("job"), "stale", version="old")
        with ThreadPoolExecutor(6) as pool:
            list(pool.map(work, [folder] * 6, "abcdef"))
        assert is_new(folder.record("job"))
        assert folder.run_folder("job").read("output.txt") == folder.record("job").id
        kept = sorted(path.read_text() for path in folder.path.rglob("output.txt"))
        assert kept == [*"abcdef", *["stale"] * has_a_stale_run]


@pytest.mark.parametrize("has_asked", [False, True])
def test_an_interrupted_run_is_kept_only_if_it_sent_something(tmp_path, has_asked):
    folder = BatchFolder(tmp_path)
    with pytest.raises(KeyboardInterrupt), folder.place_apart("job") as place:
        place.write("attempts/1/request.json" if has_asked else "script.R", "[]")
        raise KeyboardInterrupt
    assert (Path("earlier/job").exists(), Path("runs/job").exists()) == (has_asked, False)
