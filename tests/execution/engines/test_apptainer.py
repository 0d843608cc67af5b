"""Each protection is weakened in turn on the real Apptainer. `make test-engines` runs these."""

import os
import tempfile
from pathlib import Path

import pytest

import mergen_sandbox
from mergen_sandbox.errors import EngineError, PolicyError
from mergen_sandbox.execution.engines import apptainer
from tests.support.weakening import failed, weakener


@pytest.fixture(autouse=True)
def _only_there(pytestconfig):
    if pytestconfig.option.engine != "apptainer":
        pytest.skip("It takes --engine apptainer.")


def replacing(old, new):
    return lambda plan: plan.update(command=[part.replace(old, new) for part in plan["command"]])


def without(*options):
    return lambda plan: plan.update(command=[part for part in plan["command"] if not part.startswith(options)])


def with_options(*options):
    return lambda plan: plan["command"].__setitem__(slice(3, 3), options)


def with_site_binds(plan):
    """Either option alone keeps them out."""
    replacing(",bind-paths", "")(plan)
    replacing("--containall", "--pid")(plan)


WEAKENINGS = {
    "host network": ("confinement", "network", without("--net", "none")),
    "site binds": ("confinement", "host's files", with_site_binds),
    "home": ("confinement", "host's files", lambda plan: with_options("--bind", str(Path.home()))(plan)),
    "no seccomp": ("confinement", "seccomp", without("--security", "seccomp:")),
    "writable root": ("confinement", "root file system", with_options("--writable-tmpfs")),
    "its own /etc/passwd": ("confinement", "root file system", replacing(":/etc/passwd:ro", ":/etc/passwd")),
    "host environment": ("confinement", "environment", lambda plan: plan["environment"].update(https_proxy="x")),
    "readable supervisor": ("confinement", "supervisor", replacing("/usr/local/libexec/supervisor-perl", "/usr/bin/perl")),
    "memory": ("memory", "memory limit", without("memory=")),
    "processes": ("processes", "process limit", without("processes=")),
    "disk": ("disk", "disk limit", lambda plan: plan["scratch"].update(work="")),
    "files": ("files", "file limit", lambda plan: plan["scratch"].update(work="")),
}  # fmt: skip


@pytest.fixture
def weaken(monkeypatch):
    return weakener(monkeypatch, apptainer, "launch_plan")


@pytest.mark.parametrize("name", WEAKENINGS)
def test_a_weakened_container_fails_its_check(sandbox, weaken, name):
    probe, check, change = WEAKENINGS[name]
    weaken(change)
    assert failed(sandbox, probe) == [check]


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="One core binds it anyway.")
def test_an_unbound_container_fails_the_cpu_check(sandbox, monkeypatch):
    start = apptainer.Apptainer.start
    monkeypatch.setattr(apptainer.Apptainer, "start", lambda self, name, cores: start(self, name, set()))
    assert failed(sandbox, "cpus") == ["CPU limit"]


def test_the_rlimits_hold_without_the_supervisors_watch(run_r, weaken):
    weaken(without("memory=", "processes="))
    assert run_r("x <- rep(1, 2e8)", memory="128M", cpus=1).outcome == "out_of_memory"
    forks = "perl -e '$n = 0; (fork // last) ? $n++ : (sleep(60), exit) for 1..300; print $n'"
    assert 24 <= int(run_r(f'system("{forks}")', processes=24).stdout) < 24 + 64


def test_nothing_starts_outside_a_process_namespace(run_r, weaken):
    weaken(without("--no-init"))
    with pytest.raises(EngineError, match="no process namespace"):
        run_r("1")


def test_the_policy_knows_the_image_by_its_name_hash_or_path(engine, site_policy):
    Path("a.R").write_text("1")
    image = engine.sif.image
    site_policy('sandbox.images = ["other:*", "/elsewhere/*", "0123456789ab"]')
    with pytest.raises(PolicyError, match="none of the allowed images"):
        mergen_sandbox.execute("a.R")
    site_policy(f'sandbox.images = ["{image.id[7:19]}"]')
    record = mergen_sandbox.execute("a.R").record
    assert (record.engine, record.image_id) == ("apptainer", image.id)
    assert str(engine.sif.path) in image.tags


def test_a_part_of_a_core_is_refused(engine):
    Path("a.R").write_text("1")
    with pytest.raises(mergen_sandbox.InputError, match="--cpus 1"):
        mergen_sandbox.execute("a.R", cpus=0.5)


@pytest.mark.parametrize("arguments", [["build"], ["add", "beeswarm"], ["export", "a.sif"], ["save", "a.tar"]])
def test_it_has_no_store_of_images(engine, command, arguments):
    done = command("image", *arguments)
    assert (done.exit_code, "MERGEN_SANDBOX_ENGINE=docker" in done.stderr) == (3, True)


def test_a_file_that_is_no_image_is_refused(engine, command, monkeypatch):
    with tempfile.NamedTemporaryFile(suffix=".sif") as file:
        monkeypatch.setenv("MERGEN_SANDBOX_SIF", file.name)
        done = command("image", "list")
    assert (done.exit_code, "`apptainer inspect` failed" in done.stderr) == (3, True)
