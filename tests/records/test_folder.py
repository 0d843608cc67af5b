from concurrent.futures import ThreadPoolExecutor

import pytest

from mergen_sandbox.errors import InputError
from mergen_sandbox.records.folder import RunFolder


def test_of_many_claims_on_one_folder_one_succeeds(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        errors = [each.exception() for each in [pool.submit(RunFolder.create, tmp_path / "run") for _ in range(8)]]
    assert sorted(type(error).__name__ for error in errors) == ["InputError"] * 7 + ["NoneType"]


def test_a_path_below_a_file_is_bad_input(subjects):
    with pytest.raises(InputError, match="another --out"):
        RunFolder.create(subjects / "run")


def test_a_failed_write_keeps_the_old_content(tmp_path, monkeypatch):
    folder = RunFolder.create(tmp_path / "run")
    folder.write("run.json", "old")

    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        folder.write("run.json", "new")
    assert [(path.name, path.read_text()) for path in folder.path.iterdir()] == [("run.json", "old")]
