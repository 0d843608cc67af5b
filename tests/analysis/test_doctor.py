import json

import pytest

from tests.support.endpoint import Response, failure


def checks_of(done):
    return {check["name"]: check for check in json.loads(done.stdout)["checks"]}


def test_a_sound_installation_passes_every_check(engine, command, endpoint):
    endpoint.replies = [Response(body={"data": [{"id": "m:latest"}]})]
    done = command("doctor", "--json", "--model", "m", "--base-url", endpoint.url)
    assert (done.exit_code, len(checks_of(done)), {check["passed"] for check in checks_of(done).values()}) == (
        0,
        23,
        {True},
    )
    assert (endpoint.paths, endpoint.bodies) == (["/v1/models"], [])


@pytest.mark.parametrize(
    ("reply", "policy", "remedy"),
    [
        (Response(body={"data": [{"id": "other"}]}), "", "It has: other"),
        (failure(401, "no"), "", "set OPENAI_API_KEY"),
        (None, "[classes.c]\nrank = 1", "Allowed: none"),
    ],
)
def test_each_failure_has_its_remedy(command, endpoint, site_policy, monkeypatch, reply, policy, remedy):
    monkeypatch.setenv("DOCKER_HOST", "unix:///nowhere/engine.sock")
    site_policy(policy)
    endpoint.replies = [reply]
    done = command("doctor", "--model", "m", "--base-url", endpoint.url)
    assert done.exit_code == 1
    assert remedy in done.stdout
    assert "docker info" in done.stdout
    assert len(endpoint.paths) == (reply is not None)


def test_a_bad_policy_or_a_missing_image(engine, command, site_policy):
    site_policy("[limts]")
    assert "Did you mean limits" in checks_of(command("doctor", "--json"))["policy and settings"]["remedy"]
    site_policy('sandbox.images = ["absent:1"]')
    checks = checks_of(command("doctor", "--json"))
    assert (checks["image"]["passed"], checks["isolation"]["passed"]) == (False, None)
