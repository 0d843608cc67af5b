import io
import tarfile

import pytest

from mergen_sandbox.execution.outputs import extract_outputs
from mergen_sandbox.policy.limits import Limits


def archive(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, kind, content in members:
            member = tarfile.TarInfo(name)
            member.type, member.size, member.linkname = kind, len(content), "/etc/passwd"
            tar.addfile(member, io.BytesIO(content))
    stream.seek(0)
    return stream


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("work/../../escape", tarfile.REGTYPE),
        ("/work/absolute", tarfile.REGTYPE),
        ("run.json", tarfile.REGTYPE),
        ("work/" + "n" * 300, tarfile.REGTYPE),
        ("work/link", tarfile.SYMTYPE),
        ("work/hard", tarfile.LNKTYPE),
        ("work/device", tarfile.CHRTYPE),
        ("work/pipe", tarfile.FIFOTYPE),
    ],
)
def test_unsafe_members_are_skipped(tmp_path, name, kind):
    outputs = extract_outputs(archive((name, kind, b"")), tmp_path / "a/b", Limits())
    assert (outputs.files, len(outputs.skipped)) == ([], 1)
    assert [path for path in tmp_path.rglob("*") if not path.is_dir()] == []


def test_names_lose_control_characters_and_never_overwrite(tmp_path):
    members = [("work/a\x1b\n", tarfile.REGTYPE, b"first"), ("work/a\x07\t", tarfile.REGTYPE, b"second")]
    outputs = extract_outputs(archive(*members), tmp_path, Limits())
    assert (outputs.files, len(outputs.skipped)) == (["outputs/a__"], 1)
    assert (tmp_path / "outputs/a__").read_bytes() == b"first"


def test_the_total_size_is_limited(tmp_path):
    members = [(f"work/{number}", tarfile.REGTYPE, bytes(600_000)) for number in range(3)]
    outputs = extract_outputs(archive(*members), tmp_path, Limits(disk="1M"))
    assert (outputs.files, outputs.over_limit) == (["outputs/0"], True)
