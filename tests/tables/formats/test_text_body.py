"""A file that is sampled must be laid out as it would be if it were read whole, and all its texts must be searched."""

import random
from pathlib import Path

import pytest

from mergen_sandbox.private.mentions import find_mentions
from mergen_sandbox.tables import parts, sampling
from mergen_sandbox.tables.formats import read_file, text, text_body
from mergen_sandbox.tables.table import UnreadableError
from tests.support.twins import description_of, profile_of, real_call
from tests.tables.reading import read_in_r, saved

HEADER = "patient_id,age,sbp,crp"
DRAW = random.Random(1).randint
NUMBERS = [[DRAW(20, 90), DRAW(90, 160), DRAW(1, 99)] for _ in range(5000)]
ROWS = [f"PT{n:05},{age},{sbp},{crp}" for n, (age, sbp, crp) in enumerate(NUMBERS)]
SUMS = [sum(column) for column in zip(*NUMBERS, strict=True)]
PANEL = ["site,north", "ward,B4", "device,monitor", "operator,nurse", *[","] * len(ROWS)]


def drugs(count):
    return ["", "drug,dose,route", *(f"heparin,{n + 1},iv" for n in range(count))]


def with_row(row):
    return [HEADER, *ROWS[:3333], row, *ROWS[3333:]]


LAYOUTS = {
    **{f"{count} rows below": [HEADER, *ROWS, *drugs(count)] for count in (10, 47, 48, 49, 50, 51, 70, 3000)},
    "below, after blank rows": [HEADER, *(row + "\n" * (n % 9 == 0) for n, row in enumerate(ROWS)), *drugs(900)],
    "below, with a title": [HEADER, *ROWS, "", "Medication", *drugs(900)[1:]],
    "below, after a stray quote": [*with_row('PT9"9,50,120,5'), *drugs(900)],
    "above": [*drugs(10)[1:], "", HEADER, *ROWS],
    "a panel on the right": [f"{HEADER},,field,value", *map("{},,{}".format, ROWS, PANEL)],
    "a panel on the left": [f"field,value,,{HEADER}", *map("{},,{}".format, PANEL, ROWS)],
    "sums": [HEADER, *ROWS, "Yhteensa,{},{},{}".format(*SUMS)],
    "means": [HEADER, *ROWS, "," + ",".join(f"{each / len(ROWS):.3f}" for each in SUMS)],
    "large numbers that are no sums": [HEADER, *ROWS, "Yhteensa,{},{},{}".format(*(each + 1 for each in SUMS))],
    "a short row": with_row("PT99999,50,120"),
    "a short row among quotes": [*with_row("PT99999,50,120")[:4000], '"PT9,9",50,120,5', *ROWS[4000:]],
    "a long row": with_row("PT99999,50,120,5,,6"),
    "a long row that starts like a comment": with_row("#99999,50,120,5,6"),
    "a short row that starts like a comment": with_row("#99999,50,120"),
    "a spare separator": with_row("PT99999,50,120,5,"),
    "a comment": with_row("# probe changed"),
    "separators in quotes": with_row('"PT9,9",50,120,5'),
}


@pytest.fixture
def little_room(monkeypatch):
    return lambda: monkeypatch.setattr(sampling, "_WHOLE_CELLS", 4000)


def written(lines):
    return saved("t.csv", "\n".join(lines) + "\n")


def layout_of(path):
    return [
        (t.top, t.left, t.width, t.rows, t.names, t.flaws - {"blank", "only_separators"})
        for t in read_file(path.name, path).tables
    ]


@pytest.mark.parametrize("part_size", [2**24, 30_000])
@pytest.mark.parametrize("name", LAYOUTS)
def test_the_tables_are_those_of_a_whole_reading(little_room, monkeypatch, name, part_size):
    monkeypatch.setattr(text_body, "_PART_SIZE", part_size)
    whole = layout_of(path := written(LAYOUTS[name]))
    little_room()
    assert layout_of(path) == whole
    assert sum(table.unsampled_rows for table in read_file(path.name, path).tables) > 3000


def test_r_reads_each_of_two_tables_whole(little_room, run_r):
    little_room()
    [[(patients, _), (doses, _)]] = read_in_r(run_r, [written(LAYOUTS["3000 rows below"])])
    assert (patients["age"], doses["dose"]) == ([row[0] for row in NUMBERS], list(range(1, 3001)))


def test_the_fast_call_is_not_given_for_a_short_row_at_which_it_would_stop():
    rows = [f"PT{n:06},{n % 70},{n % 90},{n % 13}" for n in range(300_000)]
    assert "fread" in real_call(written([HEADER, *rows]))
    rows[123_457] = "PT123457,5,5"
    assert "fread" not in real_call(written([HEADER, *rows]))


@pytest.mark.parametrize("name", ["3000 rows below", "10 rows below", "a panel on the right", "a panel on the left"])
def test_several_tables_that_are_too_large_to_tell_apart_are_refused(little_room, monkeypatch, name):
    little_room()
    monkeypatch.setattr(text, "_MOST_CELLS_OF_SEVERAL_TABLES", 1000)
    with pytest.raises(UnreadableError, match="a second table below or beside the first"):
        layout_of(written(LAYOUTS[name]))


