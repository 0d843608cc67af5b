import pytest

from mergen_sandbox.agent.requested_files import unwritten_files
from mergen_sandbox.execution.result import Execution


@pytest.mark.parametrize(
    ("question", "script", "files", "missing"),
    [
        ('Save the lengths as "lengths.csv", with two columns.', "write.csv(d)", [], ["lengths.csv"]),
        ("Export it to a.xlsx. Then save the plot as b.PNG", "", ["outputs/b.PNG"], ["a.xlsx"]),
        ("Save it as out.csv", 'if (nrow(d)) write.csv(d, "out.csv")', [], []),
        ("Save it as out.csv", 'write.csv(d, paste0("out", ".csv"))', ["outputs/out.csv"], []),
        ("Write down the mean age in visits.csv", "", [], []),
        ("Save nothing. Compare it to visits.csv", "", [], []),
    ],
)
def test_a_file_that_was_asked_for_must_be_written(question, script, files, missing):
    findings = unwritten_files(question, script, Execution("ok", files=files))
    assert [each.text.split()[4].rstrip(",") for each in findings] == missing
    assert all(each.send_back for each in findings)


def test_a_script_that_failed_is_not_blamed_for_its_files():
    assert unwritten_files("Save it as out.csv", "", Execution("error")) == []
