"""Ask, run, correct: the real controller and containers, with a scripted model."""

import hashlib
import json
from functools import partial

import pytest

from mergen_sandbox import EndpointError, EngineError, InputError
from tests.support.endpoint import completion, failure, fenced

COERCES = 'print(mean(as.numeric(read.delim("subjects.txt")$age), na.rm = TRUE))'


@pytest.fixture
def ask(ask, subjects):
    return partial(ask, data=[subjects], public=True)


def test_corrections_carry_the_full_history(ask, endpoint):
    endpoint.script('warning("careful"); stop("first")', "library(notapackage)", 'cat("right")', "unused")
    result = ask()
    assert (result.outcome, result.attempts, result.stdout) == ("ok", 3, "right")
    messages = endpoint.requests[-1]["messages"]
    assert [message["role"] for message in messages] == ["system", "user", *["assistant", "user"] * 2]
    assert "Error on line 1: first" in messages[3]["content"]
    assert "careful" in messages[3]["content"]
    assert "package notapackage is not installed" in messages[5]["content"]
    assert len(endpoint.requests) == 3


def test_a_model_that_repeats_a_failing_script_starts_afresh_with_only_the_error(ask, endpoint):
    endpoint.script('stop(toupper("stuck"))', 'stop(toupper("stuck"))  ', 'cat("right")')
    assert ask().stdout == "right"
    first, second, third = (request["messages"] for request in endpoint.requests)
    assert (len(second), len(third)) == (4, 2)
    assert third[1]["content"].endswith(first[1]["content"])
    assert ("STUCK" in third[1]["content"], "toupper" in third[1]["content"]) == (True, False)


def test_the_run_folder_tells_the_whole_story(ask, endpoint, subjects):
    endpoint.script("stop('x')", "plot(1); writeLines('a', 'a.txt')")
    result = ask()
    folder = result.run_dir
    record = json.loads((folder / "run.json").read_text())
    assert folder.stat().st_mode & 0o777 == 0o700
    assert sorted(result.files) == ["outputs/a.txt", "plots/plot-001.png"]
    assert (record["format_version"], record["outcome"], record["final_attempt"]) == (1, "ok", 2)
    assert record["image_id"].startswith("sha256:")
    assert [attempt["prompt_tokens"] for attempt in record["attempts"]] == [11, 11]
    hashed = [(record["script_sha256"], folder / "script.R"), (record["inputs"][0]["sha256"], subjects)]
    for digest, path in hashed + [(file["sha256"], folder / file["path"]) for file in record["outputs"]]:
        assert digest == hashlib.sha256(path.read_bytes()).hexdigest()
    for number, request in enumerate(endpoint.requests, start=1):
        assert json.loads((folder / f"attempts/{number}/request.json").read_text()) == request["messages"]


def test_no_reply_is_requested_that_will_not_be_run(ask, endpoint):
    endpoint.script(*["stop('again')"] * 5)
    result = ask(attempts=2)
    assert (result.outcome, result.attempts, len(endpoint.requests)) == ("error", 2, 2)


def test_unusable_replies_are_not_run(ask, endpoint):
    endpoint.replies = ["No.", completion(fenced("cat('ran')"), "length"), completion(None)]
    result = ask()
    assert (result.outcome, result.stdout, result.script) == ("no_code", "", None)
    assert "no R code" in endpoint.said(1)
    assert "cut off" in endpoint.said(2)


def test_resampling_asks_afresh(ask, endpoint):
    endpoint.script("stop('x')", "cat(1)")
    assert ask(strategy="simple", resample=True).attempts == 2
    assert endpoint.bodies[0] == endpoint.bodies[1]


@pytest.mark.parametrize(
    ("strategy", "attempts", "sees_rows", "instruction"),
    [
        ("simple", 1, False, "single fenced"),
        ("act-as", 1, False, "bioinformatician"),
        ("chain-of-thought", 1, False, "steps"),
        ("file-content", 1, True, "single fenced"),
        ("self-correct", 3, True, "single fenced"),
        ("guided", 3, True, "DESeq2"),
    ],
)
def test_strategies(ask, endpoint, strategy, attempts, sees_rows, instruction):
    endpoint.replies = ["No code."] * 3
    assert ask(strategy=strategy).attempts == attempts
    assert instruction in endpoint.requests[0]["messages"][0]["content"]
    assert ("A17" in endpoint.said(0)) == sees_rows


def test_a_custom_system_prompt(ask, endpoint):
    endpoint.replies = ["No code."]
    ask(strategy="simple", system_prompt="Use data.table.")
    assert endpoint.requests[0]["messages"][0] == {"role": "system", "content": "Use data.table."}


