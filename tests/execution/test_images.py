import io
import os
import secrets
import subprocess
import tarfile
from contextlib import closing

import pytest

from mergen_sandbox.execution import images
from mergen_sandbox.execution.engines.docker import Docker
from mergen_sandbox.execution.packages import offered_packages
from mergen_sandbox.resources import shipped


def test_an_unchanged_recipe_is_not_rebuilt(engine):
    lines = []
    assert images.ensure_image(engine, lines.append) == engine.image(images.image_tag())
    assert lines == []


def test_a_changed_recipe_is_rebuilt_on_the_last_base(engine, tmp_path, monkeypatch):
    before, base = images.image_tag(), engine.image(images.image_tag())
    (tmp_path / "images").mkdir()
    (tmp_path / "images/Dockerfile").write_text(f'ARG BASE\nFROM ${{BASE}}\nLABEL test="{tmp_path}"\n')
    (tmp_path / "images/packages.txt").touch()
    monkeypatch.setattr(images, "shipped", tmp_path.joinpath)
    lines = []
    try:
        built = images.ensure_image(engine, lines.append)
    finally:
        subprocess.run(["docker", "rmi", images.image_tag()], capture_output=True)
    assert built.tags != [before]
    assert built.labels[images.BASE_LABEL] == base.labels[images.BASE_LABEL]
    assert lines[0].startswith("Building the sandbox image")
    assert any(line.startswith("Step") for line in lines)


def test_a_base_that_cannot_be_pulled_names_the_debian_base(proxy, monkeypatch):
    proxy.refused = b"/images/create"
    monkeypatch.setenv("DOCKER_HOST", proxy.url)
    with (
        closing(Docker()) as engine,
        pytest.raises(images.BaseUnavailableError, match="image build --base debian"),
    ):
        images.ensure_image(engine, print, "localhost:1/absent:1")


@pytest.mark.parametrize(("status", "calls"), [(0, 1), (3, 1), (4, 2)])
def test_make_turns_to_debian_only_when_the_base_is_out_of_reach(tmp_path, status, calls):
    for name, body in [("command", f'echo "$@" >> calls; [ $# = 4 ] || exit {status}'), ("mmdebstrap", "")]:
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}
    done = subprocess.run([shipped("scripts/build-image"), "./command"], env=environment, capture_output=True)
    assert (tmp_path / "calls").read_text().splitlines() == ["image build", "image build --base debian"][:calls]
    assert done.returncode == (3 if status == 3 else 0)


def test_the_image_offers_what_models_reach_for(sandbox):
    offered = offered_packages(sandbox)
    assert {"DESeq2", "ggplot2", "readxl", "dplyr", "limma", "Seurat", "survival"} <= set(offered)
    assert "rlang" not in offered


@pytest.mark.conformance
def test_an_imported_base_has_the_name_that_the_build_will_ask_for(engine):
    if engine.name == "apptainer":
        pytest.skip("It has no store of images.")
    name, archive = f"mergen-sandbox-test:{secrets.token_hex(4)}", io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as root:
        root.addfile(tarfile.TarInfo(name))
    engine.import_image(io.BytesIO(archive.getvalue()), name)
    found = engine.image(name)
    engine._api.remove_image(name)
    assert found.tags == [name]
