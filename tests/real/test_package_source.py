"""Installing from source with cargo and pip, away from the checkout."""

import os
import shutil
import sys

import pytest

from lab.packages import make_target
from lab.salt import VERSIONS, Master, Release, extension
from lab.site import Site
from lab.support import CHECKOUT, run

pytestmark = pytest.mark.packages


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A new repository with the tracked files as they are now, committed or not."""
    root = tmp_path_factory.mktemp("repository")
    for name in run(["git", "-C", CHECKOUT, "ls-files", "-z"]).stdout.split("\0"):
        if (CHECKOUT / name).is_file():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, root / name)
    git = ["git", "-C", root, "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for words in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Snapshot"]):
        run([*git, *words])
    return root


@pytest.fixture(scope="module")
def target(tmp_path_factory):
    """One build directory, so that the dependencies are compiled once."""
    return make_target(tmp_path_factory.mktemp("target"))


@pytest.mark.parametrize("source", ["git", "crate"])
def test_cargo_install(repository, target, tmp_path, source):
    def cargo(*words):
        env = os.environ | {"CARGO_TARGET_DIR": str(target)}
        run(["env", "--chdir", repository, "cargo", *words, "--locked"], env=env, seconds=3000)

    if source == "git":
        origin = ["--git", repository.as_uri()]
    else:
        cargo("package", "--no-verify")
        (crate,) = target.glob("package/*.crate")
        run(["tar", "--extract", "--file", crate, "--directory", tmp_path])
        origin = ["--path", tmp_path / crate.stem]
    cargo("install", "--debug", "--root", tmp_path, *origin)

    assert [path.name for path in tmp_path.glob("bin/*")] == ["idalloc"]
    with Site(VERSIONS[0], tmp_path, ["zk1"]) as site:
        shutil.copy(tmp_path / "bin/idalloc", site.master.path("/usr/local/bin"))
        site.master(f"rm -rf {CHECKOUT} {repository}")
        site.follow_readme()
        assert site.myid("zk1") == 1

        # There is no configuration file here, but a lost table is still never started again.
        site.master("mv /var/lib/idalloc /lost")
        assert "restore a backup" in site.master("idalloc assign --group zk zk2 2>&1", status=8)


@pytest.mark.parametrize("source", ["git", "wheel"])
def test_pip_install(repository, tmp_path, idalloc, source):
    pip, site = [sys.executable, "-m", "pip"], tmp_path / "site"
    if source == "git":
        origin = [f"git+{repository.as_uri()}#subdirectory=salt"]
    else:
        run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, repository / "salt"])
        origin = ["--no-index", *tmp_path.glob("*.whl")]
    run([*pip, "install", "--target", site, *origin])

    idalloc("assign", "--group", "zk", "zk-a")
    release = Release(VERSIONS[0], site)
    with Master(release, tmp_path / "salt", ext_pillar=[extension(idalloc)]) as master:
        assert master.runner("pillar.show_pillar", "zk-a")["idalloc"]["zk"]["id"] == 1
