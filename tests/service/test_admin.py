import re

from prometheus_client.parser import text_string_to_metric_families

import mergen_sandbox
from tests.support.waiting import wait_for

SHOWS_ALL = 'd <- read.csv("file_1.csv"); print(d); write.csv(d, "all.csv")'


def test_an_admin_sees_what_was_sent_and_no_question_result_or_withheld_label(service):
    admin, user = service.client("overseer", role="admin", groups=[]), service.client("observed")
    before = admin.get("/api/v1/admin/datasets/trial/sent").json()["count"]
    service.endpoint.script(SHOWS_ALL, SHOWS_ALL, SHOWS_ALL)
    run = user.finish(question="Tell me of quokkas", data=["trial"], share=["arm"], attempts=1)
    user.finish(question="Another data set", data=["ward"], attempts=1)
    options = {"model": "at-a-terminal", "base_url": service.endpoint.url, "policy": service.policy, "attempts": 1}
    mergen_sandbox.run("From the command line", service.folder / "trial.csv", **options)

    sent = admin.get("/api/v1/admin/datasets/trial/sent").json()
    local, own = sent["events"][:2]
    assert (sent["count"] - before, sent["problems"], local["model"], local["job"]) == (2, [], "at-a-terminal", None)
    assert (own["user"], own["job"], own["stored"], own["is_readable"]) == ("observed", run["id"], "matches", False)
    assert own["shared_columns"] == 1
    assert admin.get(f"/api/v1/admin/runs/{run['id']}/requests/{own['sha256']}").status_code == 403

    paths = ["users", *(f"admin/{each}" for each in ("tokens", "datasets", "queue", "storage"))]
    paths += [f"admin/datasets/{name}/{part}" for name in ("trial", "ward") for part in ("sent", "codebook")]
    seen = "".join(admin.get(f"/api/v1/{path}").raise_for_status().text for path in paths) + admin.get("/metrics").text
    assert "patient_id" in seen and not re.search("quokka|Zorvax|Plimmer|ZX-4", seen)

    stored = service.site.batch.run_folder(run["id"]).path / "attempts/1/request.json"
    for change, expected in ((lambda: stored.write_text("[]"), "differs"), (stored.unlink, "gone")):
        change()
        assert admin.get("/api/v1/admin/datasets/trial/sent").json()["events"][1]["stored"] == expected


def test_an_admin_cannot_become_somebody_else_or_grant_themselves_data(service):
    admin = service.client("ambitious", role="admin", groups=[])
    assert admin.put("/api/v1/users/puppet", json={"role": "reviewer", "groups": ["clinic"]}).status_code == 200
    tries = [
        admin.put("/api/v1/users/AMBITIOUS", json={"role": "admin", "groups": ["clinic"]}),
        admin.post("/api/v1/users/puppet/link"),
        admin.post("/api/v1/admin/tokens", json={"user": "puppet"}),
    ]
    assert [each.status_code for each in tries] == [403] * 3 and "user link puppet" in tries[1].text
    assert ("user_saved", "ambitious") in {(each["event"], each.get("for_user")) for each in service.audit()}


def test_a_token_for_an_agent_opens_no_route_of_the_api(service):
    admin, tokens = service.client("issuing", role="admin"), "/api/v1/admin/tokens"
    assert admin.post(tokens, json={"agent_only": True, "metrics_only": True}).status_code == 422
    secret = admin.post(tokens, json={"agent_only": True, "label": "An editor"}).json()["secret"]
    assert [each["agent_only"] for each in admin.get(tokens).json() if each["label"] == "An editor"] == [True]
    assert service.client().get(tokens, headers={"Authorization": f"Bearer {secret}"}).status_code == 401


def test_a_token_for_the_metrics_reads_nothing_else(service):
    admin, scraper = service.client("watchful", role="admin"), service.client()
    secret = admin.post("/api/v1/admin/tokens", json={"metrics_only": True}).json()["secret"]
    scraper.headers["Authorization"] = f"Bearer {secret}"

    def samples():
        families = text_string_to_metric_families(scraper.get("/metrics").raise_for_status().text)
        return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}

    finished, before = ("mergen_sandbox_runs", "finished"), samples()
    admin.finish(script="1")
    after = samples()
    assert (after[finished] - before[finished], after["mergen_sandbox_worker_up",]) == (1, 1)
    assert after["mergen_sandbox_http_responses_total", "GET", "/api/v1/runs/{run_id}", "200"] >= 1
    assert scraper.get("/api/v1/users").status_code == 401


def test_each_model_has_its_endpoint_and_gets_no_others_key(managed):
    user = managed.client("chooser")
    endpoints = {"scripted": managed.endpoint, "second": managed.second, "third": managed.third}
    for name, endpoint in endpoints.items():
        endpoint.script(f'cat("{name}")')
        assert user.finish(question="Go", data=["trial"], model=name, attempts=1)["stdout"] == name
    keys = [endpoint.headers[-1].get("authorization") for endpoint in endpoints.values()]
    assert keys == ["Bearer the-first-key", "Bearer the-second-key", None]
    logged = {(each["model"], each["endpoint"]) for each in managed.audit() if each["event"] == "request"}
    assert logged == {(name, endpoint.url) for name, endpoint in endpoints.items()}

    refused = user.post("/api/v1/runs", json={"question": "Go", "data": ["ward"], "model": "second"})
    assert (refused.status_code, "classes.patient.endpoints" in refused.text) == (403, True)
    managed.third.script("cat(1)")
    assert user.finish(question="Go", data=["ward"], attempts=1)["model"] == "third"


def test_each_user_has_containers_of_their_own(managed):
    busy, other = managed.client("sleeper"), managed.client("awake")
    first, second = (busy.submit(script="Sys.sleep(3600)") for _ in range(2))
    wait_for(lambda: any(each["event"] == "script" and each.get("job") == first for each in managed.audit()))
    assert (other.finish(script="cat(1)")["stdout"], busy.run(second)["state"]) == ("1", "queued")
    admin = managed.client("manager", role="admin")
    assert [run["id"] for run in admin.get("/api/v1/admin/queue").json()["runs"]] == [first, second]
    admin.post(f"/api/v1/admin/runs/{second}/cancel")
    assert busy.delete(f"/api/v1/runs/{first}").status_code == 204
    wait_for(lambda: admin.get("/api/v1/admin/queue").json()["runs"] == [])
    wait_for(lambda: not managed.files_with("Sys.sleep(3600)") - {"service.sqlite", "service.sqlite-wal"})
