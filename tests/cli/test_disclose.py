from pathlib import Path

from tests.support.study import make_study


def test_preview_is_the_exact_first_request_and_sends_nothing(engine, cli, endpoint):
    study = make_study("s")
    arguments = ["Compare the arms", *(part for path in study.files for part in ("--data", path)), "--share", "arm"]
    arguments += ["--model", "m", "--base-url", endpoint.url]
    as_text, as_json = (
        cli("preview", *arguments, PYTHONHASHSEED="1"),
        cli("preview", *arguments, "--json", PYTHONHASHSEED="2"),
    )
    assert endpoint.requests == []

    endpoint.script("cat(1)")
    done = cli("run", *arguments, PYTHONHASHSEED="3")
    assert as_json.json["messages"] == endpoint.requests[0]["messages"]
    assert all(message["content"] in as_text.stdout for message in as_json.json["messages"])
    assert study.labels[0] in as_text.stdout
    assert done.stderr.index("Withheld from the model") < done.stderr.index("Attempt 1")


def test_twin_writes_the_profile_and_files_under_their_real_names_without_an_engine(cli, subjects):
    done = cli("twin", "--data", subjects, "--out", "made", DOCKER_HOST="unix:///nowhere/engine.sock")
    assert done.returncode == 0
    assert sorted(path.name for path in Path("made").iterdir()) == ["profile.json", "subjects.txt"]
    assert Path("made/subjects.txt").read_text().startswith("id\tage\tsex\n")
    assert "subjects" not in Path("made/profile.json").read_text()
    assert cli("twin", "--data", subjects, "--out", ".").returncode == 2
