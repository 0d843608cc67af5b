"""The policy binds every entry point, and the audit log comes before every action."""

import hashlib
import json
import os
import shutil
from contextlib import closing
from pathlib import Path

import pytest

import mergen_sandbox
from mergen_sandbox import EngineError, PolicyError, StorageError
from mergen_sandbox.execution.images import image_tag
from mergen_sandbox.records.audit import default_audit_folder
from mergen_sandbox.records.audit_reading import search, verify
from tests.support.endpoint import Endpoint, fenced
from tests.support.study import make_study


@pytest.fixture
def hospital(site_policy, endpoint, tmp_path):
    for folder in ("open", "patient", "approved"):
        Path(folder).mkdir()
        Path(folder, "t.csv").write_text(f"sex,ward\nF,{folder}\nF,{folder}\n")

    def install(extra="", top=""):
        site_policy(f"""{top}
            limits.memory.max = "1G"
            [classes.open]
            rank = 1
            paths = ["{tmp_path}/open"]
            endpoints = ["*"]
            allow_public = true
            allow_reference = true
            [classes.patient]
            rank = 2
            paths = ["{tmp_path}/patient"]
            endpoints = ["{endpoint.url}"]
            approved_profiles = "{tmp_path}/approved"
            {extra}""")

    install()
    return install


def events():
    return list(search(default_audit_folder()))


@pytest.mark.parametrize(
    ("options", "rule"),
    [
        ({"public": True}, "classes.patient.allow_public"),
        ({"share": "ward"}, "classes.patient.allow_share"),
        ({"profile": "patient/t.csv"}, "classes.patient.allow_share"),
        ({"reference": "open"}, "classes.patient.allow_reference"),
        ({"memory": "2G"}, "limits.memory.max"),
        ({"attempts": 21}, "limits.attempts.max"),
    ],
)
@pytest.mark.parametrize("function", [mergen_sandbox.run, mergen_sandbox.preview])
def test_a_refusal_names_its_rule_is_audited_and_sends_nothing(hospital, endpoint, function, options, rule):
    with pytest.raises(PolicyError, match=rule):
        function("q", "patient/t.csv", model="m", base_url=endpoint.url, **options)
    assert [(event["event"], event["rule"]) for event in events()] == [("refused", rule)]
    assert endpoint.requests == []


def test_exec_twin_and_the_command_line_are_bound_too(hospital, command, subjects):
    Path("a.R").write_text("1")
    for arguments in (["exec", "a.R"], ["twin", "--out", "t"], ["policy", "show"]):
        done = command(*arguments, "--data", subjects)
        assert (done.exit_code, "data.unclassified" in done.stderr) == (2, True)


def test_the_environment_is_no_way_round_the_endpoints(hospital, monkeypatch):
    with closing(Endpoint()) as other:
        monkeypatch.setenv("OPENAI_BASE_URL", other.url)
        with pytest.raises(PolicyError, match=r"classes\.patient\.endpoints"):
            mergen_sandbox.run("q", "patient", model="m")
        assert other.paths == []


def test_sensitive_data_cannot_go_as_a_reference_or_a_dummy(hospital, ask):
    hospital("allow_reference = true")
    for options in ({"reference": "patient"}, {"dummy": {"open/t.csv": "patient/t.csv"}}):
        with pytest.raises(PolicyError, match=r"classes\.patient\.allow_public"):
            ask(data=["open/t.csv"], **options)


def test_outputs_keep_the_class_of_their_inputs(hospital, ask):
    Path("a.R").write_text('file.copy("t.csv", "copy.csv")')
    mergen_sandbox.execute("a.R", "patient/t.csv", out="open/run")
    mergen_sandbox.execute("open/run/script.R", "open/t.csv", out="open/again")
    for data in ("open/run/outputs/copy.csv", "open/again", "open"):
        with pytest.raises(PolicyError, match=r"classes\.patient\.allow_public"):
            ask(data=[data], public=True)


def test_min_group_and_typed_labels_follow_the_class(hospital, engine):
    hospital("min_group = 30")
    study = make_study("patient/s")
    [_, task] = mergen_sandbox.preview(f"Count {study.labels[0]}", study.files[0])
    assert "request: Count labelAa\n" in task["content"]
    assert '"scale"' not in (mergen_sandbox.twin(study.files[0], "twin") / "profile.json").read_text()


def test_a_class_can_require_a_stewards_profile(hospital, ask, endpoint):
    hospital("require_approved_profile = true")
    draft = mergen_sandbox.twin("patient/t.csv", "draft") / "profile.json"
    Path("approved/link.json").symlink_to(draft)
    for profile in (None, draft, "approved/link.json"):
        with pytest.raises(PolicyError, match="require_approved_profile"):
            ask(data=["patient/t.csv"], profile=profile)
    endpoint.script("cat(1)")
    assert ask(data=["patient/t.csv"], profile=shutil.copy(draft, "approved")).ok


def test_images_are_allowed_by_name_or_id_and_the_runtime_is_the_policys(site_policy, engine):
    Path("a.R").write_text("1")
    site_policy('sandbox.images = ["other:*"]')
    with pytest.raises(PolicyError, match=r"sandbox\.images"):
        mergen_sandbox.execute("a.R")
    site_policy(f'sandbox.images = ["{engine.image(image_tag()).id}"]\nsandbox.runtime = "runc"')
    assert mergen_sandbox.execute("a.R").ok
    site_policy('sandbox.runtime = "absent"')
    with pytest.raises(EngineError, match="absent"):
        mergen_sandbox.execute("a.R")


def test_the_log_tells_the_run_and_each_event_precedes_its_action(ask, endpoint, subjects):
    seen_at_request = []
    endpoint.replies = [lambda _: seen_at_request.extend(events()) or fenced("writeLines('a', 'a.txt')")]
    result = ask(data=[subjects])
    by_name = {event["event"]: event for event in events()}
    assert [event["event"] for event in events()] == "admitted input profile request script script output ended".split()
    assert seen_at_request[-1] == by_name["request"]

    def digest(path):
        return hashlib.sha256((result.run_dir / path).read_bytes()).hexdigest()

    for name, path in [
        ("input", subjects),
        ("profile", "profile.json"),
        ("request", "attempts/1/request.json"),
        ("script", "script.R"),
        ("output", "outputs/a.txt"),
    ]:
        assert by_name[name]["sha256"] == digest(path)
    assert (by_name["request"]["endpoint"], by_name["script"]["image"], by_name["ended"]["outcome"]) == (
        endpoint.url,
        result.record.image_id,
        "ok",
    )
    assert {(event["run"], event["policy"], event["uid"]) for event in events()} == {
        (result.record.id, result.record.policy_sha256, os.geteuid())
    }
    assert verify(default_audit_folder()).problems == []


def test_when_the_log_cannot_be_written_the_action_does_not_happen(ask, endpoint, subjects):
    def break_the_log(_):
        shutil.rmtree(default_audit_folder())
        default_audit_folder().touch()
        return fenced("cat('ran')")

    endpoint.replies = [break_the_log]
    with pytest.raises(StorageError, match="audit log") as caught:
        ask(data=[subjects], public=True)
    assert json.loads((caught.value.run_dir / "run.json").read_text())["attempts"] == []
    assert not list(caught.value.run_dir.rglob("transcript.json"))
    with pytest.raises(StorageError, match="audit log"):
        ask(data=[subjects], public=True)
    assert len(endpoint.requests) == 1
