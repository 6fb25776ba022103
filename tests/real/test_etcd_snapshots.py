"""A cluster that was restored from another's snapshot, and URLs that name both."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.etcd import Etcd
from lab.idalloc import Idalloc
from lab.proxy import Proxy

ACCEPT = ("init", "--accept-restored")


@pytest.fixture
def original(start_etcd):
    return start_etcd()


@pytest.fixture(params=["another ID", "the same ID"])
def make_copy(request, original, tmp_path, cleanup):
    def make():
        copy = cleanup.enter_context(Etcd(tmp_path / "copy", version=original.version))
        same_id = request.param == "the same ID"
        if same_id:
            # As on two machines that both advertise localhost to their peers.
            copy.members[0].peer_url = original.members[0].peer_url
        copy.restore(original.save_snapshot(tmp_path / "snapshot"))
        assert (copy.cluster_id() == original.cluster_id()) == same_id
        return copy

    return make


def assign(idalloc, minion, **options):
    return idalloc("assign", "--group", "zk", minion, **options)


def with_ten(idalloc):
    idalloc.init()
    for n in range(1, 11):
        assign(idalloc, f"m{n}")
    return idalloc


def naming(*clusters):
    return Idalloc(clusters[0].store(members=[m for each in clusters for m in each.members]))


def diagnosis(idalloc, tmp_path):
    """What `doctor` says about the store."""
    return idalloc.json("doctor", "--salt-config", tmp_path, status=None)["checks"][0]


def test_a_failover_to_the_copy_is_refused(original, make_copy, tmp_path):
    with_ten(naming(original))
    copy = make_copy()
    both = naming(original, copy)
    for either_order in (both, naming(copy, original)):
        found = diagnosis(either_order, tmp_path)
        assert "two etcd clusters" in found["message"]
        assert all(each.members[0].endpoint in found["message"] for each in (original, copy))
    assert assign(both, "a").stdout == "11\n"

    original.members[0].kill()
    refusal = assign(both, "b", status=8)
    assert "is a copy" in refusal.stderr
    assert "idalloc init --accept-restored" in refusal.stderr
    assert "is a copy" in both.json("pillar", "a", status=8)["_errors"][0]
    assert "is a copy" in diagnosis(both, tmp_path)["message"]
    both("init", status=8)

    original.start()
    assert assign(both, "b").stdout == "12\n"


def unbind(etcd):
    """Leaves the table as idalloc 0.1.0 stored it, without a word of its cluster."""
    etcd.ctl("del", "/idalloc/@cluster")


@pytest.mark.parametrize("is_bound", [True, False])
def test_a_commit_is_not_sent_again_to_the_copy(original, make_copy, cleanup, is_bound):
    with_ten(naming(original))
    if not is_bound:
        unbind(original)
    copy = make_copy()
    proxy = cleanup.enter_context(Proxy(original.members[0], b"/:commit/"))
    client = Idalloc(original.store(members=[proxy, *copy.members]))
    # The copy is not there to be asked until the commit is on its way.
    copy.members[0].pause()
    with ThreadPoolExecutor() as threads:
        done = threads.submit(assign, client, "a", status=9)
        proxy.wait_for_request()
        copy.members[0].resume()
        assert done.result().stdout == ""
    assert copy.ctl("get", "/idalloc/:minion/a").stdout == ""


def test_an_operator_can_accept_the_copy(original, make_copy, tmp_path):
    with_ten(naming(original))
    copy = make_copy()
    both, restored = naming(copy, original), naming(copy)
    assign(naming(original), "a")
    assert "two etcd clusters" in both(*ACCEPT, status=8).stderr
    original.members[0].kill()
    assert "does not answer" in both(*ACCEPT, status=8).stderr
    assert "would set hold true" in restored(*ACCEPT, "--dry-run").stdout
    assign(restored, "b", status=8)

    assert "set hold true" in restored(*ACCEPT).stdout
    assert restored.json(*ACCEPT)["changes"] == []
    assert "on hold" in assign(restored, "b", status=6).stderr
    restored("import", "--group", "zk", "--overwrite", "-", stdin='{"a": 11}')
    restored("group", "set", "zk", "--hold", "false")
    assert assign(restored, "b").stdout == "12\n"
    assert diagnosis(restored, tmp_path)["ok"]
    restored("check")


def test_a_restore_in_place_is_noticed_and_a_restart_is_not_one(start_etcd, tmp_path):
    etcd = start_etcd(3)
    idalloc = with_ten(naming(etcd))
    idalloc("group", "set", "zk", "--hold", "true")
    for member in etcd.members:
        member.restart()
    etcd.wait_until_healthy()
    assert diagnosis(idalloc, tmp_path)["ok"]

    etcd.restore(etcd.save_snapshot(tmp_path / "snapshot"))
    assert "is a copy" in idalloc("list", status=8).stderr
    # With nothing to put on hold there is no commit, and a member that is down does not matter.
    leader = etcd.leader()
    next(member for member in etcd.members if member is not leader).kill()
    assert idalloc.json(*ACCEPT)["changes"] == []
    assert len(idalloc.ids("zk")) == 10


def test_an_unbound_table_is_bound_to_neither_of_two(original, make_copy, tmp_path):
    with_ten(naming(original))
    unbind(original)
    copy = make_copy()
    both = naming(original, copy)
    assert "two etcd clusters" in assign(both, "a", status=8).stderr

    original.members[0].kill()
    assert "may belong to the original" in assign(both, "a", status=8).stderr
    assert "may belong to the original" in diagnosis(both, tmp_path)["message"]


@pytest.mark.parametrize("restored", [False, True])
def test_an_unbound_table_is_bound_while_a_member_hangs(start_etcd, tmp_path, restored):
    etcd = start_etcd(3)
    idalloc = with_ten(naming(etcd))
    unbind(etcd)
    if restored:
        etcd.restore(etcd.save_snapshot(tmp_path / "snapshot"))
    leader = etcd.leader()
    next(member for member in etcd.members if member is not leader).pause()

    started = time.monotonic()
    assert assign(idalloc, "a").stdout == "11\n"
    assert time.monotonic() - started < 8
    assert etcd.ctl("get", "/idalloc/@cluster", members=[leader]).stdout
    assert diagnosis(idalloc, tmp_path)["ok"]


def test_one_cluster_is_never_taken_for_two_while_writers_run(start_etcd, tmp_path):
    idalloc = naming(start_etcd(3)).init()
    with ThreadPoolExecutor() as threads:
        writer = threads.submit(lambda: [assign(idalloc, f"m{n}") for n in range(100)])
        while not writer.done():
            found = diagnosis(idalloc, tmp_path)
            assert found["ok"], found
        writer.result()


def test_no_table_is_created_through_two_clusters(original, start_etcd):
    assert "two etcd clusters" in naming(original, start_etcd())("init", status=8).stderr
    assert original.ctl("get", "--prefix", "/").stdout == ""


def test_a_garbled_or_orphaned_binding_has_a_way_out(original):
    idalloc = naming(original).init()
    original.ctl("put", "/idalloc/@cluster", "garbled")
    assert "@cluster cannot be read" in idalloc("list", status=8).stderr
    idalloc(*ACCEPT)
    idalloc("list")

    original.ctl("put", "/idalloc/@cluster", '{"cluster_id": "1", "raft_index": 1}')
    original.ctl("del", "--prefix", "/idalloc/:")
    assert "there is no store" in idalloc(*ACCEPT, status=8).stderr
    assert assign(idalloc.init(), "a").stdout == "1\n"


def test_a_local_store_has_nothing_to_accept(idalloc):
    assert "for a store on etcd" in idalloc(*ACCEPT, status=2).stderr
