import pytest

from mergen_sandbox.private import mentions
from mergen_sandbox.private.mentions import find_mentions
from tests.support.study import write_rows
from tests.support.twins import profile_of


def found_in(searchable, question):
    return {question[slice(*each.span)] for each in find_mentions(question, searchable)}


@pytest.mark.parametrize(("common", "rare"), [("88001", "77319{}"), ("ab123x", "zq{}7y")])
def test_a_value_in_most_rows_does_not_crowd_out_rare_ones(common, rare):
    rares = [rare.format(n) for n in range(10, 22)]
    notes = [f"seen under {common} at check {n}" for n in range(45_000)]
    notes[-len(rares) :] = [f"her son is {each} they say" for each in rares]
    real = profile_of(write_rows("t.csv", [["patient", "notes"], *([f"P{n}", note] for n, note in enumerate(notes))]))[
        1
    ]
    assert found_in(real.searchable, " and ".join([common, *rares])) >= set(rares)


def test_a_code_is_found_in_any_case_but_not_within_a_longer_one():
    notes = ["filed as AB123X today", "filed as zq123yy today", *(f"all is well at check {n}" for n in range(30))]
    real = profile_of(write_rows("t.csv", [["patient", "notes"], *([f"P{n}", note] for n, note in enumerate(notes))]))[
        1
    ]
    assert found_in(real.searchable, "Compare ab123x, Ab123X and zq123y") == {"ab123x", "Ab123X"}


@pytest.mark.parametrize(
    ("question", "is_searched"),
    [("Is Vexley well?", True), ("Drop pt 0412", True), ("Drop patient 412", True), ("Plot the mean level", False)],
)
def test_the_index_clears_only_questions_in_which_nothing_would_be_found(monkeypatch, question, is_searched):
    rows = [[f"PT-04{n:02}", n, f"all is well at check {n}"] for n in range(30)]
    rows[7][2] = "all is well says her son Vexley"
    searchable = profile_of(write_rows("t.csv", [["patient", "level", "notes"], *rows]))[1].searchable
    without = found_in(searchable, question)
    searchable.index = mentions.index_of(searchable)
    if not is_searched:
        monkeypatch.delattr(mentions, "_Finder")
    assert (found_in(searchable, question), bool(without)) == (without, is_searched)


def test_a_japanese_name_in_a_note_is_found_and_the_words_around_it_are_not():
    notes = ["患者の息子は鈴木一郎です 検体を送付", *(f"経過は良好です 第{n}回の検査を実施しました" for n in range(30))]
    real = profile_of(write_rows("t.csv", [["patient", "notes"], *([f"P{n}", note] for n, note in enumerate(notes))]))[
        1
    ]
    assert max(found_in(real.searchable, "鈴木一郎の検査を教えて"), key=len) == "鈴木一郎"
    assert found_in(real.searchable, "患者の検査の回数は") == set()
