"""Real Salt's keys as a source: their scope, and the keys that are not accepted."""

import shlex

import pytest

from lab.salt import Master, extension


@pytest.fixture
def master(release, tmp_path, idalloc):
    idalloc.set_group("web", target="web*", grace="0")
    with Master(release, tmp_path, ext_pillar=[extension(idalloc)]) as master:
        master.minion("web1").call("test.ping")
        yield master


def accept(master, *names):
    keys = master.root / "pki/minions"
    key = next(key for key in keys.iterdir() if not key.name.startswith(".")).read_bytes()
    for name in names:
        (keys / name).write_bytes(key)


def each_way(master, idalloc):
    """Functions that reconcile over the master's keys, and return the report."""
    salt_key = shlex.join(map(str, master.command("salt-key", "-F", "--out=json")))
    return [
        lambda: master.runner("idalloc.reconcile"),
        lambda: idalloc.json("reconcile", "--salt-keys", master.root / "pki"),
        lambda: idalloc.json("reconcile", "--inventory-cmd", salt_key),
    ]


def test_every_key_is_replaced_and_a_pending_one_keeps_its_id(master, idalloc):
    keys = master.root / "pki/minions"
    for number, reconcile in enumerate(each_way(master, idalloc)):
        reconcile()
        old, new = list(idalloc.ids("web")), [f"web{number}a", f"web{number}b"]
        accept(master, *new)
        for name in old:
            (keys / name).unlink()
        reconcile()
        assert sorted(idalloc.ids("web")) == new

        pending = (keys / new[0]).rename(master.root / "pki/minions_pre" / new[0])
        (spared,) = reconcile()["spared"]
        assert (spared["minion"], "pending" in spared["reason"]) == (new[0], True)
        pending.rename(keys / new[0])


def test_a_syndic_frees_nothing_until_it_is_told_that_it_has_every_member(master, idalloc):
    accept(master, "web2")
    for name in ("web1", "web2", "under-another-syndic"):
        idalloc("assign", "--group=web", name)
    master.configure(syndic_master="127.0.0.1")

    assert "another syndic" in master.runner("idalloc.reconcile", status=6)["comment"]
    idalloc("reconcile", "--salt-keys", master.root / "pki", status=6)
    assert len(idalloc.ids("web")) == 3
    said = idalloc("doctor", "--salt-config", master.etc, status=1).stdout
    assert "problem: the master has `syndic_master`" in said

    master.configure(ext_pillar=[extension(idalloc, source="this syndic")])
    master.runner("idalloc.reconcile")
    assert sorted(idalloc.ids("web")) == ["web1", "web2"]