@pytest.mark.parametrize("gap", ["\n", f"\n\n{HEADER}"])
def test_one_large_table_with_gaps_is_not_refused(little_room, monkeypatch, gap):
    little_room()
    monkeypatch.setattr(text, "_MOST_CELLS_OF_SEVERAL_TABLES", 1000)
    lines = [HEADER, *(row + gap * (n % 700 == 699) for n, row in enumerate(ROWS))]
    assert [table[:3] for table in layout_of(written(lines))] == [(0, 0, 4)]


def among(usual, odd, header="level"):
    """A column in which a name stands after many other odd cells, all of one length."""
    cells = [odd(n) if n % 7 == 0 else usual(n) for n in range(len(ROWS))]
    cells[3333] = "refused per Vexley"
    return [f"{HEADER},{header}", *map("{},{}".format, ROWS, cells)]


def remark(n):
    return f"refused per {n:06}"


TEXTS = {
    "a comment": with_row("# probe changed by Vexley"),
    "a long footer": [HEADER, *ROWS, "", "# checked by Vexley", *(f"# setting {n}" for n in range(70))],
    "a long row": with_row("PT99999,50,120,5,she called,said Vexley"),
    "numbers": among(str, remark),
    "dates": among(lambda n: f"2020-01-{n % 28 + 1:02}", lambda n: remark(n) if n % 5 == 0 else "2020-02-02"),
    "codes": among(lambda n: f"E{10 + n % 5}.{n % 9}", lambda n: remark(n) if n % 5 == 0 else "I10", "icd10"),
    "labels": among(lambda n: ["north", "south"][n % 2], remark),
    "a matrix": [
        "gene,S1,S2,S3,S4",
        *(f"ENSG{n:011},{line.split(',', 1)[1]}" for n, line in enumerate(among(str, remark)[1:])),
    ],
}


@pytest.mark.parametrize("way", ["whole", "sampled", "stored"])
@pytest.mark.parametrize("name", TEXTS)
def test_a_name_is_found_wherever_it_stands(little_room, name, way):
    if way != "whole":
        little_room()
    searchable = profile_of(written(TEXTS[name]))[1].searchable
    if way == "stored":
        searchable.store(Path())
    question = "Did Vexley matter for E11.2, above 4321 or in the north?"
    found = {question[slice(*each.span)] for each in find_mentions(question, searchable)}
    assert found - {"north"} == {"Vexley"}


@pytest.mark.parametrize("name", ["10 rows below", "a panel on the right", "a panel on the left"])
def test_every_identifier_of_a_table_that_is_not_the_last_is_found(little_room, name):
    little_room()
    patients = [f"PT{n:05}" for n in range(130, 5000, 257)]
    searchable = profile_of(written(LAYOUTS[name]))[1].searchable
    assert {each.real for each in find_mentions(" or ".join(patients), searchable)} == set(patients)


def saved_at_random(seed):
    draw = random.Random(seed)
    separator, mark = draw.choice([",.", ";,", "\t.", "|.", " ."])
    quoted = draw.choice(["{}", '"{}"']).format
    columns = [
        ("patient_id", lambda n: quoted(f"PT{n:05}")),
        ("age", lambda _: str(draw.randint(20, 90))),
        ("level", lambda _: f"{draw.uniform(1, 99):.2f}".replace(".", mark)),
        ("ward", lambda _: quoted(draw.choice(["north", "south", "east"]))),
        ("note", lambda n: f'"seen{separator} and ""well"" at {n}"' if n % 3 else "NA"),
    ][: draw.randint(2, 5)]
    rows = [[name for name, _ in columns], *([cell(n) for _, cell in columns] for n in range(3000))]
    if separator != " ":
        before, after = [""] * draw.choice([0, 0, 1]), [""] * draw.choice([0, 0, 1])
        rows = [[*before, *row, *after] for row in rows]
    for _ in range(draw.choice([0, 0, 1, 30])):
        rows.insert(draw.randint(200, 2900), [])
    rows = draw.choice([[], [["Exported for the study"], []]]) + rows
    rows += draw.choice(
        [[], [], [[]], [[], ["Signed by the nurse"]], [line.split(",") for line in drugs(draw.randint(3, 200))]]
    )
    line_end = draw.choice(["\n", "\r\n"])
    return saved(f"{seed}.txt", line_end.join(map(separator.join, rows)) + draw.choice(["", line_end]))


@pytest.mark.parametrize("seed", range(30))
def test_any_way_of_saving_gives_the_same_tables_when_sampled(little_room, seed):
    whole = layout_of(path := saved_at_random(seed))
    little_room()
    assert layout_of(path) == whole


def test_identifiers_that_start_like_a_comment_are_found_beside_one(little_room, monkeypatch):
    little_room()
    monkeypatch.setattr(parts, "_MOST_KEPT_BYTES", 0)
    lines = [line.replace("PT03", "#PT03") for line in with_row("# probe changed")]
    searchable = profile_of(written(lines))[1].searchable
    assert "#PT03456" in {each.real for each in find_mentions("Drop #PT03456", searchable)}


@pytest.mark.parametrize("name", TEXTS)
def test_a_name_that_is_found_is_neither_described_nor_in_the_twin(little_room, name):
    little_room()
    described = description_of(written(TEXTS[name]), question="Did Vexley matter?")
    twins = [path.read_text() for path in Path("described").rglob("*.csv")]
    assert (len(twins), "Vexley" in "".join([described, *twins])) == (1, False)
