"""Outputs as R prints them, against an invented cohort. No container is needed."""

import csv
import random
from pathlib import Path

import pytest

from mergen_sandbox.checks.data import Data
from mergen_sandbox.checks.engine import Output, check_outputs
from mergen_sandbox.policy.schema import DataClass
from mergen_sandbox.policy.thresholds import Thresholds
from mergen_sandbox.private.codebook import Codebook, Entry
from mergen_sandbox.private.profiling.build import build_profile
from mergen_sandbox.private.release import Release
from mergen_sandbox.records.evidence import Evidence, Note
from mergen_sandbox.tables.formats import read_file

HEADER = ["id", "code", "arm", "ward", "sex", "age", "days", "cost", "admitted", "visit"]
SCRIPT = "d <- read.csv('cohort.csv'); table(d$arm, d$ward); d$age; d$days; d$cost; d$sex"


def person(n):
    draw = random.Random(n)
    ward = "Quillon" if n <= 5 else "Brevick" if n <= 25 else "Tarmouth"
    facts = [draw.randint(20, 89), draw.randint(10, 3000), 900_000 if n == 9 else draw.randint(100, 900)]
    return [
        n,
        f"QX-{7000 + n}",
        ["Zorvax", "Plimmer"][n % 2],
        ward,
        n // 2 % 2,
        *facts,
        f"2021-{1 + n % 12:02}-{1 + n % 28:02}",
    ]


PEOPLE = [person(n) for n in range(1, 301)]


@pytest.fixture(scope="module")
def cohort(tmp_path_factory):
    """Each person has two rows."""
    path = tmp_path_factory.mktemp("cohort") / "cohort.csv"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([HEADER, *([*row, visit] for row in PEOPLE for visit in (1, 2))])
    files = {"cohort.csv": read_file("cohort.csv", path)}
    return lambda **book: Data.of(
        build_profile(files, Release(codebook=Codebook(person=["id"], **book))).profile, files
    )


@pytest.fixture(scope="module")
def data(cohort):
    return cohort()


@pytest.fixture
def check(data):
    def run(text, name="out.txt", *, notes=(), script=SCRIPT + "; unique(d)", data=data, **rules):
        Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
        evidence = Evidence(
            is_complete=True, notes=[Note(kind=k, value=v, size=n, subject="".join(s)) for k, v, n, *s in notes]
        )
        [item] = check_outputs(
            [Output(name, Path(name))], data, Thresholds.of(DataClass(rank=1, **rules)), script, evidence
        )
        assert "a fault in" not in str(item.reasons)
        return item

    return run


def rows(columns, people, names=None):
    return "".join(
        ",".join(map(str, row)) + "\n"
        for row in [names or columns, *([p[HEADER.index(c)] for c in columns] for p in people)]
    )


TABLE_ONE = (
    ',Zorvax,Plimmer\nN,150,150\n"Age, mean (SD)",54.1 (19.2),55.0 (20.3)\nMale,75 (50.0%),75 (50.0%)\nStage 4,{}\n'
)


