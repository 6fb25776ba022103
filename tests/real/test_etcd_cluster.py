"""An etcd cluster that is configured only from what idalloc publishes, and heals by itself."""

import base64
import json
import shutil

import pytest

from lab.etcd_fleet import PASSWORD, EtcdFleet
from lab.support import wait_for


def verify(fleet, voters, cluster_id, acknowledged):
    """Checks that exactly these voters are one cluster, which has every acknowledged write."""
    count = len(acknowledged)
    wait_for(lambda: len(acknowledged) > count, "another acknowledged write")
    expected, ids = acknowledged.copy(), fleet.idalloc.ids("etcd")
    for name in voters:
        listed = fleet.ctl(name, "member", "list")
        assert listed["header"]["cluster_id"] == cluster_id
        assert not any(member.get("isLearner") for member in listed["members"])
        names = sorted(member["name"] for member in listed["members"])
        assert names == sorted(f"etcd-{ids[voter]}" for voter in voters)
        stored = fleet.ctl(name, "get", "k", "--prefix", "--keys-only")["kvs"]
        assert expected <= {base64.b64decode(pair["key"]).decode() for pair in stored}


def found(fleet):
    """Returns the ID of the cluster of a, b and c."""
    fleet.boot("etcd", "a", "b", "c")
    fleet.wait_for_voters("etcd", 3)
    drift = ("drift", "--group", "etcd", "--probe")
    wait_for(lambda: fleet.idalloc(*drift, status=None).returncode == 0, "all")
    return fleet.status("a")["header"]["cluster_id"]


@pytest.mark.parametrize("login", [True, pytest.param(False, marks=pytest.mark.full)])
def test_two_members_are_replaced_and_the_cluster_grows_and_shrinks(
    newest_release, etcd_version, login, tmp_path
):
    with EtcdFleet(newest_release, tmp_path, etcd_version) as fleet:
        voters, cluster_id = ["a", "b", "c"], found(fleet)
        if login:
            fleet.require_login("a")

        with fleet.writer() as acknowledged:
            fleet.boot("etcd", "d", "e")
            fleet.highstate("d")
            assert not fleet.servers["d"].is_running()
            assert "reserve" in fleet.idalloc("status", "--probe").stdout

            leader = fleet.leader(voters)
            fleet.terminate(leader)
            voters = fleet.wait_for_voters("etcd", 3, without=[leader])
            verify(fleet, voters, cluster_id, acknowledged)

            # This one loses its disk, and no inventory shows that.
            emptied = next(name for name in voters if name != fleet.leader(voters))
            fleet.servers[emptied].kill()
            shutil.rmtree(fleet.servers[emptied].root / "data")
            voters = fleet.wait_for_voters("etcd", 3, without=[emptied])
            verify(fleet, voters, cluster_id, acknowledged)
            assert "empty disk" in fleet.idalloc("audit").stdout

            fleet.boot("etcd", "f")
            fleet.idalloc("group", "set", "etcd", "--voters", 5)
            voters = fleet.wait_for_voters("etcd", 5)
            assert emptied in voters
            verify(fleet, voters, cluster_id, acknowledged)

            # The voter with the highest ID is the one to go, also if it leads.
            last = max(voters, key=fleet.idalloc.ids("etcd").get)
            member = f"{fleet.status(last)['header']['member_id']:x}"
            fleet.ctl(fleet.leader(voters), "move-leader", member)
            term = fleet.status(last)["raftTerm"]
            fleet.idalloc("group", "set", "etcd", "--voters", 4)
            voters = fleet.wait_for_voters("etcd", 4, without=[last])
            verify(fleet, voters, cluster_id, acknowledged)
            assert fleet.status(voters[0])["raftTerm"] == term + 1

        config = fleet.idalloc.config
        config.write_text(config.read_text().replace(PASSWORD, "mistaken"))
        report = fleet.idalloc("status", "--probe", status=None).stdout
        assert ("check user and password_file" in report) == login


@pytest.mark.full
def test_a_dismissed_member_returns_by_itself(newest_release, etcd_version, tmp_path):
    with EtcdFleet(newest_release, tmp_path, etcd_version, metrics_port=True) as fleet:
        cluster_id = found(fleet)
        fleet.require_login("a")
        fleet.boot("etcd", "d")
        number, member = fleet.idalloc.ids("etcd")["c"], fleet.servers["c"].root / "data/member"
        stamp = (member / "idalloc-etcd.stamp").read_text()

        with fleet.writer() as acknowledged:
            # The server of c cannot be started for a while, so the only reserve gets its vote.
            command = fleet.servers["c"].command_file.rename(tmp_path / "command")
            fleet.servers["c"].kill()
            fleet.wait_for_voters("etcd", 3, without=["c"])
            command.rename(fleet.servers["c"].command_file)

            fleet.terminate("b")
            voters = fleet.wait_for_voters("etcd", 3, without=["b"])
            assert sorted(voters) == ["a", "c", "d"]
            verify(fleet, voters, cluster_id, acknowledged)
        assert fleet.idalloc.ids("etcd")["c"] == number
        assert (member / "idalloc-etcd.stamp").read_text() == stamp
        assert len(list(member.glob("snap.dismissed-*/db"))) == 1
        assert "empty disk" not in fleet.idalloc("audit").stdout

        # A stale pillar must not take the data from a voter that is merely stopped.
        fleet.idalloc("group", "set", "etcd", "--heal", "manual")
        wait_for(lambda: fleet.idalloc("heal", "-g", "etcd", status=None).returncode != 7, "rest")
        fleet.servers["c"].kill()
        stale = json.dumps({"idalloc": {"etcd": {"dismissed": True}}})
        fleet.master.salt(["c"], "state.apply", "idalloc.etcd.config", f"pillar={stale}")
        assert len(list(member.glob("snap.dismissed-*"))) == 1
        assert any(member.glob("wal/*.wal"))
