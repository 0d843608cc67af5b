"""The MCP SDK's own client, against a real service."""

import base64
import io
import json
import os
import re
import time
from contextlib import closing

import anyio
import pytest
from PIL import Image
from playwright.sync_api import expect

from mergen_sandbox.records.folder import write_atomically
from tests.execution.test_pool import TICKING
from tests.support.agent import Agent
from tests.support.browser import photograph, visit  # noqa: F401
from tests.support.endpoint import Endpoint
from tests.support.service import StewardedService, clinic_rows
from tests.support.study import write_rows
from tests.support.waiting import wait_for

READ = 'd <- read.csv("file_1.csv")\n'
CHOOSING = f"""{READ}arm <- choose_labels("Which arm is the new drug?", d$arm)
cat("Answer:", sum(d$arm %in% arm), "people had", arm, "\\n")"""


@pytest.fixture(scope="module")
def service(engine, tmp_path_factory):
    """Agents are allowed in its open class, and under held/, which needs review. Not so under closed/."""
    folder = tmp_path_factory.mktemp("agents")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("OPENAI_", "MERGEN_"))}
    environment |= {
        "XDG_CONFIG_HOME": str(folder / "config"),
        "XDG_CACHE_HOME": str(tmp_path_factory.getbasetemp() / "cache"),
    }
    with closing(Endpoint()) as endpoint, closing(StewardedService(folder, endpoint, environment)) as service:
        (folder / "closed").mkdir()
        write_rows(folder / "closed/a.csv", clinic_rows())
        closed = f"""allow_agents = true
            [classes.closed]
            rank = 3
            paths = ["{folder}/closed"]
            endpoints = ["*"]
            require_review = true
            [datasets.closed]
            paths = ["{folder}/closed"]
            users = ["*"]
            """
        service.change_policy("[datasets.trial]", f"{closed}[datasets.trial]")
        yield service


def person_and_agent(service, name, **about):
    return service.client(name, **about), Agent(service, name)


def started(person, proposal):
    response = person.post(f"/api/v1/proposals/{proposal}/run")
    assert response.status_code == 202, response.text
    return person.ended(response.json()["id"])


def test_an_agent_is_told_what_a_model_is_and_its_user_gets_the_result(service):
    service.add_data_set("study", more='description = "A study of CRP"')
    person, agent = person_and_agent(service, "asker")
    tools = agent.connected(lambda client: client.list_tools()).tools
    assert {tool.name for tool in tools} == {"list_data_sets", "describe_twin", "run_on_twin", "submit_script"}
    assert "- study: A study of CRP" in Agent(service, "asker", mode="legacy").text("list_data_sets")

    told = agent.text("describe_twin", data=["study"])
    preview = person.post("/api/v1/preview", json={"data": ["study"], "question": "the one that your user gave you."})
    assert told.endswith("\n\n".join(message["content"] for message in preview.json()["messages"]))
    assert "choose_labels" in told and "Answer:" in told

    text, plot = agent.call("run_on_twin", data=["study"], script=f"{CHOOSING}\nhist(d$crp)").content
    assert "people had labelA" in text.text and "Which arm is the new drug?" in text.text and "invented" in text.text
    with Image.open(io.BytesIO(base64.b64decode(plot.data))) as picture:
        assert picture.getpixel((1, 1)) == (255, 215, 102), "the band that says INVENTED DATA"
    assert "object 'nothing' not found" in agent.text("run_on_twin", data=["study"], script="nothing")

    script = f'{CHOOSING}\ncat("Used:", sum(d$arm == "labelAb"), "\\n")'
    proposal = agent.submit(["study"], script, "How many had the new drug?")
    shown = person.get(f"/api/v1/proposals/{proposal}").json()
    assert shown["question"] == "How many had the new drug?" and 'd$arm == "Zorvax"' in shown["script"]
    assert person.get("/api/v1/runs").json()["runs"] == [], "nothing runs until the person starts it"
    run = started(person, proposal)
    assert (run["outcome"], run["question"]) == ("needs_answer", shown["question"])
    result = person.answered(run["id"], ["Plimmer"])
    assert result["answer"] == "24 people had Plimmer" and "24" in result["people"][0]
    assert started(person, proposal)["id"] == run["id"] and len(person.get("/api/v1/chats").json()) == 1
    assert service.endpoint.bodies == []
    follow_up = person.post("/api/v1/preview", json={"chat": run["chat"]}).json()["messages"][-1]["content"]
    assert 'd$arm == "labelAb"' in follow_up and "Zorvax" not in follow_up

    person.delete(f"/api/v1/chats/{run['chat']}")
    assert person.get(f"/api/v1/proposals/{proposal}").status_code == 404
    assert service.files_with("How many had the new drug?") == set()