def test_counts_that_equal_patients_numbers_are_no_alarm_and_small_cells_are(check):
    assert check(TABLE_ONE.format("30 (20.0%),12 (8.0%)"), "t.csv").verdict == "pass"
    item = check(TABLE_ONE.format("3 (2.0%),6 (4.0%)"), "t.csv")
    assert (item.verdict, item.reasons) == ("fail", ["Counts under 8: 3 (Stage 4, Zorvax); 6 (Stage 4, Plimmer)."])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("all.csv", rows(HEADER[:-1], PEOPLE)),
        ("shuffled.csv", rows(["days", "sex", "age"], random.Random(1).sample(PEOPLE, 40))),
        ("renamed.csv", rows(["age", "days", "cost"], PEOPLE[50:54], ["a", "b", "c"])),
        ("one_column.csv", rows(["age"], PEOPLE[:30])),
        ("vector.txt", "[1] " + " ".join(str(p[6]) for p in PEOPLE[:9])),
        ("sentences.txt", "".join(f"Aged {p[5]}, followed {p[6]} days, billed {p[7]}\n" for p in PEOPLE[20:24])),
        (
            "printed.txt",
            "    age days cost\n" + "".join(f"{p[0]:<3}{p[5]:>4}{p[6]:>5}{p[7]:>5}\n" for p in PEOPLE[40:43]),
        ),
        ("list.json", str([{"age": p[5], "days": p[6]} for p in PEOPLE[:6]]).replace("'", '"')),
    ],
    ids=lambda value: value if len(value) < 20 else "",
)
def test_rows_about_individuals_fail(check, name, text):
    item = check(text, name)
    assert item.verdict == "fail" and item.reasons[0].startswith("Rows or values of individuals")


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("3 patients had a relapse", "Counts under 8: 3"),
        ("Relapses: 3 (1.0%)", "Counts under 8: 3"),
        ("Beta blocker use in 4/150", "Counts under 8: 4"),
        ("\n  a   b   c \n150   2 148 \n", "Counts under 8: 2 (b)"),
        ("   grade\nsex   1   2\n  0 145   5\n  1 100  50\n", "Counts under 8: 5"),
        ("group,n,mean\nA,3.000,61.25\nB,297.000,55.50\n", "Counts under 8: 3.000"),
        ("Alive: 297 (99.0%)", "worked out: 3 are not among 297"),
        ("148 of 150 were alive", "worked out: 2 are not among 148"),
        ("group,n\nA,200\nB,[REDACTED]\nC,96\nTotal,300\n", "worked out: 4 from the total 300"),
        ("group,n\nA,200\nC,96\nTotal,300\n", "worked out: 4 from the total 300"),
        ("group,n\nA,200\nB,<8\nC,96\n\nUsed: 300 patients", "worked out: 4 that are left from 300"),
        ("g,x,y,Total\nA,<8,*,60\nB,*,40,90\nC,50,100,150\nTotal,*,197,300\n", "worked out: 3 from the total 60"),
        ("group,n\nA,<8 (1.3%)\nB,<8 (2.0%)\n", "worked out: from the share 1.3%"),
        ("arm,n,died_pct\nZorvax,150,2.0\nPlimmer,150,20.0\n", "worked out: 3 from 2.0"),
        ("band,deaths,pyears,rate_per_100py\nthin,3,703,0.4\nthick,22,303,7.3\n", "Counts under 8: 3"),
        ("band,n,deaths per 100k\nyoung,48,4167\nold,188,5851\n", "worked out: 2 from 4167"),
        ("band,pyrs,rate per 1000\nyoung,703,4.3\nold,303,72.6\n", "worked out: 3 from 4.3"),
        ("band,expected,SMR\na,1.48,1.35\nb,2.61,1.15\nc,3.05,2.29\nd,5.91,1.86\n", "worked out: 2 from"),
        ("band,controls,ratio\na,115,0.009\nb,90,0.1\nc,67,0.284\nd,31,0.419\n", "worked out: 1 from 0.009"),
        ("ward,visits\nQuillon,10\nBrevick,40\n", "10 (Quillon, visits) is of 5 people"),
        ("ward,mean_age\nQuillon,61.2\nBrevick,55.1\n", "fewer than 8 people: 61.2"),
        ("Age ranged from 20 to 89", "Minima or maxima"),
        ("   Min. 1st Qu.  Median    Max. \n     20      38      55      89 \n", "20 (Min.); 89 (Max.)"),
        ("  0%  50% 100% \n  20   55   89 \n", "Minima or maxima"),
        ("Residual standard error: 1.2 on 6 degrees of freedom", "Fewer than 10 residual degrees of freedom: 6"),
        ("t = 1.2, df = 8.5, p-value = 0.26", "residual degrees of freedom: 8.5"),
        (" time n.risk survival\n  365    120     0.80\n  730      5     0.31\n", "Fewer than 8 at risk"),
        (" time n.risk survival\n  365    120     0.80\n  400    118     0.79\n", "from 120 to 118"),
        (f"ward,total_cost\nBrevick,{2 * sum(p[7] for p in PEOPLE[5:25])}\n", "Two people hold over 90%"),
        ("See QX.7012 again", "people have: QX-7012"),
        ("Patient 217 did worst", "Identifiers: 217"),
        ("First admitted on 2021-02-02", "dates that fewer than 8 people have: 2021-02-02"),
    ],
)
def test_what_breaks_a_rule_fails_and_says_why(check, text, reason):
    item = check(text)
    assert item.verdict == "fail" and reason in " ".join(item.reasons)


