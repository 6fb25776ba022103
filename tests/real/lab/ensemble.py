"""A ZooKeeper ensemble run the way the manual says: by grain, formula and runner."""

from lab.fleet import Fleet
from lab.salt import USER
from lab.zookeeper import VERSIONS, Server, free_ports, wait_for_quorum

FORMULA = {
    "config": "{{ grains.root }}/zookeeper/zoo.cfg",
    "data_dir": "{{ grains.root }}/zookeeper/data",
    "user": USER,
}


class Ensemble(Fleet):
    """Group `zk`, with three voters."""

    def __init__(self, release, root, version=VERSIONS[0], **settings):
        super().__init__(release, root, "zookeeper", FORMULA)
        self.version, self.ports = version, free_ports()
        settings |= {"enroll": "pillar", "voters": 3, "ports": self.ports, "stable_after": "2s"}
        self.set_group("zk", "zookeeper", kind="zookeeper", **settings)

    def install(self, minion, address, _role):
        return Server(minion.root / "zookeeper").install(address, self.ports, self.version)

    def launch(self, *names, zone=None):
        self.boot("zookeeper", *names, zone=zone)

    def reconcile(self, *options, status=0):
        return self.master.runner("idalloc.reconcile", "zk", "grace=0", *options, status=status)

    def rollout(self, *options, status=0):
        return self.master.runner("idalloc.rollout", "zk", *options, status=status)

    def want_voters(self, count):
        self.idalloc("group", "set", "zk", "--voters", count)

    def roster(self):
        return self.idalloc.json("roster", "show", "--group", "zk")

    def leader(self):
        """The minion that leads, once every machine serves."""
        leader = wait_for_quorum(list(self.servers.values()))
        return next(name for name, server in self.servers.items() if server is leader)

    def verify(self):
        """Checks that the roster is settled, and that every server runs it under its own ID."""
        self.leader()
        roster, ids = self.roster(), self.idalloc.ids("zk")
        assert roster["settled"]
        for name, server in self.servers.items():
            assert int(server.ask("conf")["serverId"]) == ids[name]
            assert server.voters() == roster["voters"]
            assert (server.mode() == "observer") == (ids[name] in roster["observers"])
