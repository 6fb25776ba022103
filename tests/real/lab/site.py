"""A Salt master and minions as a newcomer has them: whole machines, with Salt's own paths.

Each is a throwaway copy of this machine in a network namespace. systemd does not run there, so
`systemctl` is a script that can restart the master, and ZooKeeper runs from Debian's init script.
"""

import contextlib
import json
import shutil
import tempfile
import uuid
from pathlib import Path

from lab.machine import Machine
from lab.network import Network
from lab.salt import FILE_LISTS, QUIET_GRAINS
from lab.support import CHECKOUT, TOOLS, shell_blocks, wait_for, write

_MASTER = {"user": "salt", "auto_accept": True, "worker_threads": 3, "timeout": 60}
_MINION = {"master": "salt", "acceptance_wait_time": 1, "random_reauth_delay": 1}

_SYSTEMCTL = """
[ "$*" = "restart salt-master" ] || exit 1
if [ -s /run/master.group ]; then
  /bin/kill -KILL -- "-$(cat /run/master.group)"
  while pgrep -g "$(cat /run/master.group)" >/dev/null; do sleep 0.2; done
fi
PYTHONPATH=/opt/startup setsid salt-master </dev/null >>/var/log/master.console 2>&1 &
echo $! >/run/master.group
timeout 90 sh -c 'until ss -ltn | grep -q :4506; do sleep 0.2; done' ||
  { tail /var/log/master.console; exit 1; }
"""
# This is what Salt's own package does. But here Salt's Python may lie in root's home.
_MASTERS_USER = """
useradd --system --create-home salt
rm -rf /var/{cache,log}/salt
install -d -o salt /etc/salt/pki/master /var/{cache,log,run}/salt /var/{cache,run}/salt/master
install -o salt /dev/null /var/log/salt/master
chmod o+x /root
"""
# The only packages on offer are ZooKeeper's, and they start their server as they do on Debian.
_WITHOUT_ZOOKEEPER = f"""
dpkg --purge zookeeper >/dev/null
rm -rf /etc/zookeeper /var/lib/zookeeper /usr/sbin/policy-rc.d /etc/apt/sources.list.d/*
! getent passwd zookeeper || userdel zookeeper
echo 'deb [trusted=yes] file:{TOOLS}/debs ./' >/etc/apt/sources.list
"""


class Site:
    """The minions `names` boot at once, and those in `later` when they are asked to."""

    def __init__(self, version, root, names, later=()):
        self._version, self._root, self._names, self._later = version, root, names, later
        self._nodes = {}
        self._cleanup = contextlib.ExitStack()
        self.minions = {}

    def __enter__(self):
        with self._cleanup:
            network = self._cleanup.enter_context(Network(self._root))
            self._nodes = {
                name: network.add_node() for name in ("salt", *self._names, *self._later)
            }
            self._start_master()
            for name in self._names:
                self._start_minion(name)
            self.wait_for_minions()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_):
        self._cleanup.close()

    def wait_for_minions(self):
        def answering():
            ping = "salt --timeout=3 --static --out=json '*' test.ping 2>/dev/null | grep -c true"
            return int(self.master(ping, status=None)) == len(self.minions)

        wait_for(answering, "the minions to answer")

    def address(self, name):
        return self._nodes[name].address

    def boot(self, name):
        self._start_minion(name)
        self.wait_for_minions()
        return self.minions[name]

    def remove(self, name):
        self.minions.pop(name).power_off()
        self.master(f"salt-key --yes --delete {name}")

    def rebuild(self, name):
        """A new machine takes the name and the address."""
        self.remove(name)
        self.boot(name)

    def replace_master(self):
        """A new machine takes the master's name and address, and has none of its files."""
        self.master.power_off()
        self._start_master()

    def rotate_key(self, name):
        self.minions[name]("pkill -KILL -f '[s]alt-minion'; rm /etc/salt/pki/minion/minion.p*")
        self.master(f"salt-key --yes --delete {name}")
        self.minions[name]("rm -f /var/run/salt-minion.pid; salt-minion --daemon")
        self.wait_for_minions()

    def myid(self, name):
        return int(self.minions[name]("cat /var/lib/zookeeper/myid"))

    def follow_readme(self):
        """Runs the README's commands for a new Salt master."""
        section = (CHECKOUT / "README.md").read_text().split("## With Salt")[1]
        for command in shell_blocks(section)[0].splitlines():
            self.master(command)
            self.wait_for_minions()

    def _start_master(self):
        self.master = self._machine("salt", "master", _MASTER)
        self.master.add_command("systemctl", _SYSTEMCTL)
        self.master(_MASTERS_USER)
        self.master(f"runuser -u salt -- mkdir -p /var/cache/salt/master/{FILE_LISTS}")
        self.master("systemctl restart salt-master")

    def _start_minion(self, name):
        minion = self.minions[name] = self._machine(name, "minion", _MINION)
        minion(f"{_WITHOUT_ZOOKEEPER}\nsalt-minion --daemon")

    def _machine(self, name, role, settings):
        directory, nodes = Path(tempfile.mkdtemp(prefix=name, dir=self._root)), self._nodes
        machine = self._cleanup.enter_context(Machine(directory, nodes[name]))
        machine(
            f"hostname {name}; rm -rf /etc/salt /etc/idalloc /var/{{lib,backups}}/idalloc"
            f" /srv/salt /srv/pillar"
            f"; ! getent passwd salt || userdel --force salt"
            f"; ln -sf {TOOLS}/salt-{self._version}/bin/salt* /usr/local/bin"
        )
        hosts = "".join(f"{node.address} {host}\n" for host, node in nodes.items())
        write(machine.path("/etc/hosts"), f"127.0.0.1 localhost\n{hosts}")
        write(machine.path("/etc/machine-id"), f"{uuid.uuid4().hex}\n")
        write(machine.path(f"/etc/salt/{role}"), json.dumps(settings | QUIET_GRAINS))
        shutil.copytree(Path(__file__).parent / "startup", machine.path("/opt/startup"))
        return machine
