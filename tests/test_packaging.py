import os
import subprocess
import sys
import sysconfig
import zipfile

from mergen_sandbox.resources import shipped


def test_run_works_from_the_wheel_alone(engine, endpoint, subjects, tmp_path):
    build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path]
    subprocess.run(build, cwd=shipped(""), check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "installed")
    endpoint.script('nrow(read.delim("subjects.txt"))')
    # -S keeps the checkout's editable install off the path.
    command = [
        sys.executable,
        "-S",
        "-m",
        "mergen_sandbox",
        "run",
        "Count subjects.txt",
        "--model",
        "m",
        "--public",
    ]
    path = f"{tmp_path / 'installed'}:{sysconfig.get_path('purelib')}"
    environment = os.environ | {"PYTHONPATH": path, "OPENAI_BASE_URL": endpoint.url}
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, "[1] 3" in done.stdout) == (0, True), done.stderr
