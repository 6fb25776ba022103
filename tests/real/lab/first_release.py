"""The first release, built from its commit, as it runs on a master that is not upgraded yet."""

import fcntl
import os
import shutil
import tempfile
from pathlib import Path

from lab.idalloc import Idalloc
from lab.support import CHECKOUT, run

COMMIT = "18931dc"


def build():
    """Returns the binary. It is built once and then kept under IDALLOC_TOOLS."""
    home = Path(os.environ["IDALLOC_TOOLS"]) / f"release-{COMMIT}"
    home.mkdir(parents=True, exist_ok=True)
    binary = home / "idalloc"
    with (home / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not binary.exists():
            with tempfile.TemporaryDirectory(dir=home) as scratch:
                shutil.move(_compile(Path(scratch)), binary)
    return binary


def _compile(source):
    archive, target = source / "source.tar", source / "target"
    run(["git", "-C", CHECKOUT, "archive", "--output", archive, COMMIT])
    run(["tar", "-xf", archive, "-C", source])
    manifest = source / "Cargo.toml"
    build = ["cargo", "build", "--locked", "--manifest-path", manifest, "--target-dir", target]
    run(build, seconds=3600)
    return target / "debug/idalloc"


class FirstRelease(Idalloc):
    def __init__(self, store):
        super().__init__(store)
        self.binary = build()