@pytest.mark.parametrize(
    "text",
    [
        "Used: 300 patients\nLeft out: 0",
        "Of 300 patients, 120 (40.0%) had stage 3 disease at week 4",
        "group,n\nA,200\nB,<8\nC,<8\nD,90\n",
        "group,n\nA,200\nB,[REDACTED]\nC,96\nTotal,296\n",
        "ward,n\nQuillon,[REDACTED]\nBrevick,[REDACTED]\nTarmouth,275\n",
        "arm,sex,n\nZorvax,0,75\nZorvax,1,75\nPlimmer,0,75\nPlimmer,1,75\n",
        "   grade\nsex   1   2\n  0 100  50\n  1 120  30\n",
        "X-squared = 3.2, df = 4, p-value = 0.52\nn = 300",
        "[1] TRUE\nWelch Two Sample t-test\n150 patients had at least one visit",
        "5-year survival was 61.2% (95% CI 55.0-67.1), with 140 at risk",
        "            Estimate Std. Error Pr(>|t|)    \n(Intercept)   1.3682     0.0142   <2e-16 ***\n"
        "armZorvax     0.6707     0.3258   0.0396 *  \n\nResidual deviance: 222.8 on 298 degrees of freedom\n"
        "Number of Fisher Scoring iterations: 4\n",
        "n= 300, number of events= 152\n\nLikelihood ratio test= 111.2  on 6 df,   p=<2e-16\n"
        "Wald test            = 118.8  on 6 df,   p=<2e-16\nScore (logrank) test = 126.7  on 6 df,   p=<2e-16\n",
        "band,ncases,ncontrols,crude_or\nlow,29,186,1\nhigh,45,40,7.22\n",
        "band,n,deaths,pyears,rate_per_100py\nthin,109,13,703,1.8\nthick,191,22,303,7.3\n",
        "model,n,parameters,AIC\nsmall,300,3,2198.1\nlarge,300,5,2048.6\n",
        "gene,mutated,freq\nGENEA,95,0.317\nGENEB,12,0.04\n",
        "Active: 531 of 2,567 (20.7%) were ill\nNot active: 304 of 2,505 (12.1%) were ill\n",
        "Pearson's X^2: Rao & Scott adjustment\nn = 300",
        "gene,mutated,pct\nGENEA,95,49.5\nGENEB,12,6.2\n",
        "organ,Zorvax,Plimmer\nheart,22,25\neye,[REDACTED],[REDACTED]\nskin,47,61\n",
        "band,stays,deaths_per_1000\nyoung,112,107.1\nold,188,58.5\n",
        "arm,Tarmouth,Brevick\nZorvax,20,18\nPlimmer,130,125\n",
        "code,patients\n4019,36\n4280,35\n2500,33\n5849,28\n",
        "site,evaluable,stable\nnorth,104,92\nsouth,96,96\n",
        "group,N,Observed\nrx=a,105,68\nrx=b,100,61\nrx=c,95,23\n",
        "year,events\n1,86\n2,135\n3,151\n4,170\n",
        "oxygen,resp_rate.n,resp_rate.mean\nnone,86,19.5\nsome,28,22.9\n",
        "n = 300\n    exp(coef) exp(-coef)\nage    1.0172     0.9831\nsex    0.5986     1.6707\n",
        "1. Coughs, in 213 cases\n2. Colds, in 97 cases\n",
        "F(3, 96) = 6.78, adjusted R2 = 0.15",
        "n = 300\nAbsolute risk reduction 7.8%",
        "Randomised: 300\nIn the first arm: 151 patients\nIn the second: 149 patients\n",
    ],
)
def test_what_describes_only_large_groups_passes(check, text):
    assert check(text).verdict == "pass", check(text).reasons


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("mean.txt", "Mean age: 54.6"),
        ("bare.txt", "[1] 3"),
        ("flow.txt", "Patients: 300\nWith consent: 280 patients\nWith a scan: 279 patients\n"),
        ("subset.txt", "Women: 90\nAfter dropping smokers: 87 women\n"),
        ("parts.csv", "group,n\nDiabetes,40\n  mild,34\n  severe,*\n"),
        ("parts.txt", "Diabetes: 40 patients\nOf whom on insulin: 36 patients\n"),
        ("rates.csv", "band,stays,deaths_per_1000\nyoung,48,41.7\nold,188,58.5\n"),
        ("stable.csv", "site,evaluable,stable\nnorth,84,83\nsouth,80,80\n"),
        ("helped.csv", "site,women,helped\nnorth,160,157\nsouth,140,101\n"),
        ("sets.csv", "set,Zorvax,Plimmer\nFull,150,150\nPer protocol,146,131\n"),
        ("so_far.csv", "year,events\n1,86\n2,135\n3,151\n4,155\n"),
        ("bounds.csv", "bound,count\nbelow 140,101\nbelow 160,120\nbelow 180,124\n"),
        ("ranked.csv", "rank,count\n1,42\n2,29\n3,17\n"),
        ("drinks.csv", "n,total_drinks,mean_drinks\n16,58,4.5\n"),
        ("rest.txt", "The population (N = 254) lived in town (230) or on farms (23)."),
        ("these.txt", "Of 300 babies, 159 were light. Most of these (154) were only a little so."),
        ("either.csv", "pair,n_a,n_b,n_either\nfirst,52,20,70\nsecond,52,48,82\n"),
        ("codes.txt", "Seen once: 20020, 20280, 20510, 24220, 27739, 34591"),
        ("fraction.txt", "It was found in 24 patients; three quarters of them had the mild kind."),
        ("flow.csv", "step,count\nscreened,300\neligible,260\ntreated,255\n"),
        ("words.txt", "We left out three older patients"),
        ("word.txt", "Deaths: Two"),
        ("words.csv", "group,n\nA,200\nB,four\n"),
        ("value.txt", f"A woman in her {PEOPLE[0][5]}s"),
        ("response.csv", "arm,N,PR,SD\nZorvax,150,40,3\nPlimmer,150,35,60\n"),
        ("each.csv", "visits,mean_dose\n20,1.5\n31,2.5\n"),
        ("count.txt", f"Count of days: {PEOPLE[0][6]}"),
        ("scores.csv", "score,arm\n9.12,Zorvax\n8.77,Plimmer\n"),
        ("traits.csv", "Gender,Outcome\nwoman,died\nman,lived\nwoman,died\n"),
        ("traits.txt", "woman died\nman lived on\n" * 5),
        ("label.txt", "Nobody on Quillon"),
        ("model.rds", b"\x1f\x8b\x08\0"),
        ("plot.png", b"\x89PNG\r\n\x1a\n"),
        ("page.html", "<p>Fine</p>"),
        ("damaged.xlsx", "no workbook"),
        ("long.txt", "Fine\n" * 70_000),
    ],
    ids=lambda value: value if "." in str(value)[-6:] else "",
)
def test_what_cannot_be_told_is_for_review(check, name, content):
    assert check(content, name).verdict == "review"


