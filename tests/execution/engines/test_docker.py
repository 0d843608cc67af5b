import threading

import docker
import pytest

from mergen_sandbox.errors import EngineError
from mergen_sandbox.execution.engines.docker import Docker
from mergen_sandbox.execution.inputs import Inputs
from mergen_sandbox.execution.lease import LEASE_LABEL
from mergen_sandbox.execution.sandbox import Sandbox
from mergen_sandbox.policy.limits import Limits
from tests.support.waiting import wait_for


def test_the_engine_keeps_no_log_and_grants_no_swap_or_extra_cpu(run_r, sandbox):
    api = docker.from_env().api
    lease = f"{LEASE_LABEL}={sandbox.private_folder().parent}"
    wait_for(lambda: not api.containers(all=True, filters={"label": lease}))
    script = threading.Thread(target=lambda: run_r("Sys.sleep(3)", memory="512M", cpus=0.5))
    script.start()
    found = wait_for(lambda: api.containers(filters={"label": lease}))
    config = api.inspect_container(found[0]["Id"])["HostConfig"]
    script.join()
    wait_for(lambda: not api.containers(all=True, filters={"label": lease}))
    api.close()
    assert config["LogConfig"]["Type"] == "none"
    assert config["Memory"] == config["MemorySwap"] == 512 * 1024**2
    assert config["CpuQuota"] * 2 == config["CpuPeriod"]


def test_a_missing_engine_names_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("DOCKER_HOST", "unix:///nowhere/engine.sock")
    with pytest.raises(EngineError, match=r"Cannot reach the Docker engine.*docker info"):
        Docker()


def test_a_missing_image_is_an_engine_failure_and_is_not_pulled(engine, tmp_path):
    with Sandbox(engine, "sha256:" + "0" * 64) as sandbox, pytest.raises(EngineError, match="No such image"):
        sandbox.run("1", sandbox.mount(Inputs()), Limits(), tmp_path)
