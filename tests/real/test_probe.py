"""`drift --probe` and `roster settle`, against servers that are right and servers that are not."""

import pytest

from lab.support import wait_for
from lab.zookeeper import Server, free_ports, wait_for_quorum


@pytest.fixture
def ports():
    return free_ports()


@pytest.fixture
def start(tmp_path, idalloc, ports, cleanup):
    """Founds zk1 to zk3, and gives a function that starts the server at 127.0.0.HOST."""
    idalloc.set_group("zk", kind="zookeeper", voters=3, ports=ports)
    for host in (1, 2, 3):
        idalloc("assign", "--group", "zk", f"zk{host}", "--address", f"127.0.0.{host}")

    def start(host, myid=None, servers=None, **settings):
        server = Server(tmp_path / f"zk{host}").install(f"127.0.0.{host}", ports, **settings)
        cleanup.callback(server.kill)
        servers = servers or idalloc("render", "--group", "zk", "zoo.cfg").stdout.splitlines()
        server.configure(myid or host, servers).start()
        return server

    return start


def probe(idalloc, status):
    report = idalloc.json("drift", "--group", "zk", "--probe", status=status)
    return {member["minion"]: member for member in report["members"]}, report["problems"]


def settle(idalloc, status=None):
    return idalloc("roster", "settle", "--group", "zk", status=status)


def test_no_answer_and_no_quorum_are_unknown_until_all_serve(idalloc, start):
    alone = start(1)
    wait_for(lambda: "LOOKING" in alone.log.read_text(), "an election to begin")
    members, _ = probe(idalloc, status=1)
    assert [(m["status"], m["serving"]) for m in members.values()] == [("unknown", False)] * 3
    assert members["zk1"]["detail"] != members["zk2"]["detail"]

    second = start(2)
    wait_for_quorum([alone, second])
    assert "zk3" in settle(idalloc, status=6).stderr

    wait_for_quorum([alone, second, start(3)])
    wait_for(lambda: settle(idalloc).returncode == 0, "the roster to settle")
    members, problems = probe(idalloc, status=0)
    assert [(m["status"], m["running_id"], m["running_voters"]) for m in members.values()] == [
        ("ok", number, [1, 2, 3]) for number in (1, 2, 3)
    ]
    assert sorted(m["mode"] for m in members.values()) == ["follower", "follower", "leader"]
    assert problems == []


def test_a_second_server_with_a_voters_id_is_found(idalloc, start, ports):
    servers = [start(2), start(3)]
    wait_for_quorum(servers)
    servers.append(start(1))
    wait_for_quorum(servers)
    lines = idalloc("render", "--group", "zk", "zoo.cfg").stdout.replace("127.0.0.1", "127.0.0.4")
    wait_for_quorum([*servers, start(4, myid=1, servers=lines.splitlines())])

    # The table does not know the impostor's address; only the leader's count gives it away.
    members, problems = probe(idalloc, status=1)
    assert {member["status"] for member in members.values()} == {"ok"}
    assert problems
    settle(idalloc, status=6)

    idalloc("assign", "--group", "zk", "zk4", "--address", "127.0.0.4")
    impostor = probe(idalloc, status=1)[0]["zk4"]
    assert (impostor["status"], impostor["id"], impostor["running_id"]) == ("drift", 4, 1)


def test_a_word_that_is_not_whitelisted_is_unknown_with_the_remedy(idalloc, start):
    wait_for_quorum([start(1, **{"4lw.commands.whitelist": "srvr"}), start(2), start(3)])
    members, _ = probe(idalloc, status=1)
    assert [member["status"] for member in members.values()] == ["unknown", "ok", "ok"]
    assert "4lw.commands.whitelist" in members["zk1"]["detail"]
    assert "whitelist" in settle(idalloc, status=6).stderr
