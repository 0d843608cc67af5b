"""Times `preview` of large invented inputs, beside R's usual reader.

    python -m benchmarks.profiling FOLDER [CASE...]

The inputs are written to FOLDER unless they are there. R's time is its call's alone, and ours the whole command's.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyreadstat

import mergen_sandbox

QUESTION = "How does the value differ between wards?"
_WARDS = ["Cardiology", "Oncology", "Surgery", "Neurology", "Emergency", "Maternity", "Renal", "Stroke"]
_WORDS = "patient reports mild severe pain stable follow up after review no change dose reduced seen today".split()


def visits(rows: int) -> pl.DataFrame:
    random = np.random.default_rng(1)

    def drawn(texts: list[str]) -> pl.Series:
        return pl.Series(texts).gather(random.integers(len(texts), size=rows))

    return pl.DataFrame(
        {
            "patient_id": "P" + pl.Series(random.integers(rows // 8, size=rows)).cast(pl.String).str.zfill(8),
            "visit_date": pl.date_range(date(2015, 1, 1), date(2024, 12, 31), eager=True).gather(
                random.integers(3650, size=rows)
            ),
            "code": drawn([f"{letter}{n // 10:02}.{n % 10}" for letter in "CEIJK" for n in range(100, 500)]),
            "ward": drawn(_WARDS),
            "value": random.lognormal(4, 0.5, rows).round(1),
            "note": pl.select(pl.concat_str([drawn(_WORDS) for _ in range(5)], separator=" ")).to_series(),
        }
    )


def counts(rows: int, columns: int) -> np.ndarray:
    return np.random.default_rng(2).negative_binomial(2, 0.02, (rows, columns))


def write_files(rows: int, count: int, path: Path) -> None:
    """One for each sample."""
    path.mkdir()
    genes = [f"ENSG{number:011}" for number in range(rows)]
    for number, column in enumerate(counts(rows, count).T):
        pl.DataFrame({"gene_id": genes, "count": column}).write_csv(path / f"S{number:04}.csv")


def write_wide(columns: int, path: Path) -> None:
    frame = pl.DataFrame(counts(200, columns) / 10, [f"cg{number:08}" for number in range(columns)])
    frame.insert_column(0, pl.Series("patient_id", [f"P{number:04}" for number in range(200)])).write_csv(path)


def write_labelled(function: str, rows: int, path: Path) -> None:
    frame = visits(rows).with_columns(pl.col("ward").replace_strict(_WARDS, range(8), return_dtype=pl.Float64))
    labels = {"variable_value_labels": {"ward": dict(enumerate(_WARDS))}} if function != "write_xport" else {}
    getattr(pyreadstat, function)(frame, str(path), **labels)


def write_in_r(call: str, rows: int, path: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        visits(rows).write_csv(source := Path(folder, "visits.csv"))
        script = f'd <- as.data.frame(data.table::fread("visits.csv")); f <- "{path.name}"; {call}'
        result = in_r(script, source, Path(folder))
        shutil.move(result.run_dir / result.files[0], path)


def write_vcf(rows: int, path: Path) -> None:
    random = np.random.default_rng(3)
    calls = pl.Series([f"{call}:{depth}" for call in ("0/0", "0/0", "0/1", "1/1") for depth in range(10, 60)])
    fixed = {"#CHROM": "chr1", "POS": np.arange(1, rows + 1) * 100, "ID": ".", "REF": "A", "ALT": "G", "QUAL": 50}
    fixed |= {"FILTER": "PASS", "INFO": "DP=" + pl.Series(random.integers(900, size=rows)).cast(pl.String)}
    samples = {f"S{number:03}": calls.gather(random.integers(len(calls), size=rows)) for number in range(40)}
    body = pl.DataFrame(fixed | {"FORMAT": "GT:DP"} | samples).write_csv(separator="\t")
    path.write_text(f"##fileformat=VCFv4.2\n{body}")


def write_gct(rows: int, path: Path) -> None:
    genes = [f"ENSG{number:011}" for number in range(rows)]
    frame = pl.DataFrame({"Name": genes, "Description": genes})
    frame = frame.hstack(pl.DataFrame(counts(rows, 200), [f"S{number:03}" for number in range(200)]))
    path.write_text(f"#1.2\n{rows}\t200\n" + frame.write_csv(separator="\t"))


def write_matrix_market(entries: int, path: Path) -> None:
    places = np.arange(entries) * 20 + np.random.default_rng(4).integers(20, size=entries)
    frame = pl.DataFrame([places % 20_000 + 1, places // 20_000 + 1, counts(entries, 1)[:, 0] // 50 + 1])
    head = f"%%MatrixMarket matrix coordinate integer general\n20000 {entries // 1000} {entries}\n"
    path.write_text(head + frame.write_csv(separator=" ", include_header=False))


@dataclass(frozen=True)
class Case:
    extension: str
    write: Callable[[int, Path], object]
    reader: str | None  # R's call, for the path `f`
    size: int = 1_000_000  # also timed at a tenth of this


_EACH_FILE = 'lapply(dir(".", "csv$", recursive = TRUE), read.csv)'
CASES = {
    "visits": Case(".csv", lambda rows, path: visits(rows).write_csv(path), "read.csv(f)", 10_000_000),
    "files": Case("", partial(write_files, 2000), _EACH_FILE, 400),
    "genomes": Case("", partial(write_files, 60_000), _EACH_FILE, 400),
    "columns": Case(".csv", write_wide, "read.csv(f)", 20_000),
    "spss": Case(".sav", partial(write_labelled, "write_sav"), "haven::read_sav(f)"),
    "stata": Case(".dta", partial(write_labelled, "write_dta"), "haven::read_dta(f)"),
    "xpt": Case(".xpt", partial(write_labelled, "write_xport"), "haven::read_xpt(f)"),
    "sas": Case(".sas7bdat", partial(write_in_r, "suppressWarnings(haven::write_sas(d, f))"), "haven::read_sas(f)"),
    "rds": Case(".rds", partial(write_in_r, "saveRDS(d, f)"), "readRDS(f)"),
    "parquet": Case(".parquet", lambda rows, path: visits(rows).write_parquet(path), None),
    "vcf": Case(".vcf", write_vcf, "read.delim(f, skip = 1)", 200_000),
    "gct": Case(".gct", write_gct, "read.delim(f, skip = 2)", 50_000),
    "mtx": Case(".mtx", write_matrix_market, "Matrix::readMM(f)", 10_000_000),
}


def in_r(script: str, data: Path, scratch: Path) -> mergen_sandbox.Result:
    folder = Path(tempfile.mkdtemp(dir=scratch))
    (folder / "script.R").write_text(script)
    result = mergen_sandbox.execute(folder / "script.R", data, out=folder / "run")
    assert result.outcome == "ok", result.error
    return result


def preview(data: Path, cache: Path) -> tuple[float, float]:
    """Seconds and MiB. A process of its own starts it, since a child's peak memory begins at its parent's."""
    command = [str(Path(sys.executable).with_name("mergen-sandbox")), "preview", QUESTION, "--data", str(data)]
    timer = (
        "import resource, subprocess, sys, time; started = time.monotonic(); "
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True); "
        "print([time.monotonic() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024])"
    )
    environment = os.environ | {"XDG_CACHE_HOME": str(cache)}
    done = subprocess.run([sys.executable, "-c", timer, *command], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return tuple(json.loads(done.stdout))


def measure(folder: Path, only: list[str] | None = None) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    print("case           size   R's reader   preview   repeated   peak memory")
    for name, case in CASES.items():
        for size in (case.size // 10, case.size) if not only or name in only else ():
            path = folder / f"{name}-{size}{case.extension}"
            if not path.exists():
                case.write(size, path)
                time.sleep(3)  # a file that has only just changed is hashed each time
            with tempfile.TemporaryDirectory() as scratch:
                # The first command of an installation lists the image's packages.
                visits(80).write_csv(other := Path(scratch, "other.csv"))
                preview(other, Path(scratch))
                (first, memory), (second, _) = (preview(path, Path(scratch)) for _ in range(2))
                script = f'f <- "{path.name}"; cat(system.time({case.reader})[["elapsed"]])'
                plain = f"{float(in_r(script, path, Path(scratch)).stdout):.2f} s" if case.reader else "none"
            print(f"{name:8} {size:10,} {plain:>12} {first:7.2f} s {second:8.2f} s {memory:9.0f} MiB", flush=True)


if __name__ == "__main__":
    measure(Path(sys.argv[1]), sys.argv[2:])
