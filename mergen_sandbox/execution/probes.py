"""Measures isolation from inside real containers, since engines accept limits that they do not enforce."""

import hashlib
import json
import os
import secrets
import socket
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from mergen_sandbox.errors import EngineError
from mergen_sandbox.execution.host_state import state_folder
from mergen_sandbox.execution.inputs import InputFile, Inputs
from mergen_sandbox.execution.result import Execution
from mergen_sandbox.execution.sandbox import Sandbox
from mergen_sandbox.policy.limits import Limits
from mergen_sandbox.resources import shipped

_CANARY = "MERGEN_SANDBOX_CANARY"
_ENGINE = "Use Docker Engine 20.10 or later with its default settings, and no plugin that rewrites containers."
_CGROUPS = "Enable this cgroup controller for the engine; a rootless engine needs cgroup v2 with delegation."
_CPU_LIMIT = 0.4


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool | None  # None if it could not be tried
    detail: str
    remedy: str = ""


def measure_isolation(sandbox: Sandbox, only: str | None = None) -> list[Check]:
    """`only` names one probe; "confinement" makes several checks."""
    probes = [probe for name, probe in _PROBES.items() if only in (None, name)]
    with ThreadPoolExecutor(2) as pool:
        return [check for checks in pool.map(lambda probe: probe(sandbox), probes) for check in checks]


def require_isolation(sandbox: Sandbox, policy_hash: str, on_measuring: Callable[[], None]) -> None:
    """A pass is remembered until the engine, the image, the policy or our own version changes."""
    ours = [path.read_text(encoding="utf-8") for path in sorted(shipped("sandbox").glob("*.*"))]
    facts = [sandbox.engine.identity(), sandbox.image_id, sandbox.runtime, policy_hash, version("mergen-sandbox"), ours]
    passed = state_folder() / f"isolated-{hashlib.sha256(json.dumps(facts).encode()).hexdigest()}"
    if passed.exists():
        return
    on_measuring()
    if failed := [check for check in measure_isolation(sandbox) if not check.passed]:
        lines = [f"{check.name}: {check.detail}. {check.remedy}" for check in failed]
        raise EngineError("\n".join(["This engine does not enforce all protections, so nothing is run.", *lines]))
    passed.touch()


def _run(sandbox: Sandbox, script: str, data: Path | None = None, **limits: Any) -> Execution:
    inputs = Inputs([InputFile(data.name, data)] if data else [])
    chosen = Limits.model_validate({"memory": "512M", "cpus": 1, "timeout": 120} | limits)
    return sandbox.run(script, sandbox.mount(inputs), chosen, sandbox.private_folder())


def _facts(execution: Execution) -> dict[str, str]:
    if execution.error:
        raise EngineError(f"A probe could not run in the container. {execution.error}")
    return dict(line.partition("=")[::2] for line in execution.stdout.splitlines())


def _confinement(sandbox: Sandbox) -> list[Check]:
    data = sandbox.private_folder() / "probe.txt"
    data.write_text("")
    data.chmod(0o666)
    canary = os.environ.setdefault(_CANARY, secrets.token_hex(8))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        script = f"port <- {listener.getsockname()[1]}\n{shipped('sandbox/probe.R').read_text(encoding='utf-8')}"
        seen = _facts(_run(sandbox, script, data))
    leaked = canary in seen["environment"] or "_proxy=" in seen["environment"].lower()
    is_filtered = (seen["Seccomp"], seen["unix_socket"], seen["namespace"]) == ("2", "refused", "refused")
    return [
        Check(
            "network",
            (seen["interfaces"], seen["host"]) == ("lo", "refused"),
            f"interfaces: {seen['interfaces']}; a connection to this host: {seen['host']}",
            _ENGINE,
        ),
        Check("root file system", seen["root"] == "refused", f"a write was {seen['root']}", _ENGINE),
        Check("data", seen["data"] == "refused" and not data.read_text(), f"a write was {seen['data']}", _ENGINE),
        Check("user", seen["Uid"] != "0", f"uid {seen['Uid']}", _ENGINE),
        Check("capabilities", int(seen["CapBnd"], 16) == 0, f"bounding set {seen['CapBnd']}", _ENGINE),
        Check("new privileges", seen["NoNewPrivs"] == "1", f"NoNewPrivs is {seen['NoNewPrivs']}", _ENGINE),
        Check(
            "seccomp",
            is_filtered,
            f"mode {seen['Seccomp']}; a Unix socket: {seen['unix_socket']}; a new namespace: {seen['namespace']}",
            "Use a kernel and a runtime with seccomp support.",
        ),
        Check("environment", not leaked, f"{'some' if leaked else 'none'} of the host's variables", _ENGINE),
        Check(
            "swap limit",
            seen["swap"] == "0",
            f"{seen['swap']} bytes of swap are within reach",
            "Turn on swap accounting (the kernel option swapaccount=1), or turn swap off.",
        ),
    ]


def _cpu(sandbox: Sandbox) -> list[Check]:
    # A busy host also keeps the share low, so the kernel must say that it is the one counting.
    script = """used <- system.time({ until <- Sys.time() + 1; while (Sys.time() < until) NULL })
        cat("share=", (used[[1]] + used[[2]]) / used[[3]], "\\n", sep = "")
        files <- Filter(file.exists, c("/sys/fs/cgroup/cpu.stat", "/sys/fs/cgroup/cpu/cpu.stat"))
        cat("metered=", !length(files) || any(grepl("^nr_periods [1-9]", readLines(files[1]))), "\\n", sep = "")"""
    seen = _facts(_run(sandbox, script, cpus=_CPU_LIMIT))
    share, is_metered = float(seen["share"]), seen["metered"] == "TRUE"
    detail = f"a busy loop got {share:.2f} of a core under a limit of {_CPU_LIMIT}" + ", unmetered" * (not is_metered)
    return [Check("CPU limit", is_metered and share < 1.5 * _CPU_LIMIT, detail, _CGROUPS)]


def _overstep(
    name: str, attempt: str, script: str, outcome: str, remedy: str, **limits: Any
) -> Callable[[Sandbox], list[Check]]:
    """Each script oversteps its limit by a bounded amount, so it ends even if nothing stops it."""

    def probe(sandbox: Sandbox) -> list[Check]:
        ended = _run(sandbox, script, **limits).outcome
        return [Check(name, ended == outcome, f"{attempt} ended as {ended}", remedy)]

    return probe


_PROBES: dict[str, Callable[[Sandbox], list[Check]]] = {
    "confinement": _confinement,
    "cpus": _cpu,
    "memory": _overstep(
        "memory limit", "taking 240 MiB of 128", "x <- rep(1, 3.2e7)", "out_of_memory", _CGROUPS, memory="128M"
    ),
    "processes": _overstep(
        "process limit",
        "starting 48 processes of 24",
        """quit(status = system("perl -e 'for (1..48) { (fork // exit 1) or sleep(60), exit }'") != 0)""",
        "error",
        _CGROUPS,
        processes=24,
    ),
    "timeout": _overstep("time limit", "sleeping 8 s of 0.5", "Sys.sleep(8)", "timeout", _ENGINE, timeout=0.5),
    "disk": _overstep("disk limit", "writing 3 MiB of 1", "writeBin(raw(3e6), 'f')", "disk_full", _ENGINE, disk="1M"),
    "files": _overstep(
        "file limit", "making 99 files of 16", "file.create(paste(1:99))", "disk_full", _ENGINE, files=16
    ),
    "output": _overstep(
        "output limit", "printing 64 KiB of 4", "cat(strrep('x', 65536))", "output_limit", _ENGINE, output="4K"
    ),
}