def test_a_sign_of_silent_failure_is_corrected_by_default_only(ask, endpoint):
    endpoint.script(COERCES, "cat(58)", COERCES)
    corrected, kept = ask(), ask(strategy="self-correct")
    assert "turned into NA" in endpoint.said(1)
    assert (corrected.attempts, corrected.warnings) == (2, [])
    assert kept.attempts == 1
    assert "turned into NA" in kept.warnings[0]


@pytest.mark.parametrize("worse", ["stop('worse')", "x <- 1", "x <- data.frame()"])
def test_the_earlier_script_stands_if_a_correction_does_worse(ask, endpoint, worse):
    endpoint.script(COERCES + "; plot(1)", worse)
    result = ask(attempts=2)
    assert (result.outcome, result.attempts, result.record.final_attempt) == ("ok", 2, 1)
    assert (result.stdout, result.files) == ("[1] 58\n", ["plots/plot-001.png"])
    assert "turned into NA" in result.warnings[0]


def test_an_empty_result_is_flagged_and_never_sent_back(ask, endpoint):
    endpoint.script("hits <- subset(cars, speed > 99); print(hits)", "unused")
    result = ask()
    assert len(endpoint.requests) == 1
    assert any("has no rows" in warning for warning in result.warnings)


def test_an_engine_failure_uses_no_attempt_and_never_reaches_the_model(ask, endpoint, proxy, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", proxy.url)
    endpoint.replies = [lambda _: proxy.cut() or fenced("cat(1)"), fenced("cat(2)")]
    with pytest.raises(EngineError) as caught:
        ask()
    record = json.loads((caught.value.run_dir / "run.json").read_text())
    assert (len(endpoint.requests), record["attempts"], record["outcome"]) == (1, [], None)
    assert "Docker" in record["stopped_by"]


def test_an_endpoint_failure_loses_no_result(ask, endpoint):
    endpoint.replies = [
        fenced(COERCES),
        failure(401, "expired"),
        fenced("stop('x')"),
        failure(401, "expired"),
    ]
    result = ask()
    assert (result.outcome, result.stdout) == ("ok", "[1] 58\n")
    assert any("needs a key" in warning for warning in result.warnings)
    with pytest.raises(EndpointError) as caught:
        ask()
    assert (caught.value.run_dir / "attempts/1/script.R").exists()


def test_an_existing_folder_is_never_overwritten(ask, endpoint, subjects, tmp_path):
    with pytest.raises(InputError, match="already exists"):
        ask(out=tmp_path)
    assert (list(tmp_path.iterdir()), endpoint.requests) == ([subjects], [])


def test_a_huge_error_is_clipped_for_the_model(ask, endpoint):
    endpoint.script("for (i in 1:500) warning(i, strrep('w', 900)); stop(strrep('e', 8000))", "cat(1)")
    ask()
    assert len(endpoint.said()) < 4000


@pytest.mark.parametrize(("text", "resample"), [(None, False), ("<think>First I", True)])
def test_a_model_that_runs_out_of_tokens_while_thinking_is_not_asked_again(ask, endpoint, text, resample):
    endpoint.otherwise = completion(text, "length", usage={"completion_tokens": 25_000})
    result = ask(resample=resample)
    assert (result.outcome, [request["max_tokens"] for request in endpoint.requests]) == ("no_code", [25_000])
    assert "Raise --max-tokens above 25,000" in result.warnings[0]


@pytest.mark.parametrize(("rule", "limit"), [("max = 9000", 9000), ("max = 500", 500), ("default = 40000", 40_000)])
def test_the_policy_binds_the_default_limit(ask, endpoint, site_policy, rule, limit):
    site_policy(f"limits.max_tokens.{rule}")
    endpoint.replies = ["No code."]
    ask(strategy="simple")
    assert endpoint.requests[0]["max_tokens"] == limit


def test_thinking_that_a_small_budget_cut_off_goes_on_with_a_larger_one(batch, endpoint, subjects):
    def think(request):
        return completion(None, "length", usage={"completion_tokens": request["max_tokens"]})

    endpoint.replies = [think, fenced("cat(1)")]
    job = {"id": "a", "question": "Why?", "data": str(subjects), "public": True}
    assert "token budget" in str(batch(job, token_budget=9000).paused_by)
    assert batch(job, token_budget=90_000).counts == {"ok": 1}
    first, second = (request["max_tokens"] for request in endpoint.requests)
    assert 4096 <= first < 9000 < second
