from datetime import timedelta
from pathlib import Path

import pytest

from mergen_sandbox.records.folder import RunFolder


@pytest.fixture
def aged_run(ask, endpoint, subjects):
    def make(name, days):
        endpoint.script(
            'd <- read.delim("file_1.txt"); print(d); write.csv(d, paste0(d$id[1], ".csv")); if (d$id[1] == paste0("A", 17)) stop(d$id[1])'
        )
        folder = RunFolder(ask("Show A23", [subjects], out=Path("mergen-runs/a", name)).run_dir)
        record = folder.load_record()
        record.started -= timedelta(days=days)
        folder.save_record(record)
        return folder.path

    return make


def everything_in(folder):
    return "".join(f"{path.name} {path.read_text()}" for path in folder.rglob("*") if path.is_file())


def test_results_and_requests_expire_apart(aged_run, site_policy, command):
    fresh, middle, old, annotated = aged_run("1", 9), aged_run("2", 10), aged_run("3", 100), aged_run("4", 100)
    (annotated / "outputs/notes.txt").write_text("mine")
    fresh = fresh.rename(annotated / "outputs/inner")
    (old / ".data-class.json").unlink()
    assert "no retention" in command("prune").stdout
    site_policy("retention = {results_days = 10, requests_days = 100}")
    assert "3 of your 4 runs" in command("prune", "--dry-run").stdout
    assert all("A17" in everything_in(folder) for folder in (fresh, middle, old))

    assert command("prune").exit_code == 0
    assert "A17" in everything_in(fresh)
    assert not any(text in everything_in(middle) for text in ("A17", "A23", "subjects"))
    assert (middle / "attempts/1/request.json").exists()
    assert not old.exists()
    assert sorted(path.name for path in (annotated / "outputs").iterdir()) == ["inner", "notes.txt"]
    assert "0 of your 3 runs" in command("prune").stdout
    assert command("audit", "show").stdout.count("pruned") == 3


def test_requests_can_expire_first_and_links_are_not_followed(aged_run, site_policy, command):
    run = aged_run("1", 5)
    Path("elsewhere").mkdir()
    Path("elsewhere/request.json").touch()
    (run / "attempts/2").symlink_to(Path("elsewhere").absolute())
    site_policy("retention.requests_days = 1")
    assert command("prune", "mergen-runs").exit_code == 0
    assert Path("elsewhere/request.json").exists()
    assert "These files are" not in everything_in(run)
    assert "A17" in (run / "report.html").read_text()
