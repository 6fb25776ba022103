"""A night in the life of an ensemble under Salt, shared by the tests and by examples/healing.

Machines come and go, and the master's schedule runs the periodic job. Nothing else acts.
"""

import json

from lab.ensemble import Ensemble
from lab.support import wait_for
from lab.witness import Witness
from lab.zookeeper import LOGIN

SETTINGS = {"membership": "dynamic", "heal": "auto", "zone_from": "zone", "dead_after": "10s"}


def unattended(release, root, tell):
    """Returns the tags of the Salt events of the healer's actions."""
    ensemble = Ensemble(release, root, **SETTINGS)
    ensemble.give_healer({"zk": {"servers": LOGIN}})
    ensemble.schedule_healing()
    with ensemble:
        events = _Events(ensemble.master, tell)
        try:
            _night(ensemble, events, tell)
        finally:
            events.listener.kill()
    return [tag for tag in events.tags if tag.startswith("idalloc/heal/") and "degraded" not in tag]


def _night(ensemble, events, tell):
    tell("Three machines boot, one in each zone.")
    for zone in "abc":
        ensemble.launch(f"zk-{zone}", zone=zone)
    events.wait_until("settle")
    victim = ensemble.leader()
    tell("A fourth boots, and becomes a spare.")
    ensemble.launch("zk-spare", zone=victim.removeprefix("zk-"))
    events.wait_until("start")
    ensemble.verify()
    tell(ensemble.idalloc("status", "--probe").stdout)

    ids = ensemble.idalloc.ids("zk")
    with Witness(ensemble.servers) as witness:
        witness.verify()
        tell(f"The leader, {victim}, loses power. Its Salt key stays.")
        ensemble.power_off(victim)
        events.wait_until("promote")
        events.wait_until("settle")
        assert ensemble.idalloc.ids("zk") == ids
        tell(ensemble.idalloc("status", "--probe", status=1).stdout)

        tell("The cloud lists it as terminated, so its ID is reclaimed.")
        ensemble.list_as(victim, "terminated")
        events.wait_until("reconfigure")
        ensemble.verify()
        writes = witness.verify()
    del ids[victim]
    assert ensemble.idalloc.ids("zk") == ids
    tell(ensemble.idalloc("status", "--probe").stdout)
    tell(f"All {writes} acknowledged writes are on every server; there were never two leaders.")


class _Events:
    """Follows the healer's events on the master's bus, and tells each."""

    def __init__(self, master, tell):
        self.listener = master.spawn("events", "salt-run", "state.event", "idalloc/*")
        self.tags = []
        self._tell = tell

    def wait_until(self, action):
        wait_for(lambda: self._has_come(f"idalloc/heal/zk/{action}"), f"the event {action}")

    def _has_come(self, wanted):
        lines = self.listener.log.read_text().splitlines(keepends=True)
        events = [line for line in lines if line.startswith("idalloc/") and line.endswith("\n")]
        for event in events[len(self.tags) :]:
            tag, data = event.split("\t", 1)
            self.tags.append(tag)
            self._tell(f"  {tag}: {json.loads(data)['message']}")
            if tag == wanted:
                return True
        return False