def test_no_tool_carries_a_planted_value_back_and_the_admin_sees_every_reply(service):
    planted = [
        "Zorvax",
        "Plimmer",
        "Wuzzle",
        "Snerd",
        "xqwolz",
        "qlyx",
        "ZX-41",
        "Adeyemi",
        "731.337",
        "ward-of-kessik",
    ]
    rows = clinic_rows()
    rows[5][3] = 731.337
    rows = [[*row, "note" if not n else f"Seen by Dr Adeyemi in room {n} today"] for n, row in enumerate(rows)]
    write_rows(path := service.folder / "ward-of-kessik.csv", rows)
    stated = f'[datasets.planted]\npaths = ["{path}"]\nusers = ["carrier"]\nstewards = ["boss"]\n'
    service.change_policy("[service]", f"{stated}[service]")
    person, agent = person_and_agent(service, "carrier")
    person.upload(clinic_rows(), "Adeyemi.csv")
    data = {"data": ["planted"]}
    everything = f'{READ}all <- paste(c(names(d), unlist(d[1:6, ]), "labelAa", dir()), collapse = " ")\n'
    carriers = [
        f"""{everything}cat(all); message(all); warning(all); plot(1, main = all); write.csv(d, paste0(d$arm[1], ".csv"))
        try(print(choose_labels(all, d$arm)))
        cat(Sys.getenv(), readLines("/proc/self/mountinfo"), Sys.readlink(dir()), dir(c("..", "/tmp"), recursive = TRUE))""",
        f"{everything}stop(all)",
    ]
    agent.text("list_data_sets")
    twin = agent.twin(**data)
    for script in carriers:
        agent.text("run_on_twin", **data, script=script)
        run = started(person, agent.submit(**data, script=script, twin=twin))
    assert [each for each in planted if each not in run["error"]] == [], "the script does carry them on the real data"
    agent.text("list_data_sets")
    agent.text("run_on_twin", **data, script=carriers[0])
    agent.text("submit_script", **data, twin="other", question="Why?", script="1", fails=True)
    path.unlink()
    assert "ward-of-kessik" in person.post("/api/v1/preview", json=data).text, "a person's error does name the file"
    agent.text("describe_twin", **data, fails=True)

    heard = json.dumps([part for reply in agent.heard for part in reply if part["type"] == "text"])
    assert "labelA" in heard and [each for each in planted if each.lower() in heard.lower()] == []

    admin = service.client("boss", role="admin")
    sent = admin.get("/api/v1/admin/datasets/planted/sent").json()
    (destination,) = sent["destinations"]
    assert (destination["endpoint"], destination["about"], destination["users"]) == ("MCP", "twin", ["carrier"])
    assert destination["requests"] == len(agent.heard) == 10
    kept = [(event, reply) for event, reply in zip(sent["events"][::-1], agent.heard, strict=True) if event["job"]]
    assert len(kept) == 6
    for event, reply in kept:
        assert admin.get(f"/api/v1/admin/runs/{event['job']}/requests/{event['sha256']}").json() == reply


def test_two_data_sets_with_one_profile_get_the_same_replies_whatever_their_real_runs_do(service):
    swaps = {"ZX-4107": "ZX-4199", "Zorvax": "Zurvax", "xqwolz": "xqwulz"}
    service.add_data_set("first")
    service.add_data_set("second", [[swaps.get(cell, cell) for cell in row] for row in clinic_rows()])
    # Where the data has these, it fills its user's quota of results.
    probe = f"""{READ}if ("ZX-4107" %in% d$patient_id && "Zorvax" %in% d$arm) writeBin(raw(2e6), "large.bin")
        cat("Answer:", "xqwolz" %in% names(d), "\\n"); print(d); plot(d$crp)"""
    service.change_policy("[service]\n", '[service]\nresults_quota = "1M"\n')
    heard, statuses = [], []
    for name in ("first", "second"):
        person, agent = person_and_agent(service, f"prober-{name}")
        twin = agent.twin([name])
        started(person, agent.submit([name], probe, "Is ZX-4107 on Zorvax?", twin))
        statuses.append(person.post("/api/v1/runs", json={"script": "1"}).status_code)
        agent.text("list_data_sets")
        agent.text("describe_twin", data=[name], terms=["ZX-4107", "Zorvax"], fails=True)
        agent.text("run_on_twin", data=[name], script=probe)
        agent.submit([name], 'stop("ZX-4107")', "Is ZX-4107 on Zorvax?", twin)
        heard.append(re.sub(r"#proposal/\w+", "", json.dumps(agent.heard)))
    service.change_policy('results_quota = "1M"\n', "")
    assert statuses == [429, 202], "the real runs did differ"
    assert heard[0] == heard[1] and "image/png" in heard[0]


