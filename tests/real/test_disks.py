"""A vote belongs to its disk, with only the README's commands and the tutorial's state."""

import json
import re
import shutil
import time

import pytest

from lab.site import Site
from lab.support import CHECKOUT, shell_blocks, wait_for
from lab.witness import Witness
from lab.zookeeper import Server, wait_for_quorum

VOTERS = ("zk1", "zk2", "zk3")
DATA = "/var/lib/zookeeper"


class Cluster:
    """The site's ZooKeeper servers, and the operator's commands on its master."""

    def __init__(self, site, idalloc):
        self.site, self.master = site, site.master
        shutil.copy(idalloc.binary, site.master.path("/usr/local/bin/idalloc"))
        self.servers = {name: SiteServer(site, name) for name in VOTERS}

    def write_the_tutorials_state(self):
        step = (CHECKOUT / "docs/tutorial.md").read_text().split("## 3.")[1]
        self.master(shell_blocks(step)[0].rsplit("salt 'zk", 1)[0])

    def highstate(self, target, status=0):
        return self.master(f"salt '{target}' state.apply 2>&1", status=status)

    def service(self, name, verb):
        self.site.minions[name](f"service zookeeper {verb}")

    def start_where_installed(self, *names):
        """Installing `zookeeperd` starts the server, but not on these machines without an init."""
        for name in names:
            self.site.minions[name]("! dpkg -s zookeeperd || service zookeeper start")

    def ids(self):
        return {row["minion"]: row["id"] for row in json.loads(self.master("idalloc list --json"))}

    def states(self):
        return self.master("idalloc roster show --group zk")

    def leader(self):
        leader = wait_for_quorum(list(self.servers.values()))
        return next(name for name, server in self.servers.items() if server is leader)

    def follow_the_hint(self, refusal):
        """It ends with status 6, since no observer can take the vote until the machine is back."""
        command = re.search(r"`(salt-run idalloc.rollout [^`]+)`", " ".join(refusal.split()))[1]
        assert "step: remove" in self.master(command, status=6)

    def rejoin(self, name):
        """It gets a fresh ID as an observer, and then a vote."""
        self.highstate(name)
        assert self.ids()[name] > len(VOTERS)
        self.master("salt-run idalloc.rollout zk")
        assert len(re.findall("voter +present", self.states())) == 3


class SiteServer(Server):
    def __init__(self, site, name):
        self._site, self._name = site, name
        self.endpoint = (site.address(name), 2181)

    def pid(self):
        return self._site.minions[self._name]("pgrep -x java", status=None).strip()

    def is_running(self):
        return bool(self.pid())


@pytest.fixture
def cluster(salt_version, idalloc, tmp_path):
    with Site(salt_version, tmp_path, VOTERS, later=["zk9"]) as site:
        yield Cluster(site, idalloc)


def found(cluster):
    """Nobody settles the founding."""
    cluster.site.follow_readme()
    cluster.write_the_tutorials_state()
    cluster.highstate("zk*")
    cluster.start_where_installed(*VOTERS)
    return cluster.leader()


@pytest.mark.full
def test_a_rebuilt_founder_starts_nothing_and_no_write_is_lost(cluster):
    leader = found(cluster)
    behind, rebuilt = (name for name in VOTERS if name != leader)
    with Witness(cluster.servers) as witness:
        witness.verify()
        cluster.service(behind, "stop")
        witness.verify()
        cluster.site.rebuild(rebuilt)
        cluster.service(leader, "stop")
        refusal = cluster.highstate(rebuilt, status=None)
        cluster.start_where_installed(rebuilt)
        # An empty voter and one that is behind would now elect a leader without the last writes.
        cluster.service(behind, "start")
        time.sleep(15)
        cluster.service(leader, "start")
        witness.verify()

        assert not cluster.servers[rebuilt].is_running()
        assert "has an empty disk" in refusal
        assert "as emptied" in cluster.master("idalloc audit")
        cluster.follow_the_hint(refusal)
        cluster.rejoin(rebuilt)
        witness.verify()


