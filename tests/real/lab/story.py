"""The steps of an ensemble's life, shared by the tests and by examples/healing."""


def found(ensemble, tell):
    """Three machines arrive one by one. None starts before all have their IDs."""
    for name in ("zk-a", "zk-b"):
        ensemble.launch(name)
        ensemble.highstate(name, status=1)
        server = ensemble.servers[name]
        assert not server.is_running()
        assert "server." not in server.config.read_text()
        tell(f"{name} has ID {server.myid.read_text().strip()}, and waits for a server list")
    ensemble.launch("zk-c")
    ensemble.highstate("zk-c")
    tell("zk-c makes three, so the list is published; salt-run idalloc.rollout zk")
    _roll_out(ensemble, tell)


def heal(ensemble, tell):
    """The leader's machine is terminated and a new one appears. Nobody types an ID."""
    ids, victim = ensemble.idalloc.ids("zk"), ensemble.leader()
    ensemble.terminate(victim)
    tell(f"the leader, {victim}, is terminated and its key is deleted")

    ensemble.launch("zk-d")
    ensemble.highstate("zk-d")
    ensemble.leader()
    assert ensemble.servers["zk-d"].mode() == "observer"
    tell("zk-d boots, and its first highstate makes it an observer")

    ensemble.reconcile()
    tell("salt-run idalloc.reconcile zk grace=0; salt-run idalloc.rollout zk")
    report = _roll_out(ensemble, tell)
    del ids[victim]
    assert ensemble.idalloc.ids("zk") == ids | {"zk-d": 4}
    assert report["voters"] == [*ids.values(), 4]


def _roll_out(ensemble, tell):
    report = ensemble.rollout()
    for line in report["done"]:
        tell(f"  {line}")
    ensemble.verify()
    return report
