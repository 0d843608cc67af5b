"""A small invented study, with secrets planted wherever data can hide."""

import csv
import random
from dataclasses import dataclass, field
from pathlib import Path

import xlsxwriter

SYLLABLES = "bar dov fen gul hix jor kem lup mor nax pil quo ruv sim tek vol wyn zab".split()


def write_rows(path, rows, delimiter=","):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter, lineterminator="\n").writerows(rows)
    return path


def write_workbook(path, sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as workbook:
        for name, rows in sheets.items():
            sheet = workbook.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return Path(path)


@dataclass
class Study:
    files: list = field(default_factory=list)
    secrets: set = field(default_factory=set)
    ids: list = field(default_factory=list)
    names: list = field(default_factory=list)
    labels: list = field(default_factory=list)


def make_study(folder, *, seed=0, identity_seed=0, order_seed=0, subjects=24, genes=60):
    """`seed` decides the measurements, `identity_seed` every name and text, and `order_seed` the subjects' order."""
    numbers, identity = random.Random(seed), random.Random(identity_seed)
    study = Study()

    def secret(text):
        study.secrets.add(text)
        return text

    def word():
        return secret("".join(identity.sample(SYLLABLES, 4)).capitalize())

    prefix = word()[:6].upper()
    study.ids = [secret(f"{prefix}-{number}") for number in identity.sample(range(10_000, 60_000), subjects)]
    study.names = [f"{word()} {word()}" for _ in range(subjects)]
    study.labels = sorted([word(), word()])
    people = [
        {
            "id": study.ids[n],
            "name": study.names[n],
            "mrn": secret(str(identity.randrange(10**7, 6 * 10**7))),
            "born": secret(f"19{identity.randint(20, 35)}-0{identity.randint(1, 9)}-{identity.randint(13, 28)}"),
            "arm": study.labels[n % 2],
            "sex": "FM"[n // 2 % 2],
            "weight": secret(f"{identity.randint(400, 900)}.{identity.randint(1001, 9999)}") if n == 0 else round(numbers.gauss(70, 9), 4),
            "note": f"Seen by {word()} at home, and was well",
            "counts": [int(numbers.lognormvariate(5, 1)) for _ in range(genes)],
            "visits": [round(numbers.gauss(130, 10), 1) for _ in range(8)],
        }
        for n in range(subjects)
    ]  # fmt: skip
    random.Random(order_seed).shuffle(people)

    columns = ["id", "name", "mrn", "born", "arm", "sex", "weight", "note"]
    title = [[f"Export for {word()}"], [f"# checked by {word()}"]]
    folder = Path(folder) / word()
    study.files = [
        write_rows(folder / f"{word()}.csv", [*title, columns, *([p[c] for c in columns] for p in people)]),
        write_rows(
            folder / f"{word()}.tsv",
            [["probe", *(p["id"] for p in people)], *([f"cg{g:08d}", *(p["counts"][g] for p in people)] for g in range(genes))],
            "\t",
        ),
        write_rows(folder / "inner" / "a" / f"{word()}.txt", [[p["name"], p["born"], p["visits"][0]] for p in people], "\t"),
        write_workbook(
            folder / f"{word()}.xlsx",
            {word(): [["patient", "systolic"], *([p["name"], value] for p in people for value in p["visits"])]},
        ),
    ]  # fmt: skip
    study.files[2] = (folder / "inner").rename(folder / word())
    return study
