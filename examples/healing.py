"""Founds an ensemble, terminates its leader, and heals it while a client writes.

Run it as `examples/healing [SALT_VERSION]`. The steps are in tests/real/lab/story.py.
"""

import sys
import tempfile
from pathlib import Path

from lab import story
from lab.ensemble import Ensemble
from lab.salt import VERSIONS, Release, install_extension
from lab.witness import Witness


def tell(text: str) -> None:
    print(text, flush=True)


def main(root: Path, version: str = VERSIONS[0]) -> None:
    tell(f"Starting a Salt {version} master; the whole show takes about two minutes")
    with Ensemble(Release(version, install_extension(root / "site")), root) as ensemble:
        story.found(ensemble, tell)
        tell(ensemble.idalloc("roster", "show", "--group", "zk").stdout)
        with Witness(ensemble.servers) as witness:
            story.heal(ensemble, tell)
            writes = witness.verify()
        tell(ensemble.idalloc("roster", "show", "--group", "zk").stdout)
        tell(f"All {writes} acknowledged writes are on every server; there were never two leaders.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(prefix="healing-") as directory:
        main(Path(directory), *sys.argv[1:])
