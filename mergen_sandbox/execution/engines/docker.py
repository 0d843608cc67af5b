"""Docker, the default engine."""

from collections.abc import Set
from typing import Any

import docker

from mergen_sandbox.errors import EngineError
from mergen_sandbox.execution.engine import REQUEST_SECONDS
from mergen_sandbox.execution.engines.daemon import Daemon
from mergen_sandbox.execution.spec import CPU_PERIOD, HOST_NAME, RLIMITS, Spec, seccomp_profile
from mergen_sandbox.policy.schema import EngineName

_FACTS = "ID ServerVersion KernelVersion CgroupVersion CgroupDriver DefaultRuntime Runtimes SecurityOptions"


class Docker(Daemon):
    name: EngineName = "docker"
    how_to_reach = "Check that it is running with `docker info`, and check DOCKER_HOST."

    def _connect(self) -> docker.APIClient:
        return docker.from_env(timeout=REQUEST_SECONDS).api

    @property
    def own_limits(self) -> Set[str]:
        return {"memory", "cpus", "processes", "files"}

    def describe(self) -> str:
        return "Docker {ServerVersion}, cgroup v{CgroupVersion}".format_map(self.identity())

    def identity(self) -> dict[str, Any]:
        with self._translated("describe itself"):
            facts = self._api.info()
        # It would ignore a runtime that the policy requires, and get round a policy that allows only Docker.
        if "BuildahVersion" in facts:
            raise EngineError('The socket that DOCKER_HOST names is Podman\'s. Set engine = "podman" in your config.')
        return {key: facts.get(key) for key in _FACTS.split()}

    def host_size(self) -> tuple[int, int]:
        with self._translated("describe itself"):
            facts = self._api.info()
        return facts["NCPU"], facts["MemTotal"]

    def _create(self, name: str, spec: Spec) -> None:
        self._api.create_container_from_config(container_config(spec), name)


def container_config(spec: Spec) -> dict[str, Any]:
    """It goes to the engine as it stands, so docker-py adds nothing to it, the user's proxy settings included."""
    user, limits = spec.mounts.user, spec.limits
    *entrypoint, last = spec.command
    return {
        "Image": spec.image_id,
        "Entrypoint": entrypoint,
        "Cmd": [last],
        "User": f"{user.uid}:{user.gid}",
        "WorkingDir": "/work",
        "Hostname": HOST_NAME,
        "Env": spec.environment,
        "Labels": spec.labels,
        # With StdinOnce, the supervisor reads end of input as soon as the controller is gone.
        "OpenStdin": True,
        "StdinOnce": True,
        "AttachStdin": True,
        "AttachStdout": True,
        "AttachStderr": True,
        "HostConfig": {
            "Runtime": spec.runtime or "",
            "Init": False,
            "NetworkMode": "none",
            "Dns": ["127.0.0.1"],
            "DnsSearch": ["."],
            "IpcMode": "none",
            "ReadonlyRootfs": True,
            "CapDrop": ["ALL"],
            "GroupAdd": [str(group) for group in user.groups],
            "SecurityOpt": ["no-new-privileges", f"seccomp={seccomp_profile()}"],
            "Memory": limits.memory,
            "MemorySwap": limits.memory,
            "CpuPeriod": CPU_PERIOD,
            "CpuQuota": round(limits.cpus * CPU_PERIOD),
            "PidsLimit": limits.processes,
            "Ulimits": [{"Name": name, "Soft": value, "Hard": value} for name, value in RLIMITS.items()],
            # Any other driver would keep the script's output in the daemon's files.
            "LogConfig": {"Type": "none"},
            "Tmpfs": {
                path: f"rw,nosuid,nodev,noexec,uid={user.uid},gid={user.gid},{bounds}"
                for path, bounds in spec.scratch.items()
            },
            "Mounts": [
                {
                    "Type": "bind",
                    "Source": str(source),
                    "Target": f"/data/{name}",
                    "ReadOnly": True,
                    "BindOptions": {"NonRecursive": True},
                }
                for name, source in spec.mounts.sources.items()
            ],
        },
    }
