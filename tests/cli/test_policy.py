import json
from pathlib import Path

from mergen_sandbox.resources import shipped


def test_check(command):
    assert "open, patient" in command("policy", "check", shipped("policies/strict.toml")).stdout
    Path("p.toml").write_text("[limts]")
    assert command("policy", "check", "p.toml").exit_code == 2


def test_show_says_where_each_rule_came_from(command, site_policy, subjects, tmp_path):
    site = site_policy(shipped("policies/strict.toml").read_text())
    Path("mine.toml").write_text(
        f'limits.cpus.max = 1\n[classes.mine]\nrank = 1\npaths = ["{tmp_path}"]\nmin_group = 20'
    )
    rules = json.loads(command("policy", "show", "--data", subjects, "--policy", "mine.toml", "--json").stdout)
    assert rules["limits.cpus.default"] == {"value": 1, "from": "mine.toml"}
    assert rules["limits.files.max"]["from"] == "the standard policy"
    assert rules["classes.patient.allow_public"] == {"value": False, "from": str(site)}
    assert rules["classes.mine.min_group"] == {"value": 20, "from": "mine.toml"}
    assert "32 GiB" in command("policy", "show").stdout


def test_a_bad_site_policy_stops_every_command(command, site_policy, subjects):
    site_policy("[limts]")
    for arguments in (
        ["run", "q"],
        ["exec", subjects],
        ["preview", "q"],
        ["twin", "--out", "t"],
        ["demo"],
        ["prune"],
        ["image", "list"],
        ["image", "build"],
        ["audit", "show"],
    ):
        done = command(*arguments)
        assert (done.exit_code, "unknown key limts" in done.stderr) == (2, True), arguments
