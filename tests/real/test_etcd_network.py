"""Requests that arrive late, answers that never do, and members that hang."""

import json
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.idalloc import Idalloc
from lab.proxy import Proxy
from lab.support import wait_for

# Of what `assign` sends, only the write names a commit.
WRITE = b"/:commit/"
ASSIGN = ("assign", "--group", "zk", "a")


@pytest.fixture
def etcd(start_etcd):
    return start_etcd()


@pytest.fixture
def direct(etcd):
    idalloc = Idalloc(etcd.store()).init()
    idalloc.set_group("zk")
    return idalloc


@pytest.fixture
def catch(etcd, cleanup):
    return lambda marker: cleanup.enter_context(Proxy(etcd.members[0], marker))


@pytest.fixture
def background(cleanup):
    return cleanup.enter_context(ThreadPoolExecutor()).submit


def assignments(idalloc):
    return [(r["minion"], r["id"]) for r in idalloc.audit() if r["action"] == "assign"]


def deliver_and_wait(proxy, etcd):
    """Returns once etcd has dealt with the caught request, whether or not it had an effect."""

    def applied():
        status = json.loads(etcd.ctl("endpoint", "status", "-w", "json").stdout)
        return status[0]["Status"]["raftAppliedIndex"]

    before = applied()
    proxy.deliver()
    wait_for(lambda: applied() > before, "etcd to apply the request")


def test_a_commit_whose_answer_is_lost_is_recognised(etcd, direct, catch, background):
    proxy = catch(WRITE)
    client = Idalloc(etcd.store(members=[proxy]))
    answer = background(client.json, "--timeout", "2m", *ASSIGN)
    deliver_and_wait(proxy, etcd)
    # Were the first request decided afresh now, it would assign a second time.
    direct("release", "--group", "zk", "a")
    direct("assign", "--group", "zk", "b")
    proxy.hang_up()

    assert (answer.result()["id"], answer.result()["revision"]) == (1, 2)
    assert assignments(direct) == [("a", 1), ("b", 1)]


def test_a_lost_commit_is_not_confused_with_another_writers(etcd, direct, catch, background):
    proxy = catch(WRITE)
    answer = background(Idalloc(etcd.store(members=[proxy])), "--timeout", "2m", *ASSIGN)
    proxy.wait_for_request()
    direct("assign", "--group", "zk", "b")
    proxy.hang_up()

    assert answer.result().stdout == "2\n"
    assert assignments(direct) == [("b", 1), ("a", 2)]


def test_a_commit_that_arrives_after_its_retry_has_no_effect(etcd, direct, catch):
    proxy = catch(WRITE)
    assert Idalloc(etcd.store(members=[proxy, *etcd.members]))(*ASSIGN).stdout == "1\n"
    direct("release", "--group", "zk", "a")
    deliver_and_wait(proxy, etcd)

    assert direct.ids("zk") == {}
    assert assignments(direct) == [("a", 1)]
    direct("check")


@pytest.mark.parametrize("lands", [True, False])
def test_an_outcome_that_cannot_be_learned_is_status_9(etcd, direct, catch, lands):
    proxy = catch(WRITE)
    unsure = Idalloc(etcd.store(members=[proxy]))("--timeout", "5s", *ASSIGN, status=9)
    assert unsure.stdout == ""
    assert "run the same command again" in unsure.stderr
    if lands:
        deliver_and_wait(proxy, etcd)
    assert direct.ids("zk") == ({"a": 1} if lands else {})

    assert direct(*ASSIGN).stdout == "1\n"
    assert assignments(direct) == [("a", 1)]


def test_a_lost_read_is_status_7(etcd, direct, catch):
    client = Idalloc(etcd.store(members=[catch(b"/:head")]))
    client("--timeout", "2s", *ASSIGN, status=7)
    assert assignments(direct) == []


