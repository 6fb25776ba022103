"""An etcd cluster that is configured only from what idalloc publishes, and heals by itself."""

import base64
import shutil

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


def test_two_members_are_replaced_and_the_cluster_grows_and_shrinks(newest_release, tmp_path):
    with EtcdFleet(newest_release, tmp_path) as fleet:
        fleet.boot("etcd", "a", "b", "c")
        voters = fleet.wait_for_voters("etcd", 3)
        wait_for(
            lambda: (
                fleet.idalloc("drift", "--group", "etcd", "--probe", status=None).returncode == 0
            ),
            "all",
        )
        cluster_id = fleet.status("a")["header"]["cluster_id"]
        fleet.ctl("a", "user", "add", f"root:{PASSWORD}")
        fleet.ctl("a", "user", "grant-role", "root", "root")
        fleet.ctl("a", "auth", "enable")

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
        assert "check user and password_file" in fleet.idalloc("status", "--probe", status=1).stdout
