"""This release beside the first one, as during an upgrade."""

import json

import pytest

from lab.first_release import FirstRelease
from lab.idalloc import Idalloc

RAISE = ("group", "set", "zk", "--instance-from", "id")


class LocalPlace:
    def __init__(self, root):
        self.store = lambda name: root / name

    def contents(self, name):
        return {file.name: file.read_bytes() for file in self.store(name).iterdir()}


class EtcdPlace:
    def __init__(self, etcd):
        self.store, self._etcd = etcd.store, etcd

    def contents(self, name, keys=""):
        found = self._etcd.ctl("get", "--prefix", "-w", "json", f"/{name}/{keys}")
        return [pair["value"] for pair in json.loads(found.stdout)["kvs"]]


@pytest.fixture(params=["local", "etcd"])
def place(request, tmp_path, start_etcd):
    return LocalPlace(tmp_path) if request.param == "local" else EtcdPlace(start_etcd())


def use_ordinary_commands(idalloc):
    idalloc.set_group("zk", kind="zookeeper", voters=3, target="zk*")
    for n in (1, 2, 3):
        machine = ("--address", f"10.0.0.{n}", "--instance", f"i-{n}")
        idalloc("assign", "--group", "zk", f"zk{n}", *machine)
    idalloc("group", "set", "web", "--target", "web*", "--cooldown", "1h")
    idalloc("import", "--group", "web", "-", stdin='{"web1": 1, "web2": 2, "web3": 3}')
    idalloc("pin", "--group", "web", "web1", "--reason", "away for repair")
    idalloc("rename", "web2", "web2.example.com")
    idalloc("release", "--group", "web", "web3")
    fleet = "web1\nweb2.example.com\nweb4\n"
    idalloc("reconcile", "--group", "web", "--inventory", "-", stdin=fleet)


def test_ordinary_commands_leave_a_store_that_both_releases_can_write(place):
    new, old = Idalloc(place.store("ids")).init(), FirstRelease(place.store("ids"))
    use_ordinary_commands(new)
    assert old("check").stdout == new("check").stdout

    for number, writer in enumerate([old, new, old, new], start=1):
        assert writer("assign", "--group", "db", f"db{number}").stdout == f"{number}\n"
        assert old("check").stdout == new("check").stdout
    assert new("backup", "-").stdout == old("backup", "-").stdout
    assert new("backup", "-").stdout.startswith("idalloc backup 1\n")


def test_a_store_that_the_first_release_made_stays_its_own(place):
    old, new = FirstRelease(place.store("ids")).init(), Idalloc(place.store("ids"))
    use_ordinary_commands(old)
    assert new("check").stdout == old("check").stdout
    assert new("assign", "--group", "db", "a").stdout == "1\n"
    assert old("assign", "--group", "db", "b").stdout == "2\n"


def test_format_1_records_are_the_bytes_that_the_first_release_writes(start_etcd):
    place = EtcdPlace(start_etcd())
    new = Idalloc(place.store("new")).init()
    use_ordinary_commands(new)
    FirstRelease(place.store("old"))("restore", "--current", "-", stdin=new("backup", "-").stdout)
    assert place.contents("new", ":") == place.contents("old", ":")


@pytest.mark.parametrize("name", ["raised", "moved"])
def test_the_first_release_refuses_a_format_2_store_as_too_new(place, name):
    new = Idalloc(place.store("raised")).init()
    use_ordinary_commands(new)
    format_1 = new("backup", "-").stdout
    new(*RAISE)
    Idalloc(place.store("moved"))("restore", "--current", "-", stdin=new("backup", "-").stdout)
    old, before = FirstRelease(place.store(name)), place.contents(name)

    commands = ["assign --group web x", "release --group web web1", "pillar zk1", "list", "audit"]
    for command in [*commands, "check", "backup -", "init"]:
        refusal = old(*command.split(), status=8)
        assert "too new" in refusal.stdout + refusal.stderr
        assert "damaged" not in refusal.stdout + refusal.stderr
    if isinstance(place, LocalPlace):
        assert "too new" in old("restore", "--replace", "-", stdin=format_1, status=8).stderr
    else:
        # On etcd it replaces no table, whatever the format.
        assert "already" in old("restore", "--replace", "-", stdin=format_1, status=4).stderr
    assert place.contents(name) == before


def test_the_first_release_refuses_a_format_2_backup_as_too_new(place, idalloc):
    idalloc(*RAISE)
    old = FirstRelease(place.store("ids"))
    assert "too new" in old("restore", "-", stdin=idalloc("backup", "-").stdout, status=8).stderr
    assert "there is no store" in old("list", status=8).stderr


def test_a_store_that_the_first_release_made_under_a_mistaken_name_opens(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("127.0.0.1:2379/idalloc", "~/ids"):
        FirstRelease(name)("assign", "--group", "zk", "a")
        assert Idalloc(name)("assign", "--group", "zk", "b").stdout == "2\n"
