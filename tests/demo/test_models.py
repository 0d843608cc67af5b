import json
from importlib.resources import files
from pathlib import Path

from mergen_sandbox.demo.example import QUESTION
from tests.support.endpoint import Response, fenced


def test_without_a_model_it_replays_a_correction_and_says_so(engine, command, endpoint, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", endpoint.url.removesuffix("/v1"))
    done = command("demo", "--json")
    result = json.loads(done.stdout)
    assert "Replaying replies recorded from" in done.stderr
    assert (result["outcome"], result["attempts"], result["files"]) == ("ok", 2, ["plots/plot-001.png"])
    assert Path(result["run_dir"], "profile.json").exists()
    assert json.loads(files("mergen_sandbox.demo").joinpath("recording.json").read_text())["question"] == QUESTION


def test_it_uses_a_running_ollama_but_not_its_cloud_models(engine, command, endpoint, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", endpoint.url.removesuffix("/v1").removeprefix("http://"))
    endpoint.replies = [Response(body={"models": [{"name": "big:cloud"}, {"name": "small:1b"}]}), fenced("cat(1)")]
    assert command("demo").exit_code == 0
    assert endpoint.requests[0]["model"] == "small:1b"


def test_a_configured_model_comes_first(engine, command, endpoint, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    monkeypatch.setenv("MERGEN_SANDBOX_MODEL", "mine")
    endpoint.script("cat(1)")
    assert "Report: " in command("demo").stdout
    assert endpoint.paths == ["/v1/chat/completions"]
