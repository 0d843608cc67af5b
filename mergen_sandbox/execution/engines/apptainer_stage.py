"""Prepares the folders that a container gets, in a mount namespace of its own, and then becomes Apptainer.

Apptainer cannot size a tmpfs for an ordinary user, and only warns if it fails to make a mount read-only. These
mounts exist for nobody else, and go with the container. This runs as a program, with the standard library alone.
"""

import ctypes
import json
import os
import sys
from pathlib import Path
from typing import Any

_NEW_USER_AND_MOUNT_NAMESPACES = 0x10000000 | 0x20000
_READ_ONLY, _NO_SUID_DEVICES_OR_PROGRAMS, _REMOUNT, _BIND = 1, 2 | 4 | 8, 32, 4096
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty")
_LINKS = {"fd": "/proc/self/fd", "stdin": "fd/0", "stdout": "fd/1", "stderr": "fd/2"}
_LIBC = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _mount(source: str, target: Path, kind: str, flags: int, options: str = "") -> None:
    names = map(os.fsencode, (source, str(target), kind))
    _check(_LIBC.mount(*names, ctypes.c_ulong(flags | _NO_SUID_DEVICES_OR_PROGRAMS), options.encode()))


def _bind(source: str, target: Path) -> None:
    """A bind keeps the flags of its source until it is remounted."""
    target.parent.mkdir(parents=True, exist_ok=True)
    target.mkdir() if Path(source).is_dir() else target.touch()
    _mount(source, target, "", _BIND)


def _make_read_only(target: Path) -> None:
    _mount("", target, "", _REMOUNT | _BIND | _READ_ONLY)


def _mount_tmpfs(folder: Path, options: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    _mount("tmpfs", folder, "tmpfs", 0, options)


def _enter_namespaces() -> None:
    uid, gid = os.geteuid(), os.getegid()
    _check(_LIBC.unshare(_NEW_USER_AND_MOUNT_NAMESPACES))
    for name, content in {"setgroups": "deny", "uid_map": f"{uid} {uid} 1", "gid_map": f"{gid} {gid} 1"}.items():
        Path("/proc/self", name).write_text(content)


def _stage(plan: dict[str, Any]) -> None:
    top = Path(plan["folder"])
    for name, content in plan["files"].items():
        (top / name).write_text(content)
    _mount_tmpfs(top / "dev", "mode=755")
    for name in _DEVICES:
        _bind(f"/dev/{name}", top / "dev" / name)
    for name, target in _LINKS.items():
        (top / "dev" / name).symlink_to(target)
    for name, options in plan["scratch"].items():
        _mount_tmpfs(top / name, options)
    _mount_tmpfs(top / "data", "mode=755")
    for name, source in plan["data"].items():
        _bind(source, top / "data" / name)
        _make_read_only(top / "data" / name)
    for name in ("dev", "data"):
        _make_read_only(top / name)
    os.chdir(top)


def main(plan_descriptor: int) -> None:
    with os.fdopen(plan_descriptor, "rb") as file:
        plan = json.load(file)
    try:
        _enter_namespaces()
        _mount_tmpfs(Path(plan["folder"]), "mode=700")
    except OSError as error:
        sys.exit(
            f"This host does not let Python mount in a user namespace ({error.strerror}). An admin can check "
            "user.max_user_namespaces and, on Ubuntu, kernel.apparmor_restrict_unprivileged_userns."
        )
    try:
        os.sched_setaffinity(0, plan["cores"] or os.sched_getaffinity(0))
        # If an allocation's memory runs out, the kernel should pick the script and not its controller.
        Path("/proc/self/oom_score_adj").write_text("1000")
        _stage(plan)
        os.execve(plan["command"][0], plan["command"], plan["environment"])
    except OSError as error:
        # Without the path, which can name a person.
        sys.exit(f"The container's folders could not be mounted: {error.strerror}.")


if __name__ == "__main__":
    main(int(sys.argv[1]))
