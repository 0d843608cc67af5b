"""Many files of one size are sampled sooner than one would be. Nothing that depends on all rows may change."""

from pathlib import Path

import pytest

from mergen_sandbox.private.question import redact_question
from mergen_sandbox.tables import sampling
from tests.support.study import write_rows
from tests.support.twins import profile_of

FILES, ROWS = 6, 6000


@pytest.fixture(autouse=True)
def little_room(monkeypatch):
    monkeypatch.setattr(sampling, "_WHOLE_CELLS_OF_MANY", 60_000)


def visits(file):
    rows = [
        [f"P{file}{n:05}", n % 89, ["yes", "no"][n % 2], f"all is well at the check number {n}"] for n in range(ROWS)
    ]
    if file == 4:
        rows[3333][1:] = ["<5", "unknown", "all is well says her son Vexley, 77"]
    return [["patient", "level", "smoker", "notes"], *rows]


@pytest.fixture
def files():
    return [write_rows(f"visits_{file}.csv", visits(file)) for file in range(FILES)]


def test_they_share_the_room_and_a_file_of_another_size_does_not(files):
    other = write_rows(
        "ages.csv", [["patient", "age", "height", "weight"], *([f"Q{n}", 30, 170, 70] for n in range(4000))]
    )
    tables = profile_of(*files, other)[1].tables.values()
    assert (
        sorted((table.rows, table.unsampled_rows > ROWS / 2) for table in tables)
        == [(4000, False)] + [(ROWS, True)] * FILES
    )
    assert profile_of(files[0])[1].tables[0, 0].unsampled_rows == 0


def test_a_rare_cell_is_still_in_the_sample(files):
    cells = profile_of(*files)[1].tables[4, 0].cells
    assert ("<5" in cells[:, 1].texts(), "unknown" in cells[:, 2].texts()) == (True, True)


@pytest.mark.parametrize("is_stored", [False, True])
def test_a_value_is_found_beyond_the_samples(files, is_stored):
    profile, real = profile_of(*files)
    sampled = {text for table in real.tables.values() for text in table.cells[:, 0].texts()}
    patient = next(each for n in range(ROWS) if (each := f"P2{n:05}") not in sampled)
    if is_stored:
        real.searchable.store(Path())
    assert redact_question(f"Is Vexley related to {patient}?", profile, real).hidden == ["Vexley", patient]


def test_tables_are_linked_by_identifiers_that_their_samples_do_not_share():
    def table(name, numbers):
        return write_rows(name, [["patient", "level"], *([f"P{n:06}", n % 89] for n in numbers)])

    large = table("a.csv", range(300_000))
    profile, _ = profile_of(large, table("b.csv", range(130, 300_000, 2003)), table("c.csv", range(500_000, 500_200)))
    groups = [file.tables[0].columns[0].content.key for file in profile.files]
    assert groups[0] == groups[1] != groups[2]
