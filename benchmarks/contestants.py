"""Ways to get from a reply to a result, all with one image and the same limits. Each returns seconds and an outcome."""

import re
import subprocess
import tempfile
import threading
import time
from contextlib import closing
from pathlib import Path

import mergen_sandbox
from mergen_sandbox.execution.images import image_tag
from mergen_sandbox.execution.spec import ROOMY_HEAP
from tests.support.endpoint import Endpoint, Stream

CPUS, MEMORY, SECONDS = 1, "4g", 60
TOKENS_PER_SECOND, CHARACTERS_PER_TOKEN = 50, 4
# The peers get our settings for R too.
_SETTINGS = dict(each.split("=", 1) for each in ROOMY_HEAP) | {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "R_DATATABLE_NUM_THREADS": "1",
}


def paced(reply: str, clock: list[float]) -> Stream:
    """`clock` gets the time of the request, and that of the last token."""

    def tokens():
        clock[:] = [started := time.monotonic()] * 2
        for number, start in enumerate(range(0, len(reply), CHARACTERS_PER_TOKEN), start=1):
            time.sleep(max(0, started + number / TOKENS_PER_SECOND - time.monotonic()))
            clock[1] = time.monotonic()
            yield reply[start : start + CHARACTERS_PER_TOKEN]

    return Stream(tokens())


def ours(reply: str, files: list[Path], *, public: bool = True) -> tuple[float, str]:
    """From the last token to the return of `run`, with the report written."""
    clock = []
    with closing(Endpoint()) as endpoint, tempfile.TemporaryDirectory() as scratch:
        endpoint.replies = [paced(reply, clock)]
        Path(scratch, "policy.toml").write_text("[packages]\nallow = []\n")
        options = {"model": "scripted", "base_url": endpoint.url, "strategy": "simple", "public": public}
        options |= {"cpus": CPUS, "memory": MEMORY, "timeout": SECONDS, "policy": Path(scratch, "policy.toml")}
        result = mergen_sandbox.run("Go.", files, out=Path(scratch, "run"), **options)
        seconds = time.monotonic() - clock[-1]
        # So that removing its containers does not slow the next measurement.
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.current_thread():
                thread.join()
    return seconds, result.outcome


def _docker_run(shell: str, script: str, files: list[Path]) -> tuple[float, subprocess.CompletedProcess]:
    """Timed to the end of R, so the container's removal is left out as it is for us."""
    command = ["docker", "run", "--rm", "-i", "--network=none", f"--cpus={CPUS}", f"--memory={MEMORY}"]
    command += ["--workdir=/tmp", *(f"--env={name}={value}" for name, value in _SETTINGS.items())]
    command += [f"--volume={file.resolve()}:/tmp/{file.name}:ro" for file in files]
    shell = f"cat > script.R; timeout -s KILL {SECONDS} {shell} < /dev/null 2>&1; printf '\\nended %s\\n' $?"
    started = time.monotonic()
    with subprocess.Popen(
        [*command, image_tag(), "sh", "-c", shell], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as process:
        process.stdin.write(script.encode())
        process.stdin.close()
        lines = [(line, time.monotonic()) for line in process.stdout]
    status = int(lines[-1][0].split()[-1])
    return lines[-1][1] - started, subprocess.CompletedProcess([], status, b"".join(line for line, _ in lines))


def plain_docker(script: str, files: list[Path]) -> tuple[float, str]:
    seconds, done = _docker_run("Rscript --vanilla script.R", script, files)
    return seconds, "error" if done.returncode else "ok"


def own_time(script: str, files: list[Path]) -> float | None:
    """The limit: plain R's time for the script, once every package that it names is loaded. None if it is killed."""
    names = re.findall(r"\b(?:library|require)\([\"']?([\w.]+)", code := re.sub(r"#.*", "", script))
    namespaces = re.findall(r"([\w.]+)::", code)
    timed = f"""local({{
        writeLines(r"-----({script})-----", "timed.R")
        for (name in c({", ".join(map(repr, names))})) try(library(name, character.only = TRUE))
        for (name in c({", ".join(map(repr, namespaces))})) requireNamespace(name)
        started <- Sys.time()
        try(source("timed.R", print.eval = TRUE)); graphics.off(); closeAllConnections()
        cat("\\ntook", as.numeric(Sys.time() - started, units = "secs"), "\\n")
    }})"""
    _, done = _docker_run("Rscript --vanilla script.R", timed, files)
    _, has_time, rest = done.stdout.rpartition(b"\ntook ")
    return float(rest.split()[0]) if has_time else None


def llm_sandbox(script: str) -> tuple[float, str]:
    from llm_sandbox import SandboxSession

    limits = {"nano_cpus": CPUS * 10**9, "mem_limit": MEMORY, "network_mode": "none", "environment": dict(_SETTINGS)}
    started = time.monotonic()
    with SandboxSession(
        lang="r", image=image_tag(), keep_template=True, runtime_configs=limits | {"command": "sh"}
    ) as context:
        status = context.run(script).exit_code
        seconds = time.monotonic() - started
        # It would wait ten seconds for its shell to end.
        context.container.kill()
    return seconds, "error" if status else "ok"