def test_a_real_run_stands_still_while_its_users_agent_runs_a_script(service):
    service.add_data_set("watched")
    person, agent = person_and_agent(service, "watched")
    run = person.submit(script=TICKING, data=["watched"])

    def has_been_paused():
        agent.text("run_on_twin", data=["watched"], script="Sys.sleep(2); 1")
        time.sleep(2)
        return person.run(run)["state"] == "finished"

    wait_for(has_been_paused)
    assert float(person.run(run)["stdout"]) > 2


def test_under_review_the_person_gets_a_draft_and_then_what_is_released(service):
    service.add_data_set("held", held=True)
    person, agent = person_and_agent(service, "author")
    assert "A reviewer must release" in agent.text("describe_twin", data=["held"])
    script = f'{READ}cat("Answer:", sum(d$arm == "labelAb"), "people had", "labelAb", "\\n")'
    proposal = agent.submit(["held"], script, "How many had labelAb?")
    shown = person.get(f"/api/v1/proposals/{proposal}")
    draft = started(person, proposal)
    assert shown.json()["needs_review"] and "Zorvax" not in shown.text + json.dumps(draft)
    assert (draft["review"], draft["answer"]) == ("draft", "") and "labelAb" in draft["invented"]["answer"]
    person.requested(draft)
    reviewer = service.client("checker", role="reviewer")
    assert reviewer.review(draft["id"])["question"] == "How many had labelAb?"
    reviewer.put(f"/api/v1/reviews/{draft['id']}/items/answer", json={"release": True}).raise_for_status()
    assert person.run(draft["id"])["answer"] == "24 people had Zorvax"


def test_approvals_hold_and_a_script_never_runs_with_placeholders_that_have_changed(service):
    path = service.add_data_set("changing")
    person, agent = person_and_agent(service, "patient-one")
    steward, data = service.client("steward", groups=["stewards"]), ["changing"]
    before = agent.twin(data)
    proposal = agent.submit(data, f'{READ}cat("Answer:", "labelAa", nrow(d))', twin=before)
    steward.approve("changing", pick=["Zorvax"])
    assert "Zorvax" in agent.text("describe_twin", data=data)
    assert "describe_twin" in agent.text("submit_script", data=data, twin=before, question="?", script="1", fails=True)
    assert started(person, proposal)["answer"] == "Plimmer 48"
    steward.delete("/api/v1/approvals", params={"data": data})
    assert "Zorvax" not in agent.text("describe_twin", data=data)

    proposal = agent.submit(data, "cat(1)", twin=before)
    write_atomically(path, path.read_text().replace("Plimmer", "Plummer"))
    assert person.post(f"/api/v1/proposals/{proposal}/run").status_code == 409
    assert len(person.get("/api/v1/chats").json()) == 1
    assert [person.delete(f"/api/v1/proposals/{proposal}").status_code for _ in range(2)] == [204, 404]


def test_codes_that_the_agent_names_enter_the_twin_and_not_the_result(service):
    service.add_data_set("coded", [["patient_id", "icd10"], *([f"P{n}", f"I{20 + n % 6}.{n % 2}"] for n in range(60))])
    person, agent = person_and_agent(service, "coder")
    asked = {"data": ["coded"], "script": f'{READ}cat("Answer:", any(startsWith(d$icd10, "Q21")))', "terms": ["Q21"]}
    assert "Answer: TRUE" in agent.text("run_on_twin", **asked)
    link = agent.text("submit_script", **asked, twin=agent.twin(["coded"]), question="Any Q21?")
    assert started(person, link.rpartition("/")[2])["answer"] == "FALSE"


def test_only_pictures_that_a_provider_takes_are_sent(service):
    _, agent = person_and_agent(service, "painter")
    script = """png("wide.png", 9000, 600); plot(1); dev.off()
        writeBin(readBin("wide.png", "raw", 200), "cut.png")"""
    assert "Attached: 1 picture." in agent.text("run_on_twin", data=["trial"], script=script)
    _, picture = agent.heard[-1]
    assert Image.open(io.BytesIO(base64.b64decode(picture["data"]))).width == 1500


