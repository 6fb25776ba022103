"""What a real master tells a minion about its key and its disk. No server runs here."""

import json
import shutil

import pytest

from lab.idalloc import Idalloc
from lab.salt import USER, Master, comments, extension
from lab.support import run, write

OWN_TEMPLATE = """
{{ grains.root }}/myid:
  file.managed:
    - contents: {{ salt['pillar.get']('idalloc:own:id', 'none') }}
"""


@pytest.fixture(scope="module")
def connected(release, tmp_path_factory):
    root = tmp_path_factory.mktemp("stamps")
    idalloc = Idalloc(root / "store").init()
    for group in ("zk", "own"):
        settings = {"voters": 1, "target": f"{group}*", "enroll": "pillar"}
        idalloc.set_group(group, kind="zookeeper", address_from="id", **settings)
    formula = {"config": "{{ grains.root }}/zoo.cfg", "data_dir": "{{ grains.root }}/data"}
    with Master(release, root, ext_pillar=[extension(idalloc)]) as master:
        pillar = {"idalloc_zookeeper": formula | {"user": USER}}
        master.top(master.pillar, formula=json.dumps(pillar))
        write(master.states / "own.sls", OWN_TEMPLATE)
        top = {"zk*": ["idalloc.zookeeper.config"], "own*": ["own"]}
        write(master.states / "top.sls", json.dumps({"base": top}))
        yield master, idalloc


def new_machine(master, name):
    if name in master.minions:
        master.delete_key(name)
    minion = master.minion(name)
    config = f"clientPort=2181\ndataLogDir={minion.root}/log.d\n"
    write(minion.root / "zoo.cfg", config)
    return minion


def test_the_formula_keeps_a_vote_with_its_disk(connected):
    master, idalloc = connected
    first = new_machine(master, "zk1")
    first.call("state.apply")
    assert (first.root / "log.d/initialize").exists()
    idalloc("assign", "--group", "zk", "zk1", "--write", first.root / "data/myid")

    second = new_machine(master, "zk1")
    assert "has an empty disk" in comments(second.call("state.apply", status=1))
    assert not any(second.root.glob("data/*"))

    for directory in ("data", "log.d"):
        shutil.copytree(first.root / directory, second.root / directory, dirs_exist_ok=True)
    second.call("state.apply")
    assert idalloc.ids("zk") == {"zk1": 1}

    shutil.rmtree(second.root / "log.d")
    assert "has another disk" in comments(second.call("state.apply", status=1))
    assert not (second.root / "log.d/initialize").exists()


def test_an_own_template_never_gives_a_voters_id_to_a_new_key(connected):
    master, idalloc = connected
    new_machine(master, "own1").call("state.apply")
    rebuilt = new_machine(master, "own1")
    assert "new Salt key" in comments(rebuilt.call("state.apply", status=None))
    assert not (rebuilt.root / "myid").exists()

    idalloc("assign", "--group", "own", "--id", 1, "--force", "own1")
    rebuilt.call("state.apply")
    assert (rebuilt.root / "myid").read_text() == "1\n"


@pytest.mark.parametrize(
    "mounts",
    ["mount --bind file data/myid", "mount --bind -o ro data data"],
    ids=["file", "read-only"],
)
def test_a_correct_id_file_need_not_be_writable(idalloc, tmp_path, mounts):
    for name in ("file", "data/myid"):
        write(tmp_path / name, "7")
    assign = f"{idalloc.binary} --store {idalloc.store} assign --group zk a --write data/myid"
    script = f"cd {tmp_path}; {mounts}; {assign}; {assign}"
    assert run(["unshare", "--mount", "sh", "-ec", script]).stdout == "7\n7\n"


def test_a_read_only_disk_without_the_stamp_is_not_the_voters(idalloc, tmp_path):
    idalloc.set_group("zk", voters=1)
    idalloc("assign", "--group", "zk", "a", "--address", "a.net", "--write", tmp_path / "myid")
    write(tmp_path / "data/myid", "1")
    assign = f"{idalloc.binary} --store {idalloc.store} assign --group zk a --write data/myid"
    script = f"cd {tmp_path}; mount --bind -o ro data data; {assign}"
    assert "another disk" in run(["unshare", "--mount", "sh", "-ec", script], 6).stderr
