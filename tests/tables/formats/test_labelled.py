from datetime import date, datetime, time

import polars as pl
import pyreadstat
import pytest

from mergen_sandbox.tables import typed
from mergen_sandbox.tables.formats import read_file
from mergen_sandbox.tables.table import UnreadableError
from tests.support.twins import description_of, profiled, twin_of
from tests.tables.reading import read_in_r, saved, saved_by_r, twin_faults

WRITERS = {"sav": pyreadstat.write_sav, "dta": pyreadstat.write_dta, "xpt": pyreadstat.write_xport}
STUDY = pl.DataFrame(
    {
        "patient_id": [f"{n:05}" for n in range(30)],
        "age": [99.0, *range(41, 70)],
        "smoking": [3.0, 1.0, 2.0, 1.0, 7.0, None] * 5,
        "visit_date": [date(2020, 1, 1 + n) for n in range(30)],
        "admitted": [datetime(1959, 5, 1 + n, 8, 30) for n in range(30)],
    }
)
LABELS = {"age": {99: "Refused"}, "smoking": {1: "never", 2: "former", 3: "current", 4: "Zzyzx pipe"}}


def study(extension, frame=STUDY):
    options = {} if extension == "xpt" else {"variable_value_labels": LABELS}
    WRITERS[extension](frame, str(path := saved(f"s.{extension}")), column_labels={"age": "Age at entry"}, **options)
    return path


def test_types_and_labels_are_the_same_in_the_file_and_its_twin(run_r):
    codebook = {"columns": {"smoking": {"show_labels": ["never", "former", "current"]}}}
    found = [file[0] for file in read_in_r(run_r, [study(extension) for extension in WRITERS], codebook=codebook)]
    for real, twin in found:
        assert twin_faults(real, twin) == []
        assert (real["patient_id"][1], real["age"][:2]) == ("00001", [99, 41])
        assert (real["visit_date"][1], real["admitted"][1]) == ("2020-01-02", "1959-05-02 08:30:00")
        assert None not in [*twin["visit_date"], *twin["admitted"]]
    for real, twin in found[:2]:
        assert real["smoking"][:6] == ["current", "never", "former", "never", "7", None]
        assert real.levels_of("smoking") == ["never", "former", "current", "Zzyzx pipe", "7"]
        assert twin.levels_of("smoking")[:3] == ["never", "former", "current"]
        assert len(twin.levels_of("smoking")) == 5


def test_the_profile_has_the_cells_that_r_reads(run_r, convert):
    files = saved_by_r(
        run_r,
        """library(haven)
        id <- data.frame(patient_id = paste0("P", 1:12))
        write_dta(cbind(id, pain = labelled(rep(c(1, 2, tagged_na("a")), 4), c(mild = 1, severe = 2, refused = tagged_na("a")))), "tagged.dta")
        write_sav(cbind(id, pain = labelled_spss(rep(c(1, 2, 9), 4), c(mild = 1, severe = 2, refused = 9), na_values = 9)), "user.sav")
        write_sav(cbind(id, pain = labelled(rep(c("m", "s", "s"), 4), c(mild = "m", severe = "s")), at = hms::hms(3600 * 1:12)), "text.zsav", compress = "zsav")
        saveRDS(cbind(id, pain = labelled(rep(c(1, 2, NA), 4), c(mild = 1, severe = 2))), "kept.rds")""",
    )
    paths = list(files.values())
    for path, [(real, twin)] in zip(paths, read_in_r(run_r, paths, convert), strict=True):
        table = profiled(path, run_r=convert).real.tables[0, 0]
        assert [[cell or "<NA>" for cell in column] for column in real.columns] == [table.cells[:, n].texts() for n in range(table.width)]  # fmt: skip
        assert (real["pain"][:2], twin_faults(real, twin)) == (["mild", "severe"], [])


def test_labels_are_withheld_until_they_are_approved():
    path = study("sav")
    assert not {"Zzyzx", "entry"} & set(description_of(path).replace('"', " ").split())
    offered = {(each.what, each.text) for each in profiled(path).decisions if not each.ground}
    assert {("description", "Age at entry"), ("label", "Zzyzx pipe")} <= offered
    codebook = {"columns": {"age": {"description": "Age at entry"}, "smoking": {"show_labels": ["Zzyzx pipe"]}}}
    about = pyreadstat.read_sav(str(twin_of(path, codebook=codebook)[0]), metadataonly=True, output_format="polars")[1]
    assert about.column_names_to_labels["age"] == "Age at entry"
    assert about.variable_value_labels["smoking"][4] == "Zzyzx pipe"


def test_withheld_names_are_valid_in_the_twin():
    frame = pl.DataFrame({"_qzx": [1.0] * 9, "baseline_weight_qzx_xzq_zqx_qxz": [2.0] * 9})
    pyreadstat.write_dta(frame, str(path := saved("s.dta")))
    assert read_file("t.dta", twin_of(path)[0]).tables[0].names == ["column_X1", "column_X2"]


@pytest.mark.parametrize("extension", WRITERS)
def test_a_file_is_read_in_parts_or_refused_from_its_header(monkeypatch, extension):
    monkeypatch.setattr(typed, "CELLS_IN_A_PART", 1)
    path = study(extension, pl.concat([STUDY] * 40).with_columns(age=pl.int_range(1200).cast(pl.Float64)))
    assert read_file(path.name, path).tables[0].cells.values[:, 1].tolist() == list(range(1200))
    monkeypatch.setattr(typed, "MOST_CELLS", 5000)
    with pytest.raises(UnreadableError, match="more than 5,000 cells"):
        read_file(path.name, path)


def test_damage_that_crashes_the_library_is_refused():
    content = bytearray((path := study("sav")).read_bytes())
    content[180] = 255  # the first variable's width
    path.write_bytes(content)
    with pytest.raises(UnreadableError, match="damaged"):
        read_file(path.name, path)


def test_a_transport_file_of_several_data_sets_is_refused():
    content = (path := study("xpt")).read_bytes()
    path.write_bytes(content + content[240:])
    with pytest.raises(UnreadableError, match="several data sets"):
        read_file(path.name, path)


def test_times_of_day_stay_times(run_r):
    frame = pl.DataFrame({"patient_id": [f"P{n}" for n in range(12)], "time": [time(8 + n, 15) for n in range(12)]})
    pyreadstat.write_sav(frame, str(path := saved("s.sav")))
    [[(real, twin)]] = read_in_r(run_r, [path])
    assert (real["time"][0], twin.class_of("time"), None in twin["time"]) == ("08:15:00", "hms", False)


@pytest.mark.parametrize("extension", WRITERS)
@pytest.mark.parametrize(("cores", "rows"), [(4, 1), (4, 3), (3, 24), (2, 47), (4, 96)])
def test_readers_that_take_turns_give_each_row_once_and_in_order(monkeypatch, extension, cores, rows):
    monkeypatch.setattr(typed, "CELLS_IN_A_PART", 1)
    monkeypatch.setattr("os.cpu_count", lambda: cores)
    path = study(extension, pl.concat([STUDY] * 4).head(rows).with_columns(age=pl.int_range(rows).cast(pl.Float64)))
    assert read_file(path.name, path).tables[0].cells.values[:, 1].tolist() == list(range(rows))
