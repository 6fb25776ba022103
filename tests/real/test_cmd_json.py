"""The main job, with nothing of ours in Salt but the `cmd_json` line."""

import pytest

from lab.salt import Master, changes, comments
from lab.zookeeper import Server, free_ports, wait_for_quorum

STATES = """
{{ grains.root }}/zookeeper/data/myid:
  file.managed:
    - contents_pillar: idalloc:zk:id

{{ grains.root }}/zookeeper/zoo.cfg:
  file.blockreplace:
    - append_if_not_found: true
    - content: |
        {%- for member in pillar.idalloc.zk.members %}
        server.{{ member.id }}={{ member.address }}:QUORUM:ELECTION
        {%- endfor %}
"""


@pytest.fixture
def master(release, tmp_path, idalloc):
    line = f"""{idalloc.binary} --store {idalloc.store} pillar -- '%s' "%s" """
    with Master(release, tmp_path, ext_pillar=[{"cmd_json": line}]) as master:
        yield master


def test_an_ensemble_forms_and_a_freed_id_is_reused(master, idalloc, cleanup):
    ports, servers = free_ports(), {}
    states = STATES.replace("QUORUM", str(ports["quorum"]))
    master.top(master.states, zookeeper=states.replace("ELECTION", str(ports["election"])))

    def launch(**addresses):
        for name, address in addresses.items():
            idalloc("assign", "--group", "zk", name, "--address", address)
            servers[name] = Server(master.minion(name).root / "zookeeper").install(address, ports)
            cleanup.callback(servers[name].kill)
        master.boot(*(master.minions[name] for name in addresses))

    def myids():
        return {name: server.myid.read_text() for name, server in servers.items()}

    launch(a="127.0.0.1", b="127.0.0.2", c="127.0.0.3")
    master.salt(["a", "b", "c"], "state.apply")
    assert myids() == {"a": "1\n", "b": "2\n", "c": "3\n"}
    for server in servers.values():
        (server.data_dir / "initialize").touch()
        server.start()
    assert wait_for_quorum(list(servers.values())).voters() == [1, 2, 3]

    master.minions["a"].kill()
    servers.pop("a").kill()
    master.delete_key("a")
    report = idalloc.json("reconcile", "--salt-keys", master.root / "pki", "--grace", "0")
    assert [(entry["minion"], entry["id"]) for entry in report["released"]] == [("a", 1)]

    launch(d="127.0.0.4")
    master.salt(["b", "c", "d"], "state.apply")
    assert myids() == {"d": "1\n", "b": "2\n", "c": "3\n"}
    assert "server.1=127.0.0.4:" in servers["b"].config.read_text()
    servers["d"].start()
    wait_for_quorum(list(servers.values()))
    assert servers["d"].ask("conf")["serverId"] == "1"

    # File modes would not stop a master that runs as root; garbage does.
    files = {file: file.read_bytes() for file in idalloc.store.iterdir() if file.is_file()}
    for file in files:
        file.write_text("garbage")
    stopped = master.salt(["d"], "state.apply", status=1)["d"]
    assert "Pillar failed to render" in comments(stopped)
    assert "idalloc: " in comments(stopped)
    assert myids()["d"] == "1\n"

    for file, content in files.items():
        file.write_bytes(content)
    assert changes(master.salt(["d"], "state.apply")["d"]) == []


@pytest.mark.full
def test_a_name_with_quotes_or_spaces_never_gets_anothers_id(master, idalloc):
    idalloc("assign", "--group", "zk", "zk1")
    idalloc("assign", "--group", "zk", "zk1 b")

    assert master.minion("zk1 b").groups()["zk"]["id"] == 2
    for name in ("'zk1'", '"zk1"', "zk1' '"):
        pillar = master.minion(name).json("salt-call", "pillar.raw", status=None)["local"]
        assert list(pillar) == ["_errors"], name
