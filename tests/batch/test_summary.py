import csv
from pathlib import Path

import pytest

from mergen_sandbox.batch.summary import BatchResult, JobSummary, write_summary


@pytest.mark.parametrize("delimiter", ",;")
@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", " =1", "a;=1+1", 'a;"=1+1'])
def test_no_cell_is_a_formula_whichever_separator_a_spreadsheet_assumes(text, delimiter):
    write_summary(BatchResult(Path.cwd(), [JobSummary(text, "error", error=text)]))
    with Path("summary.csv").open(newline="") as file:
        cells = [cell for row in csv.reader(file, delimiter=delimiter) for cell in row]
    assert not [cell for cell in cells if cell.lstrip('" ').startswith(tuple("=+-@"))]


@pytest.mark.parametrize(
    ("outcomes", "code"),
    [("ok", 0), ("ok timeout", 1), ("error refused", 2), ("refused not_run", 3), ("ok infrastructure", 3)],
)
def test_the_exit_code_tells_failed_analyses_from_unfinished_ones(outcomes, code):
    assert BatchResult(Path(), [JobSummary(name, name) for name in outcomes.split()]).exit_code == code
