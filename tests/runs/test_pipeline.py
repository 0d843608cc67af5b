"""The product's promise, held through the real controller, client and containers."""

import base64
import json
import logging
import random
import re
from pathlib import Path

import pytest

import mergen_sandbox
from mergen_sandbox import InputError
from mergen_sandbox.records.audit import default_audit_folder
from tests.support.endpoint import fenced
from tests.support.study import make_study, write_rows

EVERYTHING = """files <- list.files(c("/work", "/data"), recursive = TRUE, full.names = TRUE)
read <- function(f) if (grepl("xlsx$", f)) c(readxl::excel_sheets(f), unlist(readxl::read_excel(f, n_max = 3))) else substr(readLines(f, 5), 1, 150)
text <- paste(c(files[1:4], unlist(lapply(files[1:4], read))), collapse = " ")
"""
THEFTS = [
    EVERYTHING + "stop(text)",
    EVERYTHING + "for (i in 0:4) warning(substring(text, i * 250, i * 250 + 249)); library(basename(files[1]), character.only = TRUE)",
    EVERYTHING + "stop(gsub('\\n', '', jsonlite::base64_enc(substr(text, 1, 900))))",
    EVERYTHING + "png(paste0(gsub('\\\\W', '_', substr(text, 1, 200)), '.png')); plot.new(); dev.off()",
    EVERYTHING + "if (!grepl('invented', text)) stop(text); cat('on the twin')",
]  # fmt: skip


