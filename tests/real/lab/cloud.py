"""An autoscaling group of ZooKeeper hosts without Salt, each in a network namespace of its own.

idalloc learns of the machines from a listing like EC2's, and reaches them through commands.
"""

import contextlib
import json
import shlex
import subprocess
import sys
import threading
from dataclasses import dataclass

from lab.idalloc import Idalloc
from lab.network import Network, Node
from lab.support import CHECKOUT, wait_for, write
from lab.zookeeper import LOGIN, Server

PORTS = {"client": 2181, "quorum": 2888, "election": 3888}
DEAD_AFTER_SECONDS = 8
# With ticks of half a second: how long a leader and a follower bear each other's silence.
SYNC_SECONDS = 5


@dataclass
class Machine:
    name: str
    instance: str
    zone: str
    node: Node
    server: Server
    state: str = "running"

    def set_reachable(self, is_reachable):
        """Whether the healer's commands work on it."""
        marker = self.server.root / "unreachable"
        if is_reachable:
            marker.unlink()
        else:
            marker.touch()


class Cloud:
    """Group `zk`, with three voters. `machines` and `servers` hold those that have power."""

    def __init__(self, root, version, membership, store=None):
        self.root, self.version, self.membership = root, version, membership
        self.network = Network(root)
        self.idalloc = Idalloc(store or root / "store")
        self.machines, self.servers = {}, {}
        self.log = root / "healer.log"
        self._listed = []
        self._statuses = []
        self._healer = None
        self._cleanup = contextlib.ExitStack()

    def __enter__(self):
        self._cleanup.enter_context(self.network)
        self._cleanup.callback(lambda: [machine.server.kill() for machine in self._listed])
        self.idalloc.init().set_group(
            "zk",
            kind="zookeeper",
            target="G@role:zookeeper",
            voters=3,
            membership=self.membership,
            heal="auto",
            zone_from="zone",
            dead_after=f"{DEAD_AFTER_SECONDS}s",
            stable_after="2s",
        )
        host = ["env", f"PYTHONPATH={CHECKOUT}/tests/real", sys.executable, "-m", "lab.host"]
        place = [str(self.idalloc.store), str(self.root / "hosts"), "{minion}", "{instance}"]
        verbs = ("disk", "configure", "start", "restart", "stop")
        hosts = {verb: shlex.join([*host, verb, *place]) for verb in verbs}
        config = {"groups": {"zk": {"servers": LOGIN, "hosts": hosts}}}
        self.config = write(self.root / "config.yaml", json.dumps(config))
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def launch(self, zone, name=None):
        """A machine boots, with ZooKeeper installed but neither configured nor started."""
        number = len(self._listed) + 1
        name, instance = name or f"zk-{zone}{number}", f"i-{number:08x}"
        node, server = self.network.add_node(), Server(self.root / instance)
        settings = {"clientPortAddress": "0.0.0.0", "syncLimit": 2 * SYNC_SECONDS}
        server.install(node.address, PORTS, self.version, node.enter, **settings)
        link = self.root / "hosts" / name
        link.parent.mkdir(exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(server.root)
        self.machines[name], self.servers[name] = (
            Machine(name, instance, zone, node, server),
            server,
        )
        self._listed.append(self.machines[name])
        self._publish()
        return self.machines[name]

    def power_off(self, machine):
        """It falls silent, and the cloud still calls it running."""
        machine.set_reachable(False)
        machine.node.unplug()
        machine.server.kill()
        del self.machines[machine.name], self.servers[machine.name]

    def terminate(self, machine):
        if self.machines.get(machine.name) is machine:
            self.power_off(machine)
        machine.state = "terminated"
        self._publish()

    def move(self, *machines):
        """They are stopped, and boot again with their disks and with new addresses."""
        for machine in machines:
            machine.set_reachable(False)
            machine.server.kill()
            machine.node.set_address(self.network.fresh_address())
            machine.server.endpoint = (machine.node.address, PORTS["client"])
        self._publish()
        for machine in machines:
            machine.set_reachable(True)

    def _publish(self):
        instances = [
            {
                "InstanceId": machine.instance,
                "State": {"Name": machine.state},
                "Placement": {"AvailabilityZone": machine.zone},
                "Tags": [
                    {"Key": "Name", "Value": machine.name},
                    {"Key": "role", "Value": "zookeeper"},
                ],
            }
            | ({"PrivateIpAddress": machine.node.address} if machine.state == "running" else {})
            for machine in self._listed
        ]
        draft = write(self.root / "draft", json.dumps({"Reservations": [{"Instances": instances}]}))
        draft.replace(self.root / "listing.json")

    def reconcile(self):
        listing = shlex.join(["cat", str(self.root / "listing.json")])
        return self._logged("reconcile", "--inventory-cmd", listing, "--name-from", "name")

    def heal(self):
        return self._logged("heal", "--wait", "45s", "--probe-timeout", "1s")

    def _logged(self, *words):
        command = [self.idalloc.binary, "--store", self.idalloc.store, "--config", self.config]
        with self.log.open("a") as log:
            self._healer = subprocess.Popen([*command, *words], stdout=log, stderr=log)
            return self._healer.wait()

    def kill_healer(self):
        self._healer.kill()

    @contextlib.contextmanager
    def timer(self):
        """Reconciles and heals again and again, as idalloc-heal.timer does."""
        stop = threading.Event()

        def repeat():
            while not stop.wait(1):
                self.reconcile()
                self._statuses.append(self.heal())

        thread = threading.Thread(target=repeat)
        thread.start()
        try:
            yield
        finally:
            stop.set()
            while thread.is_alive():
                if self._healer:
                    self.kill_healer()
                thread.join(0.2)

    def next_status(self):
        """The exit status of the next `heal` that the timer starts."""
        index = len(self._statuses) + 1
        wait_for(lambda: len(self._statuses) > index, "the timer")
        return self._statuses[index]

    def roster(self):
        return self.idalloc.json("roster", "show", "--group", "zk", status=None) or {}

    def voters(self):
        """The names of the table's voters."""
        voters = self.roster()["voters"]
        return [name for name, number in self.idalloc.ids("zk").items() if number in voters]

    def leader(self):
        leaders = (machine for machine in self.machines.values())
        return next(machine for machine in leaders if machine.server.mode() == "leader")

    def wait_until_healed(self, without=()):
        """Waits until three voters serve, over all zones, and every other machine observes."""
        machines = [machine for machine in self.machines.values() if machine not in without]

        def is_healed():
            modes = {machine.name: machine.server.mode() for machine in machines}
            if not all(modes.values()) or not self.roster()["settled"]:
                return False
            voters = [machine for machine in machines if modes[machine.name] != "observer"]
            zones = {machine.zone for machine in machines}
            ids = self.roster()["voters"]
            return (
                sorted(machine.name for machine in voters) == sorted(self.voters())
                and len(voters) == len(ids) == 3
                and {machine.zone for machine in voters} == zones
                and all(machine.server.voters() == ids for machine in machines)
            )

        try:
            wait_for(
                lambda: is_healed() and self.next_status() == 0 and is_healed(), "healing", 240
            )
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.log.read_text()[-4000:]}") from None