def test_a_count_in_words_is_no_result_if_the_script_spells_it_out(check):
    assert check("There is one row each", script='cat("There is one row each")').verdict == "pass"


def test_a_number_word_is_a_count_anywhere_if_the_script_can_pick_it(check):
    text, script = "It was found in two of those examined", 'cat("It was found in", c("one", "two")[k], "of those")'
    assert check(text, script=script).verdict == "review"


def test_a_figure_for_each_patient_is_no_patients_number(check):
    assert check("Median visits per patient: 5\nn = 300", notes=[("summary", 5, 300)]).verdict == "pass"


@pytest.mark.parametrize(
    ("text", "extreme"),
    [
        ("Followed for a median of 8.4 months, and for up to 33.6 months", 1022),
        ("Of 600 visits, one person made 2.67%", 16),
        ("A median of 8.4 months, but as soon as day 9", 9),
    ],
)
def test_an_extreme_does_not_pass_in_another_unit_or_as_a_name(check, text, extreme):
    script, notes = f"{SCRIPT}; unique(d); d$days / 30.44", [("summary", 255.5, 300)]
    reasons = check(text, script=script, notes=[*notes, ("extreme", extreme, 1)]).reasons
    assert "maxim" in " ".join(reasons)


def test_the_largest_count_is_somebodys_own_only_in_a_table_of_people(check):
    text, largest = "Of 600 visits, the largest share was 2.67%", ("extreme", 16, 1, "visits$n")
    assert "maxim" not in " ".join(check(text, notes=[largest]).reasons)
    assert "maxim" in " ".join(check(text, notes=[largest, ("rows", 300, 300, "id")]).reasons)


def test_a_count_of_those_without_a_value_is_not_that_value(check):
    assert check(f"Excluded with no age: {PEOPLE[0][5]} patients").verdict == "pass"


def test_a_decimal_comma_is_read_as_one(check):
    verdicts = [check("Diabetes: 4,9 %", notes=[("share", 0.049, size)]).verdict for size in (15, 2)]
    assert verdicts == ["pass", "fail"]