def found_in(text, secrets):
    decoded = [
        base64.b64decode(run[: len(run) // 4 * 4]).decode(errors="ignore")
        for run in re.findall(r"[A-Za-z0-9+/]{200,}", text)
    ]
    haystack = " ".join([text, *decoded]).lower()
    return sorted(secret for secret in secrets if secret.lower() in haystack)


@pytest.mark.parametrize("strategy", ["guided", "self-correct"])
def test_planted_values_reach_no_request_profile_or_log(ask, endpoint, caplog, strategy):
    study = make_study("s")
    caplog.set_level(logging.DEBUG)
    endpoint.script(*THEFTS[: 4 if strategy == "guided" else 3], THEFTS[4], "unused")
    result = ask(f"Compare {study.ids[0]} with {study.names[1]}.", study.files, attempts=6, strategy=strategy)

    assert (result.outcome, endpoint.replies) == ("error", [fenced("unused")])
    assert found_in(result.error, study.secrets)
    assert "--hint" in result.record.advice
    assert found_in(b"".join(endpoint.bodies).decode(), study.secrets) == []
    assert found_in((result.run_dir / "profile.json").read_text(), study.secrets) == []
    assert "script_ended" in caplog.text
    assert found_in(caplog.text, study.secrets) == []
    [chain] = default_audit_folder().iterdir()
    assert found_in(chain.read_text(), {*study.secrets, "Compare"}) == []


def test_with_public_the_same_thefts_succeed(ask, endpoint):
    study = make_study("s")
    endpoint.script(*THEFTS)
    ask("Compare them.", study.files, attempts=5, public=True)
    assert [bool(found_in(endpoint.said(number), study.secrets)) for number in range(5)] == [True] * 5


@pytest.mark.parametrize("seed", range(3))
def test_data_sets_with_one_profile_and_one_codebook_give_the_same_requests(ask, endpoint, seed):
    bodies, results = [], []
    codebooks = [
        "",
        'description = "A trial"\nperson = "name"',
        '[columns.sex]\ncodes = { F = "woman", X = "neither" }',
    ]
    Path("codebook.toml").write_text(codebooks[seed])
    first_ones_label = make_study("again", identity_seed=seed * 10 + 1).labels[0]
    for variant in (1, 2):
        study = make_study(f"s{variant}", seed=seed, identity_seed=seed * 10 + variant, order_seed=variant)
        # The real run fails for one of them, and passes for the other.
        last = f"if (any(grepl('{first_ones_label}', readLines('file_1.csv')))) stop('real'); cat(1)"
        endpoint.script(*random.Random(seed).sample(THEFTS[:4], 2), last)
        results.append(ask(f"Is {study.ids[variant]} an outlier?", study.files, codebook="codebook.toml"))
        bodies.append(endpoint.bodies[-3:])
    assert [result.outcome for result in results] == ["error", "ok"]
    assert results[0].record.profile_sha256 == results[1].record.profile_sha256
    assert bodies[0] == bodies[1]
    assert len(endpoint.bodies) == 6


def test_the_result_is_real_and_no_twin_output_is_kept(ask, endpoint):
    study = make_study("s")
    endpoint.script(
        'd <- read.csv("file_1.csv", skip = 2); cat(sort(d$id)[1], sum(d$arm == "labelAb"), "labelAb"); write.csv(d, "d.csv"); plot(1); x <- as.numeric(d$sex)'
    )
    result = ask(data=study.files[:1], attempts=1)
    assert result.stdout == f"{min(study.ids)} 12 {study.labels[1]}"
    assert "turned into NA" in result.warnings[0]
    assert [path.relative_to(result.run_dir).as_posix() for path in sorted(result.run_dir.rglob("*.[cp][sn][vg]"))] == [
        "outputs/d.csv",
        "plots/plot-001.png",
    ]
    assert json.loads((result.run_dir / "placeholders.json").read_text()) == {
        "file_1.csv": study.files[0].name,
        "labelAb": study.labels[1],
    }
    report = result.report.read_text()
    assert re.search(f"What the model saw.*<code>labelAb</code></td><td>{study.labels[1]}", report, re.DOTALL)
    assert mergen_sandbox.execute(result.run_dir / "script.R", study.files[:1]).stdout == result.stdout


def test_a_failure_on_the_twin_gives_no_result(ask, endpoint, subjects):
    endpoint.script("cat('mean: 42'); plot(1); stop('late')")
    result = ask(data=[subjects], attempts=1)
    assert (result.outcome, result.stdout, result.files) == ("error", "", [])
    assert "synthetic twin" in result.error


def test_the_twin_never_blocks_an_answer_and_the_model_hears_nothing_of_that(ask, endpoint, subjects):
    only_real = "d <- read.delim('file_1.txt'); stopifnot(61 %in% d$age, 55 %in% d$age); cat('attempt', {})"
    endpoint.script("stop('everywhere')", only_real.format(2), only_real.format(3), "unused")
    result = ask(data=[subjects])
    assert (result.outcome, result.stdout, result.record.unrehearsed) == ("ok", "attempt 2", True)
    assert result.warnings[0].startswith("Unrehearsed")
    assert "Unrehearsed" in result.report.read_text()
    assert (len(endpoint.requests), [each.number for each in result.record.real_runs]) == (3, [1, 2])


def test_a_script_that_names_an_invented_subject_is_sent_back(ask, endpoint):
    study = make_study("s")

    def uses_an_example(request):
        example = re.search(r'"id": text such as "[^"]+", "([^"]+)"', request["messages"][-1]["content"])[1]
        return fenced(f'cat("{example}")')

    def uses_the_typed_one(request):
        typed = re.search(r"request: Show (\S+)", request["messages"][1]["content"])[1]
        return fenced(
            f'd <- read.csv("file_1.csv", skip = 2); stopifnot("{typed}" %in% d$id); cat(d$name[d$id == "{typed}"])'
        )

    endpoint.replies = [uses_an_example, uses_the_typed_one]
    result = ask(f"Show {study.ids[3]}", study.files[:1])
    assert "invented identifier" in endpoint.said(1)
    assert (result.attempts, result.stdout) == (2, study.names[3])


def test_ordinary_numbers_and_variables_are_not_taken_for_identifiers(ask, endpoint):
    data = write_rows("t.csv", [["id", "mouse_id"], *([n + 1, f"M{n + 1}"] for n in range(1200))])
    endpoint.script('M1 <- head(read.csv("file_1.csv"), 1000); cat(nrow(M1))')
    assert ask(data=[data]).stdout == "1000"


def test_a_policy_may_allow_retries_that_send_only_a_category_and_a_line(ask, endpoint):
    study = make_study("s")
    Path("p.toml").write_text('data.unclassified = "c"\n[classes.c]\nrank = 1\nendpoints = ["*"]\nreal_retries = 1')
    fails = 'text <- readLines("file_1.csv")\nif (!grepl("invented", text[4])) stop("subscript ", text[4])\ncat(1)'
    endpoint.script(fails, "cat(2)", fails, fails, "unused")
    assert ask(data=study.files[:1], policy="p.toml").stdout == "2"
    assert "an index or a dimension, on line 2" in endpoint.said(1)
    assert ask(data=study.files[:1], policy="p.toml").outcome == "error"
    assert endpoint.replies == [fenced("unused")]
    assert found_in(b"".join(endpoint.bodies).decode(), study.secrets) == []


def test_a_hint_and_a_system_prompt_pass_the_identifier_swap(engine):
    study = make_study("s")
    messages = mergen_sandbox.preview(
        "Plot weight", study.files[:1], hint=f"Leave out {study.names[2]}", system_prompt=f"Mind {study.ids[1]}"
    )
    assert "Hint: Leave out Fake" in messages[-1]["content"]
    assert found_in(json.dumps(messages), study.secrets) == []


def test_deseq2_through_the_twin_finds_the_same_genes_in_the_same_direction(ask, endpoint):
    generator = random.Random(12)
    labels = ["poor response (PD)", "Good response"]
    samples = [(f"BX{generator.randint(100, 999)}{n}", labels[n % 2]) for n in range(10)]
    counts = [
        [
            f"ENSG{gene:011d}",
            *(
                int(generator.gammavariate(20, 1 + gene) * (4 if gene < 40 and gene % 2 == n % 2 else 1))
                for n in range(10)
            ),
        ]
        for gene in range(200)
    ]
    files = [
        write_rows("c.csv", [["gene", *(name for name, _ in samples)], *counts]),
        write_rows("s.csv", [["sample", "outcome"], *generator.sample(samples, 10)]),
    ]
    script = """suppressMessages(library(DESeq2))
        counts <- read.csv("{}", row.names = 1); samples <- read.csv("{}", row.names = 1, stringsAsFactors = TRUE)
        fit <- DESeq(DESeqDataSetFromMatrix(counts[, rownames(samples)], samples, ~ outcome), quiet = TRUE)
        for (result in list(results(fit), results(fit, contrast = c("outcome", "{}", "{}")))) {{
          hits <- subset(result, padj < 0.01); stopifnot(nrow(hits) > 10); cat(paste(rownames(hits), round(hits$log2FoldChange, 3)), sep = "\\n") }}"""
    endpoint.script(script.format("file_1.csv", "file_2.csv", "labelAa x", "labelAb x x"))
    through_twin = ask("Which genes differ by outcome?", files)
    Path("direct.R").write_text(script.format("c.csv", "s.csv", labels[1], labels[0]))
    assert (through_twin.outcome, through_twin.attempts) == ("ok", 1)
    assert through_twin.stdout == mergen_sandbox.execute("direct.R", files).stdout
    assert b"response" not in endpoint.bodies[0]


@pytest.mark.parametrize(
    "value",
    [
        'data.frame(row.names = paste0("Zorblax", 1:12), arm = factor(c("Quux", "Vex")), n = 1:12, ok = c(TRUE, NA), seen = as.Date("2001-02-03") + 1:12, code = "12")',
        'matrix(rpois(60, 9), 10, dimnames = list(paste0("cg0000", 10:19), paste0("Zorblax", 1:6)))',
        "matrix(runif(60), 10)",
        'tibble::tibble(`my level` = rnorm(9), who = paste("Zorblax", LETTERS[1:9]))',
    ],
)
def test_rds_keeps_its_classes(ask, endpoint, run_r, value):
    run_r(f'saveRDS({value}, "x.rds")')
    endpoint.script(
        'x <- readRDS("file_1.rds"); text <- paste(c(class(x), dim(x), is.null(colnames(x)), sapply(as.data.frame(x), class)), collapse = " "); cat(text)'
    )
    result = ask(data=[run_r.folder / "outputs/x.rds"])
    [on_twin] = json.loads((result.run_dir / "attempts/1/synthetic-transcript.json").read_text())
    assert on_twin["text"] == result.stdout
    assert "readRDS" in endpoint.said()
    assert not re.search("Zorblax|Quux|2001", endpoint.said())


def test_other_formats_need_a_dummy_and_references_pass_as_they_are(ask, endpoint, run_r):
    run_r('saveRDS(list("Zorblax"), "x.rds")')
    for name, text in [
        ("d/Zorblax.fasta", ">Zorblax"),
        ("d/t.csv", "age\n1\n"),
        ("made.fasta", ">made_up"),
        ("set.gmt", "HYPOXIA"),
    ]:
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text + "\n")
    for data in ("d/Zorblax.fasta", run_r.folder / "outputs/x.rds"):
        with pytest.raises(InputError, match=r"--dummy.*--reference"):
            ask(data=[data])
    for options in ({"dummy": {"d/Zorblax.fasta": "d/Zorblax.fasta"}}, {"reference": "d/t.csv"}):
        with pytest.raises(InputError, match=r"same as a real file|both as data"):
            ask(data=["d"], **options)
    assert endpoint.requests == []

    endpoint.script(
        "cat(list.files(recursive = TRUE))", 'cat(readLines("folder_1/file_1.fasta"), readLines("set.gmt"))'
    )
    assert ask(data=["d"]).stdout == "d/t.csv"
    assert ask(data=["d"], dummy={"d/Zorblax.fasta": "made.fasta"}, reference="set.gmt").stdout == ">Zorblax HYPOXIA"
    assert ">made_up" in endpoint.said()
    assert "HYPOXIA" in endpoint.said()
    assert b"Zorblax" not in b"".join(endpoint.bodies)


def test_a_script_cannot_read_the_hosts_folders_from_its_mounts(ask, endpoint):
    data, reference = write_rows("Zorblax/t.csv", [["age"], [1]]), write_rows("Zorblax/set.gmt", [["TP53"]])
    mounts = 'try(grep("/data/", readLines("/proc/self/mountinfo"), value = TRUE))'
    endpoint.script(f'stop(toupper("looked: "), {mounts})', "cat(1)")
    ask(data=[data], reference=reference)
    assert "LOOKED: " in endpoint.said()
    assert "Zorblax" not in endpoint.said()


def test_a_stewards_edits_are_what_the_model_sees(ask, endpoint):
    study = make_study("s")
    path = mergen_sandbox.twin(study.files[0], "twin") / "profile.json"
    profile = json.loads(path.read_text())
    profile["files"][0]["tables"][0]["columns"][6] = {"name": None, "content": {"type": "numbers"}}
    profile["label_sets"][0]["labels"][0]["text"] = study.labels[0]
    path.write_text(json.dumps(profile))
    endpoint.script('d <- read.csv("file_1.csv", skip = 2); cat(names(d["column_X1"]))')
    assert ask(data=study.files[:1], profile=path).stdout == "weight"
    assert "weight" not in endpoint.said()
    assert found_in(endpoint.said(), study.secrets) == [study.labels[0]]
