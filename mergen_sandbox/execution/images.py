"""Finds or builds the sandbox image. Its tag is a hash of the recipe, so only a new recipe rebuilds it."""

import hashlib
import shutil
import subprocess
import tempfile
from collections.abc import Callable

from filelock import FileLock
from platformdirs import user_cache_path

from mergen_sandbox.errors import EngineError
from mergen_sandbox.execution.engine import Image
from mergen_sandbox.execution.engines.daemon import Daemon
from mergen_sandbox.resources import shipped

DEFAULT_BASE = "rocker/r2u:24.04"
DEBIAN = "debian"
BASE_LABEL = "mergen-sandbox.base"
_DEBIAN_SUITE = "trixie"
_DEBIAN_IMAGE = f"mergen-sandbox-base:{_DEBIAN_SUITE}"

Progress = Callable[[str], None]


class BaseUnavailableError(EngineError):
    """The base image is neither on this engine nor within reach."""


def image_tag() -> str:
    recipe = hashlib.sha256()
    for name in ("Dockerfile", "packages.txt"):
        recipe.update(shipped(f"images/{name}").read_bytes())
    return f"mergen-sandbox:{recipe.hexdigest()[:12]}"


def ensure_image(engine: Daemon, progress: Progress, base: str | None = None) -> Image:
    """With no `base`, any build of this recipe will do, and a new one keeps the base of the last."""

    def existing() -> Image | None:
        image = engine.image(image_tag())
        return image if image and base in (None, image.labels.get(BASE_LABEL)) else None

    if image := existing():
        return image
    with FileLock(user_cache_path("mergen-sandbox", ensure_exists=True) / "build.lock"):
        if image := existing():
            return image
        earlier = engine.images(BASE_LABEL)
        base = base or (earlier[0].labels[BASE_LABEL] if earlier else DEFAULT_BASE)
        progress(f"Building the sandbox image on {base}. This happens once, and takes a few minutes.")
        reference = _debian_base(engine, progress) if base == DEBIAN else _pulled_base(engine, base, progress)
        engine.build(shipped("images"), image_tag(), {"BASE": reference}, {BASE_LABEL: base}, progress)
    if image := existing():
        return image
    raise EngineError("The image build was cut off. Run `mergen-sandbox image build` again.")


def _pulled_base(engine: Daemon, base: str, progress: Progress) -> str:
    if not engine.image(base):
        try:
            engine.pull(base, progress)
        except EngineError as error:
            raise BaseUnavailableError(
                f"{error}\nWith no registry in reach, run `mergen-sandbox image build --base debian`."
            ) from None
    return base


def _debian_base(engine: Daemon, progress: Progress) -> str:
    if engine.image(_DEBIAN_IMAGE):
        return _DEBIAN_IMAGE
    if not shutil.which("mmdebstrap"):
        raise EngineError("The Debian base needs mmdebstrap: `sudo apt-get install mmdebstrap debian-archive-keyring`.")
    command = ["mmdebstrap", "--variant=minbase", "--format=tar", _DEBIAN_SUITE, "-"]
    with tempfile.TemporaryFile() as archive:
        lines = []
        with subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=archive, stderr=subprocess.PIPE, text=True
        ) as bootstrap:
            for line in bootstrap.stderr or ():
                lines.append(line)
                progress(line.rstrip())
        if bootstrap.returncode:
            raise EngineError("mmdebstrap failed:\n" + "".join(lines[-10:]).rstrip())
        archive.seek(0)
        engine.import_image(archive, _DEBIAN_IMAGE)
    return _DEBIAN_IMAGE