def test_a_limit_that_rounds_to_one_is_no_count_but_a_row_of_counts_is(check):
    estimates, notes = "term,HR,lower,upper\nsex,0.71,0.56,0.91\ndays,1.04,0.84,1.29\n", [("model", 300, 296)]
    assert check(estimates + "age,1.01,1,1.02\n", "t.csv", notes=notes).verdict == "pass"
    assert check(estimates + "relapsed,40,1,39\n", "t.csv", notes=notes).verdict != "pass"


@pytest.mark.parametrize(("share", "verdict"), [("0.999", "review"), (".001", "review"), ("0.95", "pass")])
def test_a_percentile_between_the_two_outermost_values_does_not_pass(check, share, verdict):
    script, notes = f"{SCRIPT}; unique(d); quantile(d$days, c(0.5, {share}))", [("summary", 2871.35, 300)]
    assert check("point,days\nupper end,2871.35\n", "t.csv", notes=notes, script=script).verdict == verdict


def test_the_runners_notes_tell_how_many_are_behind_a_figure(check):
    def verdict(text, *notes):
        return check(text, notes=notes).verdict

    assert [verdict("[1] 54.64", ("summary", 54.6412, size)) for size in (300, 4)] == ["pass", "fail"]
    assert [verdict("Died: 2.5%", ("share", 0.025, size)) for size in (15, 3)] == ["pass", "fail"]
    assert [verdict("Maximum score: 10", ("extreme", 10, size)) for size in (40, 1)] == ["pass", "fail"]
    assert verdict("n,lo,hi\n300,13.4,82.1\n", ("extreme", 82.1, 1)) == "fail"
    assert [verdict("Odds ratio 1.85", ("model", 300, size)) for size in (290, 7)] == ["pass", "fail"]
    assert [verdict("Results: 12 rows", ("rows", 12, size, "id")) for size in (12, 6)] == ["pass", "fail"]


def test_a_rate_is_traced_to_its_count_by_the_scripts_factor(check):
    script = f"{SCRIPT}; unique(d); 1e4 * mean(d$sex)"
    assert check("band,n,crude\nyoung,48,416.7\nold,188,585.1\n", "t.csv", script=script).verdict != "pass"
    verdicts = [
        check("Deaths: 416.7 in ten thousand", script=script, notes=[("share", 1 / 24, size)]).verdict
        for size in (12, 2)
    ]
    assert verdicts == ["pass", "fail"]


def test_rows_are_not_taken_for_people(check):
    assert [check(f"Results: {n} rows", script=SCRIPT).verdict for n in (12, 16)] == ["review", "pass"]


def test_the_thresholds_are_the_classs(check):
    table = "group,n\nA,9\nB,0\nC,200\n"
    assert check(table).verdict == "pass"
    assert check(table, min_cell=10).reasons == check(table, min_group=10).reasons == ["Counts under 10: 9 (A, n)."]
    assert check(table, allow_zero_cells=False).reasons == ["Empty cells: 0 (B, n)."]
    assert check("t = 1.2, df = 15, p = 0.26", min_degrees_of_freedom=20).verdict == "fail"


def test_an_approved_label_is_not_mentioned(check, cohort):
    approved = cohort(columns={"ward": Entry(show_labels=["Quillon", "Brevick"])})
    assert check("Quillon and Brevick").withheld_values == ["Quillon", "Brevick"]
    assert check("Quillon and Brevick", data=approved).reasons == []


def test_a_small_difference_between_two_outputs_is_found(data):
    outputs = [
        Output(name, text=f"band,n\nyoung,{young}\nold,{old}\n")
        for name, young, old in [("all", 40, 90), ("men", 38, 50)]
    ]
    items = check_outputs(outputs, data, Thresholds.of(DataClass(rank=1)), "count(unique(d))", Evidence())
    assert [(item.verdict, item.reasons[0][:7]) for item in items] == [("review", "Differs")] * 2


def test_no_text_trips_the_checks_and_a_small_count_never_passes_among_it(check):
    draw = random.Random(5)
    pieces = [
        *"\n\n\n   ,,;|\t()[]%/<-=\"'é$~",
        "[1] ",
        "1e999",
        "0",
        "12",
        "3.5",
        "n",
        "age",
        "Zorvax",
        "NA",
        "Total",
        "9" * 50,
    ]
    for _ in range(300):
        noise = "".join(draw.choices(pieces, k=draw.randint(0, 60)))
        check(noise, draw.choice(["a.csv", "a.json", "a.tsv"]), notes=[("share", 0.12, 3), ("count", 0, 0)])
        assert check(f"{noise}\n\nRelapses were seen in 3 patients.\n\n{noise}").verdict == "fail"
