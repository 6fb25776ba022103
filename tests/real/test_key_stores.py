"""Salt 3008 masters whose keys are not the files in `pki_dir/minions`."""

import re
import shlex
import shutil

import pytest

from lab.salt import Master, extension
from lab.support import run

pytestmark = pytest.mark.full

IS_ACCEPTED = """
import sys, salt.config
from saltext.idalloc.pillar import idalloc
idalloc.__opts__ = salt.config.master_config(sys.argv[1])
print(*filter(idalloc._accepted_key, sys.argv[2:]))
"""


def accepted_by_the_extension(master, *names):
    """Asked directly, since Salt 3008.4 itself serves no pillar to a minion with no key file."""
    command = [master.release.bin / "python", "-c", IS_ACCEPTED, master.etc / "master", *names]
    return run(command, env=master.release.env).stdout.split()


def follow_hint(master, idalloc, refusal):
    """Reconciles with the command that a refusal gives, and returns who is freed."""
    (command,) = shlex.split(re.search(r"--inventory-cmd ('.*')", refusal.stderr)[1])
    command = f"{master.release.bin}/{command}"
    report = idalloc.json("reconcile", "--grace=0", "--inventory-cmd", command)
    return [change["minion"] for change in report["released"]]


def test_keys_that_moved_into_mmap_files(newest_release, tmp_path, idalloc):
    idalloc.set_group("zk", target="*", enroll="pillar")
    with Master(newest_release, tmp_path, ext_pillar=[extension(idalloc)]) as master:
        pki = master.root / "pki"
        master.minion("deleted").call("test.ping")
        old = master.minion("old")
        old.call("test.ping")
        master.runner("pki.migrate_to_mmap")
        master.restart(**{"keys.cache_driver": "mmap_key"})
        master.minion("new").run("salt-call", "test.ping", status=None)
        idalloc("assign", "--group=zk", "new")
        master.delete_key("deleted")
        assert sorted(key.name for key in (pki / "minions").iterdir()) == ["deleted", "old"]

        for source in (f"--salt-keys={pki}", f"--salt-keys={pki}/minions", f"--inventory={pki}"):
            refusal = idalloc("reconcile", source, "--grace=0", status=6)
        assert "mmap_key" in idalloc("doctor", "--salt-config", master.etc).stdout
        assert accepted_by_the_extension(master, "deleted", "old", "new") == ["old", "new"]

        planned = master.runner("idalloc.reconcile", "grace=0", "test=True")
        assert [change["minion"] for change in planned["released"]] == ["deleted"]
        assert follow_hint(master, idalloc, refusal) == ["deleted"]

        idalloc.set_group("later", target="*", enroll="pillar")
        # The migration leaves the master's own key behind, so the master has made a new one.
        (old.root / "pki/minion_master.pub").unlink()
        assert old.groups()["later"]["id"] == 1

    alone = pki.rename(tmp_path / "without-configuration")
    assert "mmap_key" in idalloc("reconcile", "--salt-keys", alone, status=6).stderr


def test_keys_that_moved_to_a_clusters_directory(newest_release, tmp_path, idalloc):
    """No daemon runs: salt-key and the runner find the keys from the configuration."""
    master = Master(newest_release, tmp_path, ext_pillar=[extension(idalloc)])
    pki, shared = master.root / "pki", tmp_path / "shared"
    (pki / "minions").mkdir(parents=True)
    master.run("salt-key", "--gen-keys=minion", f"--gen-keys-dir={tmp_path}")
    for name in ("deleted", "old"):
        shutil.copy(tmp_path / "minion.pub", pki / "minions" / name)
    shutil.copytree(pki, shared)
    master.configure(cluster_id="all", cluster_peers=["127.0.0.2"], cluster_pki_dir=str(shared))
    (shared / "minions/deleted").rename(shared / "minions/new")
    for name in ("deleted", "old", "new"):
        idalloc("assign", "--group=zk", name)

    refusal = idalloc("reconcile", "--salt-keys", pki, "--grace=0", status=6)
    assert str(shared) in refusal.stderr
    assert "cluster_pki_dir" in idalloc("doctor", "--salt-config", master.etc).stdout
    assert accepted_by_the_extension(master, "deleted", "old", "new") == ["old", "new"]
    for planned in (
        master.runner("idalloc.reconcile", "grace=0", "test=True"),
        idalloc.json("reconcile", "--salt-keys", shared, "--grace=0", "--dry-run"),
    ):
        assert [change["minion"] for change in planned["released"]] == ["deleted"]
    assert follow_hint(master, idalloc, refusal) == ["deleted"]