@pytest.mark.full
def test_a_new_key_and_a_late_mount_keep_the_vote_and_a_clone_and_a_wipe_do_not(cluster):
    found(cluster)
    site, ids = cluster.site, cluster.ids()
    with Witness(cluster.servers) as witness:
        site.rotate_key("zk1")
        cluster.highstate("zk1")
        assert "emptied" not in cluster.states()

        cluster.service("zk2", "stop")
        site.minions["zk2"](f"mv {DATA} /volume; install -d -o zookeeper {DATA}")
        assert "has an empty disk" in cluster.highstate("zk2", status=1)
        assert "emptied" in cluster.states()
        site.minions["zk2"](f"mount --bind /volume {DATA}")
        cluster.highstate("zk2")
        cluster.service("zk2", "start")
        assert ("emptied" in cluster.states(), cluster.ids()) == (False, ids)
        witness.verify()

        clone = site.boot("zk9")
        stamp = f"{DATA}/version-2/myid.stamp"
        clone(f"mkdir -p {DATA}/version-2")
        shutil.copy(site.minions["zk1"].path(stamp), clone.path(stamp))
        assert "replace --group zk --moved zk1 zk9" in cluster.highstate("zk9", status=1)
        assert clone("pgrep -x java", status=1) == ""
        site.remove("zk9")
        cluster.master("idalloc release --group zk zk9")

        # This leaves myid, and the founding has still not been settled.
        cluster.service("zk3", "stop")
        site.minions["zk3"](f"rm -r {DATA}/version-2")
        refusal = cluster.highstate("zk3", status=1)
        site.minions["zk3"](f"test ! -e {DATA}/initialize")
        cluster.follow_the_hint(refusal)
        cluster.rejoin("zk3")
        witness.verify()


@pytest.mark.full
def test_a_running_ensemble_from_format_2_gets_its_stamps_without_a_restart(cluster):
    site, servers = cluster.site, "".join(f"server.{n}=zk{n}:2888:3888\n" for n in (1, 2, 3))
    for number, name in enumerate(VOTERS, 1):
        site.minions[name](
            "apt-get update; apt-get install -y zookeeper; cd /etc/zookeeper/conf"
            f"; sed -i 's|^dataDir=.*|dataDir={DATA}|' zoo.cfg; printf '{servers}' >>zoo.cfg"
            f"; echo 4lw.commands.whitelist=srvr,mntr,conf,ruok >>zoo.cfg; echo {number} >myid"
            "; apt-get install -y zookeeperd"
        )
    # Version 0.2.0 made this store, with the README's commands and a `roster settle`.
    shutil.copy(CHECKOUT / "tests/data/settled-in-format-2.tar.gz", site.master.path("/store.tgz"))
    cluster.master("mkdir /var/lib/idalloc; tar xzf /store.tgz -C /var/lib/idalloc; idalloc setup")
    cluster.master("grep 'format 2' /var/lib/idalloc/format; systemctl restart salt-master")
    site.wait_for_minions()
    cluster.write_the_tutorials_state()
    cluster.start_where_installed(*VOTERS)
    cluster.leader()
    pids = [server.pid() for server in cluster.servers.values()]

    with Witness(cluster.servers) as witness:
        cluster.highstate("zk*")
        assert "changed=" not in cluster.highstate("zk*")
        assert [server.pid() for server in cluster.servers.values()] == pids
        assert cluster.master("idalloc audit").count("with its stamp") == 3
        site.minions["zk1"]("grep -x '4lw.*,ruok' /etc/zookeeper/conf/zoo.cfg")

        cluster.service("zk3", "stop")
        site.minions["zk3"](f"rm -r {DATA}/*")
        assert "has an empty disk" in cluster.highstate("zk3", status=1)
        wait_for(lambda: cluster.servers["zk1"].mode(), "the others to serve")
        witness.verify()
    cluster.master("idalloc check")
