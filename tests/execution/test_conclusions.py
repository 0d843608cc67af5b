import pytest

from mergen_sandbox.execution.conclusions import doubts_about_answer
from mergen_sandbox.execution.result import Execution, Part
from mergen_sandbox.records.answer import statements_in


@pytest.mark.parametrize(
    ("script", "printed", "doubts"),
    [
        ('cat("Answer: it is", m, "without NA values")', "Answer: it is 3 without NA values", []),
        ('sprintf("Answer: it is %.1f without NA values", m)', "Answer: it is NA without NA values", ["missing_answer"]),
        ('sprintf("Answer: %d/%d died", k, n)', "Answer: NA/120 died", ["missing_answer"]),
        ('sprintf("Answer: a %f-fold rise", k)', "Answer: a NaN-fold rise", ["missing_answer"]),
        ('cat("Answer:", name, "is highest")', "Answer: NA-2 is highest", []),
        ('cat("Answer: The median is", NULL)', "Answer: The median is \n", ["unprinted_answer"]),
        ('cat("Answer: The table is"); print(d)', "Answer: The table is\n  a\n1 5\n", []),
        ('cat("Answer:", NULL)', "Answer:\n", ["unprinted_answer"]),
    ],
)  # fmt: skip
def test_only_a_computed_na_is_a_missing_answer(script, printed, doubts):
    execution = Execution("ok", parts=[Part("output", printed)])
    assert [each.kind for each in doubts_about_answer(execution, script)] == doubts


def test_an_answer_loses_only_the_quotes_that_print_adds():
    assert statements_in('Answer: it is "HOME"\n[1] "Answer: 3"', "answer") == ['it is "HOME"', "3"]