def test_an_interrupted_restore_is_no_table(etcd, idalloc, catch):
    idalloc(*ASSIGN)
    backup, shared = idalloc("backup", "-").stdout, Idalloc(etcd.store())
    proxy = catch(b"/:group/zk")
    restore = ("restore", "--current", "-")
    Idalloc(etcd.store(members=[proxy]))("--timeout", "5s", *restore, stdin=backup, status=7)
    deliver_and_wait(proxy, etcd)
    assert etcd.ctl("get", "/idalloc/:group/zk").stdout

    assert "there is no store" in shared(*ASSIGN, status=8).stderr
    assert list(shared.json("pillar", "a", status=8)) == ["_errors"]
    shared(*restore, stdin=backup)
    assert shared("check").stdout == idalloc("check").stdout


def test_a_late_copy_of_a_restores_first_write_erases_nothing(etcd, idalloc, cleanup, background):
    idalloc(*ASSIGN)
    # The first write clears the prefix, up to this key. Unlike in a read, an operation follows.
    first = cleanup.enter_context(Proxy(etcd.members[0], b"/idalloc/;\x12"))
    later = cleanup.enter_context(Proxy(first, b"/:group/zk"))
    client, backup = Idalloc(etcd.store(members=[later])), idalloc("backup", "-").stdout
    done = background(client, "--timeout", "2m", "restore", "--current", "-", stdin=backup)
    first.wait_for_request()
    later.hang_up()
    later.wait_for_request()
    deliver_and_wait(first, etcd)
    later.hang_up()

    done.result()
    assert Idalloc(etcd.store())("check").stdout == idalloc("check").stdout


def test_of_two_restores_at_once_one_wins_whole(etcd, idalloc, catch, background):
    idalloc(*ASSIGN)
    older = idalloc("backup", "-").stdout
    idalloc("assign", "--group", "zk", "b")
    proxy, shared = catch(b"/:group/zk"), Idalloc(etcd.store())
    restore = ("--timeout", "2m", "restore", "--current", "-")
    overtaken = background(Idalloc(etcd.store(members=[proxy])), *restore, stdin=older, status=4)
    proxy.wait_for_request()
    shared(*restore, stdin=idalloc("backup", "-").stdout)
    deliver_and_wait(proxy, etcd)
    proxy.hang_up()

    assert "taken over" in overtaken.result().stderr
    assert shared("check").stdout == idalloc("check").stdout


def test_an_init_whose_last_write_is_unanswered_is_status_9(etcd, catch):
    # The head, which is written last, starts with these bytes.
    proxy = catch(b"idalloc\0")
    Idalloc(etcd.store(members=[proxy]))("--timeout", "3s", "init", status=9)
    deliver_and_wait(proxy, etcd)
    assert Idalloc(etcd.store()).json("init")["created"] is False


def test_a_hung_or_dead_first_endpoint_costs_a_part_of_the_timeout(start_etcd):
    etcd = start_etcd(3)
    leader = etcd.leader()
    first, second = (member for member in etcd.members if member is not leader)
    idalloc = Idalloc(etcd.store(members=[first, second, leader])).init()
    for number, fault in enumerate([first.pause, first.kill], start=1):
        fault()
        started = time.monotonic()
        done = idalloc("--timeout", "20s", "assign", "--group", "zk", f"zk{number}")
        assert done.stdout == f"{number}\n"
        assert time.monotonic() - started < 10


def test_no_quorum_is_status_7_and_never_a_stale_answer(start_etcd):
    etcd = start_etcd(3)
    idalloc = Idalloc(etcd.store()).init()
    idalloc(*ASSIGN)
    leader = etcd.leader()
    killed, paused = (member for member in etcd.members if member is not leader)
    killed.kill()
    paused.pause()

    started = time.monotonic()
    assert "no quorum" in idalloc.json("--timeout", "2s", "pillar", "a", status=7)["_errors"][0]
    refusal = idalloc("--timeout", "2s", "assign", "--group", "zk", "b", status=7)
    assert time.monotonic() - started < 10
    assert all(member.endpoint in refusal.stderr for member in etcd.members)

    paused.resume()
    etcd.wait_until_healthy([leader, paused])
    assert idalloc.ids("zk") == {"a": 1}
