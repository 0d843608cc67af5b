import pytest

from mergen_sandbox.analysis.restore import AmbiguousScriptError, MapBack
from mergen_sandbox.data.overlay import apply_question
from mergen_sandbox.data.twin.placeholders import placeholders_for
from tests.support.study import write_rows
from tests.support.twins import profile_of


def map_for(labels, question="Count them", name="t.csv"):
    write_rows(name, [["id", "group"], *([f"S{n + 100}", labels[n % len(labels)]] for n in range(6 * len(labels)))])
    profile, real = profile_of(name)
    overlay = apply_question(question, profile, real)
    return MapBack(overlay, real), placeholders_for(overlay.profile).labels[0], overlay


@pytest.mark.parametrize(
    "label", ['a "b" \\n `c` it\'s', "ER+ (50%)", 'x"); stop("injected', "two\nlines", "é $1.x", "if"]
)
def test_any_label_comes_back_as_that_text_wherever_it_stands(run_r, label):
    map_back, (name, _), _ = map_for([label, "zzz"], name='my "data".csv')
    literal = name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    script = f"""d <- read.csv("file_1.csv"); counts <- as.list(table(d$group)) # labelAa
        cat(sum(d$group == "{literal}"), counts$`{literal}`, counts$labelAa, sum(grepl('^labelAa$', d$group)), sum(d$group == r"(labelAa)"),
            sprintf("labelAa %d", 1) == paste(d$group[1], 1))
        stop("line four")"""
    result = run_r(map_back.apply(script).script, ['my "data".csv'])
    assert (result.stdout, result.error.message, result.error.line) == ("6 6 6 6 6 TRUE", "line four", 4)


def test_names_that_r_respells_come_back_respelt():
    map_back, names, _ = map_for(["high dose", "low-dose"])
    assert names == ["labelAa x", "labelAb-x"]
    assert (
        map_back.apply('f("group_labelAb.x_vs_labelAa.x", labelAa.x)').script
        == 'f("group_low.dose_vs_high.dose", high.dose)'
    )


def test_only_placeholders_change():
    map_back, _, _ = map_for(["zork", "quux"])
    script = 'file_1.csv <- read.csv("my_file_1.csv"); labelBa <- "\\d\\u00e9"'
    assert map_back.apply(script).script == script


def test_a_typed_identifier_comes_back():
    map_back, _, overlay = map_for(["zork", "quux"], "Show S103")
    placeholder = overlay.question.split()[1]
    assert map_back.apply(f'd[d$id == "{placeholder}", ]').script == 'd[d$id == "S103", ]'


@pytest.mark.parametrize(
    "call", ['grepl("labelAb", g)', 'g |> str_detect("labelAb")', 'select(d, contains("labelAb"))']
)
def test_a_search_that_would_also_hit_another_label_is_refused(call):
    map_back, _, _ = map_for(["Nonresponder", "responder"])
    with pytest.raises(AmbiguousScriptError, match="--share"):
        map_back.apply(call)
    assert map_back.apply('grepl("^labelAb", g)').script == 'grepl("^responder", g)'


@pytest.mark.parametrize(
    ("question", "script"),
    [("Count each responder", 'grepl("responder", g)'), ("Count", 'for (s in "labelAb") grepl(s, g)')],
)
def test_so_is_one_for_a_typed_label_or_through_a_variable(question, script):
    map_back, _, _ = map_for(["Nonresponder", "responder"], question)
    with pytest.raises(AmbiguousScriptError):
        map_back.apply(script)
    assert map_back.apply('g == "responder"').script == 'g == "responder"'


def test_a_label_in_another_case_comes_back_in_that_case_and_only_digits_give_digits():
    map_back, names, _ = map_for(["Day 7", "Stage II"])
    assert names == ["labelAa1 x", "labelAb x"]
    assert map_back.apply('tolower(g) == "labelab x"').script == 'tolower(g) == "stage ii"'


def test_a_stem_in_another_case_comes_back_but_not_inside_a_word():
    write_rows("t.csv", [["id", "age"], *([f"QZX-{n + 100}", 30 + n] for n in range(12))])
    profile, real = profile_of("t.csv")
    map_back = MapBack(apply_question("Count", profile, real), real)
    assert map_back.apply('systematic <- c("stema-", "SYSTEMATIC")').script == 'systematic <- c("qzx-", "SYSTEMATIC")'
