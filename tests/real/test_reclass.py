"""Groups that select by reclass class, with reclass itself supplying the classes."""

import json

import pytest

from lab.etcd import Etcd
from lab.salt import Master, extension
from lab.support import run, write

pytestmark = pytest.mark.full

TARGET = "I@__reclass__:classes:etcd.server"


@pytest.fixture
def inventory(tmp_path):
    """Three etcd nodes, which have the class through another, and a web server."""
    root = tmp_path / "reclass"
    write(root / "classes/etcd/server.yml", "applications: [etcd]")
    write(root / "classes/control.yml", "classes: [etcd.server]")
    write(root / "nodes/web.yml", "parameters: {address: 127.0.0.9}")
    for n in (1, 2, 3):
        node = {"classes": ["control"], "parameters": {"address": f"127.0.0.{n}"}}
        write(root / f"nodes/etcd{n}.yml", json.dumps(node))
    return root


def test_a_minion_enrols_by_class_beside_the_reclass_pillar(release, tmp_path, idalloc, inventory):
    idalloc.set_group("etcd", target=TARGET, enroll="pillar", address_from="I@address")
    reclass = {"reclass": {"storage_type": "yaml_fs", "inventory_base_uri": str(inventory)}}
    with Master(release, tmp_path, ext_pillar=[reclass, extension(idalloc)]) as master:
        assert master.minion("web").groups() == {}
        group = master.minion("etcd2").groups()["etcd"]
    assert group["members"] == [{"id": 1, "minion": "etcd2", "address": "127.0.0.2"}]


def test_etcd_boots_from_a_group_selected_by_class(tmp_path, idalloc, inventory):
    with Etcd(tmp_path / "etcd", size=3) as etcd:
        settings = {"kind": "etcd", "voters": 3, "ports": etcd.ports}
        idalloc.set_group("etcd", target=TARGET, address_from="I@address", **settings)
        nodes = run(["reclass", "--inventory", "--inventory-base-uri", inventory]).stdout
        idalloc("reconcile", "--inventory", "-", stdin=nodes)
        assert idalloc.ids("etcd") == {"etcd1": 1, "etcd2": 2, "etcd3": 3}

        etcd.start(idalloc("render", "--group", "etcd", "etcd-initial-cluster").stdout.strip())
        members = json.loads(etcd.ctl("member", "list", "-w", "json").stdout)["members"]
        assert sorted(member["name"] for member in members) == ["etcd-1", "etcd-2", "etcd-3"]
        etcd.ctl("put", "greeting", "hello", members=etcd.members[:1])
        assert "hello" in etcd.ctl("get", "greeting", members=etcd.members[2:]).stdout
