"""Things that happen to an ensemble at night. Nothing here runs a command that changes the table.

Each fault finds a healed cloud with two machines in each zone, and leaves it so.
"""

import contextlib
import random
import signal
import time

from lab.cloud import DEAD_AFTER_SECONDS, SYNC_SECONDS, Cloud
from lab.witness import Witness

ZONES = "abc"


def a_follower_dies(cloud, chance):
    _dies(cloud, _follower(cloud, chance))


def the_leader_dies(cloud, _):
    _dies(cloud, cloud.leader())


def a_server_crashes(cloud, chance):
    _voter(cloud, chance).server.kill()


def a_voter_freezes_and_thaws(cloud, chance):
    victim = _voter(cloud, chance)
    victim.set_reachable(False)
    victim.server.signal(signal.SIGSTOP)
    cloud.wait_until_healed(without=[victim])
    victim.server.signal(signal.SIGCONT)
    victim.set_reachable(True)
    # In ZooKeeper 3.8 a thaw can leave a gap in the server's log, which shows after a restart.
    if cloud.version == "3.8":
        cloud.wait_until_healed()
        cloud.terminate(victim)
        cloud.launch(victim.zone)


def a_zone_is_lost(cloud, chance):
    zone = chance.choice(ZONES)
    victims = [machine for machine in cloud.machines.values() if machine.zone == zone]
    for victim in victims:
        cloud.power_off(victim)
    cloud.wait_until_healed()
    for victim in victims:
        cloud.terminate(victim)
        cloud.launch(zone)


def a_host_is_rebuilt_under_its_name(cloud, chance):
    victim = _voter(cloud, chance)
    old_id, known = int(victim.server.myid.read_text()), len(cloud.idalloc.audit())
    cloud.terminate(victim)
    rebuilt = cloud.launch(victim.zone, victim.name)
    cloud.wait_until_healed()
    if int(rebuilt.server.myid.read_text()) == old_id:
        # A run that was under way can demote the voter before a pass sees that it is terminated.
        # The ID may then go to the namesake, since it has no vote.
        actions = [row["action"] for row in cloud.idalloc.audit()[known:] if row["id"] == old_id]
        assert "demote" in actions[: actions.index("replace")]


def an_address_changes(cloud, chance):
    cloud.move(_voter(cloud, chance))


def all_addresses_change(cloud, _):
    cloud.move(*cloud.machines.values())


def a_voter_is_cut_off_from_the_healer(cloud, chance):
    victim, history = _voter(cloud, chance), cloud.idalloc.audit()
    victim.set_reachable(False)
    victim.node.cut_from(cloud.network.hub)
    time.sleep(SYNC_SECONDS + 2 * DEAD_AFTER_SECONDS)
    assert cloud.next_status() == 1
    assert cloud.idalloc.audit() == history
    victim.node.join(cloud.network.hub)
    victim.set_reachable(True)


def a_voter_is_cut_off_from_its_peers(cloud, chance):
    with _partitioned(cloud, [victim := _voter(cloud, chance)]):
        cloud.wait_until_healed(without=[victim])


def a_zone_is_cut_off_briefly(cloud, chance):
    """The partition ends at any moment before, during or after the healing."""
    zone = chance.choice(ZONES)
    with _partitioned(cloud, [each for each in cloud.machines.values() if each.zone == zone]):
        time.sleep(chance.uniform(1, SYNC_SECONDS + 2 * DEAD_AFTER_SECONDS))


def the_healer_is_killed_at_work(cloud, chance):
    victim = _voter(cloud, chance)
    cloud.terminate(victim)
    cloud.launch(victim.zone)
    for _ in range(4):
        time.sleep(chance.uniform(1, 3))
        cloud.kill_healer()


ALL = (
    a_follower_dies,
    the_leader_dies,
    a_server_crashes,
    a_voter_freezes_and_thaws,
    a_zone_is_lost,
    a_host_is_rebuilt_under_its_name,
    an_address_changes,
    all_addresses_change,
    a_voter_is_cut_off_from_the_healer,
    a_voter_is_cut_off_from_its_peers,
    a_zone_is_cut_off_briefly,
    the_healer_is_killed_at_work,
)


def endure(root, version, membership, faults, seed):
    """Founds an ensemble, and checks after each fault that it has healed and lost nothing."""
    chance, ids = random.Random(seed), {}
    with Cloud(root, version, membership) as cloud:
        for zone in ZONES * 2:
            cloud.launch(zone)
        # A leader that is cut off goes on calling itself one until it notices.
        with cloud.timer(), Witness(cloud.servers, overlap_seconds=2 * SYNC_SECONDS) as witness:
            for fault in (_founding, *faults):
                started = time.monotonic()
                fault(cloud, chance)
                cloud.wait_until_healed()
                writes = witness.verify()
                _check_ids(cloud, ids)
                seconds = time.monotonic() - started
                name = fault.__name__.replace("_", " ").strip()
                print(f"{name}: healed in {seconds:.0f}s, with all {writes} writes", flush=True)
        cloud.idalloc("check")


def _founding(*_):
    """The timer does that by itself."""


def _check_ids(cloud, ids):
    """`ids` remembers the first ID of every instance, also of those that are gone."""
    table = cloud.idalloc.ids("zk")
    for machine in cloud.machines.values():
        running = int(machine.server.ask("conf")["serverId"])
        assert ids.setdefault(machine.instance, running) == running == table[machine.name]


def _dies(cloud, victim):
    number = cloud.idalloc.ids("zk")[victim.name]
    cloud.power_off(victim)
    cloud.wait_until_healed()
    assert cloud.idalloc.ids("zk")[victim.name] == number
    cloud.terminate(victim)
    cloud.launch(victim.zone)


@contextlib.contextmanager
def _partitioned(cloud, minority):
    others = [machine for machine in cloud.machines.values() if machine not in minority]
    pairs = [(one.node, other.node) for one in minority for other in others]
    for one, other in pairs:
        one.cut_from(other)
    yield
    for one, other in pairs:
        one.join(other)


def _voter(cloud, chance):
    return cloud.machines[chance.choice(cloud.voters())]


def _follower(cloud, chance):
    leader = cloud.leader().name
    return cloud.machines[chance.choice([name for name in cloud.voters() if name != leader])]
