import os
from pathlib import Path

import pytest

from mergen_sandbox.errors import InputError
from mergen_sandbox.execution.inputs import collect_inputs


def make(*names):
    for name in map(Path, names):
        name.parent.mkdir(parents=True, exist_ok=True)
        name.touch()


def names(*paths):
    return [file.name for file in collect_inputs(map(Path, paths)).files]


def test_files_and_folders_keep_their_names():
    make("a/x.csv", "b/c/y.csv")
    Path("link.csv").symlink_to("a/x.csv")
    assert names("a/x.csv", "a/x.csv", "b/", "link.csv") == ["x.csv", "b/c/y.csv", "link.csv"]


def test_the_working_folder_gives_its_contents_without_hidden_files_or_earlier_runs():
    make("x.csv", "d/y.csv", ".env", "mergen-runs/1/output.txt")
    assert names(".") == ["d/y.csv", "x.csv"]


@pytest.mark.parametrize("paths", [("a/x.csv", "b/x.csv"), (".", "a/x.csv")])
def test_two_inputs_with_one_name(paths):
    make("x.csv", "a/x.csv", "b/x.csv")
    with pytest.raises(InputError, match=r"same name, x\.csv"):
        names(*paths)


@pytest.mark.parametrize(("path", "cause"), [("absent", "No such file"), ("pipe", "pipe or device"), ("loop", "l")])
def test_unusable_inputs(path, cause):
    os.mkfifo("pipe")
    Path("loop").symlink_to("loop")
    with pytest.raises(InputError, match=cause):
        names(path)