def test_public_data_is_seen_as_it_is(service):
    write_rows(path := service.folder / "genes.csv", [["gene"], ["Wobbly1"]])
    service.change_policy(
        "[service]", f'[datasets.genes]\npaths = ["{path}"]\nusers = ["open"]\npublic = true\n[service]'
    )
    person, agent = person_and_agent(service, "open")
    script = 'cat("Answer:", read.csv("genes.csv")$gene)'
    assert "Wobbly1" in agent.text("run_on_twin", data=["genes"], script=script)
    run = started(person, agent.submit(["genes"], script))
    assert (run["question"], run["answer"]) == ("What is it?", "Wobbly1")
    assert {each["about"] for each in service.audit() if each["event"] == "request" and each["data"] == "genes"} == {
        "public data"
    }

    write_rows(held := service.folder / "held/genes.csv", [["gene"], ["Wobbly2"]])
    service.change_policy(f'"{path}"]\nusers = ["open"]\npublic = true', f'"{held}"]\nusers = ["open"]')
    edit = person.finish(script=script, chat=run["chat"], edits=run["id"], draft=True)
    assert edit["review"] == "draft" and "Wobbly2" not in json.dumps(edit), "it has since come under review"


def test_only_granted_data_sets_of_a_class_that_allows_agents_and_only_within_the_quota(service):
    person, agent = person_and_agent(service, "limited", groups=[])
    upload = person.upload(clinic_rows())
    assert "closed" in person.get("/api/v1/data").text
    assert re.findall(r"(?m)^- ([\w.-]+)", agent.text("list_data_sets")) == ["trial"]
    refused = [["closed"], ["trial", "closed"], ["ward"], [upload], ["nonesuch"]]
    assert len({agent.text("run_on_twin", data=data, script="1", fails=True) for data in refused}) == 1
    assert "script" in agent.text("run_on_twin", data=["trial"], script="a\0", fails=True)

    service.change_policy("[service]\n", "[service]\nagent_calls_per_day = 1\n")
    agent.twin(["trial"])
    refusal = Agent(service, "limited").text("run_on_twin", data=["trial"], script="1", fails=True)
    service.change_policy("agent_calls_per_day = 1\n", "")
    assert "1 calls a day" in refusal


def test_a_token_from_the_command_line_works_until_it_is_revoked(service, command):
    service.token("typist")
    agent = Agent(service, "typist", command("token", "create", "typist", "--agent", *service.options).stdout.strip())
    assert "trial" in agent.text("list_data_sets")
    foreign = agent.headers | {"Origin": "https://elsewhere.invalid"}
    assert service.client().post("/mcp", json={}, headers=foreign).status_code == 403
    listed = re.search(r"(?m)^(\w+) +typist.*agent", command("token", "list", *service.options).stdout)
    command("token", "revoke", listed[1], *service.options)
    assert service.client().post("/mcp", json={}, headers=agent.headers).status_code == 401


def test_a_call_that_is_given_up_stops_its_script(service):
    _, agent = person_and_agent(service, "impatient")

    def has_logged(event):
        return any(each["event"] == event and each.get("for_user") == "impatient" for each in service.audit())

    async def give_up(client):
        async with anyio.create_task_group() as group:
            group.start_soon(client.call_tool, "run_on_twin", {"data": ["trial"], "script": "Sys.sleep(500)"})
            await anyio.to_thread.run_sync(wait_for, lambda: has_logged("profile"), 300)
            group.cancel_scope.cancel()

    agent.connected(give_up)
    wait_for(lambda: has_logged("stopped"), 100)


def test_the_link_shows_the_script_and_then_its_choices_and_its_result(service, visit):  # noqa: F811
    page = visit(service, "reader")
    question = "How many had the <b>new</b> drug?"
    link = f"{service.url}/#proposal/{Agent(service, 'reader').submit(['trial'], CHOOSING, question)}"
    page.goto(link)
    expect(page.get_by_role("heading", name=question)).to_be_visible()
    expect(page.locator("pre.code")).to_contain_text('read.csv("trial.csv")')
    photograph(page, "proposal")
    page.get_by_role("button", name="Run it on the real data").click()
    page.get_by_label("Plimmer").check()
    page.locator("details.asking button.primary").click()
    expect(page.get_by_role("main")).to_contain_text("24 people had Plimmer")
    photograph(page, "proposal-result")
    page.goto(link)
    expect(page.get_by_role("main")).to_contain_text("24 people had Plimmer")
    assert "#chat/" in page.url
