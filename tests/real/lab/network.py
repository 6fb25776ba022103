"""Network namespaces on one bridge, whose links a test can cut. It takes root.

Inside a `Network` block, this thread and all that it starts are in the bridge's own namespace, the
hub. Nothing of it touches the machine's network, and it vanishes with its last process.
"""

import ctypes
import os
from pathlib import Path

from lab.support import Daemon, run, wait_for

HUB_ADDRESS = "10.77.0.254"

_CLONE_NEWNET = 0x40000000
_NOBODYS_MAC = "02:00:00:00:00:01"
_LONGEST_LIFE_SECONDS = 7200
_libc = ctypes.CDLL(None, use_errno=True)


class Node:
    """One namespace. `enter` is the start of a command that runs in it."""

    def __init__(self, address, enter, device):
        self.address, self.enter, self._device = address, enter, device

    def ip(self, *words):
        run([*self.enter, "ip", *words, "dev", self._device])

    def set_address(self, address):
        self.ip("address", "flush")
        self.ip("address", "add", f"{address}/24")
        self.address = address

    def plug_in(self):
        self.ip("link", "set", "up")

    def unplug(self):
        self.ip("link", "set", "down")

    def cut_from(self, other):
        """Packets between the two vanish without an error, in both directions."""
        for source, target in ((self, other), (other, self)):
            source.ip("neighbour", "replace", target.address, "lladdr", _NOBODYS_MAC)

    def join(self, other):
        for source, target in ((self, other), (other, self)):
            source.ip("neighbour", "delete", target.address)


class Network:
    def __init__(self, root):
        self.hub = Node(HUB_ADDRESS, [], "bridge0")
        self._log = root / "network.log"
        self._holders = []
        self._addresses = (f"10.77.0.{number}" for number in range(1, 254))

    def __enter__(self):
        self._home = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
        assert _libc.unshare(_CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())
        run(["ip", "link", "set", "lo", "up"])
        # A bridge without an address of its own takes that of a port, and changes it.
        run(["ip", "link", "add", "bridge0", "address", "02:00:00:00:00:fe", "type", "bridge"])
        self.hub.set_address(HUB_ADDRESS)
        self.hub.plug_in()
        return self

    def __exit__(self, *_):
        for holder in self._holders:
            holder.kill()
        assert _libc.setns(self._home, _CLONE_NEWNET) == 0
        os.close(self._home)

    def fresh_address(self):
        return next(self._addresses)

    def add_node(self):
        holder = Daemon(["unshare", "--net", "sleep", _LONGEST_LIFE_SECONDS], self._log)
        self._holders.append(holder)
        own, hub = Path(f"/proc/{holder.pid}/ns/net"), Path("/proc/thread-self/ns/net")
        wait_for(lambda: own.readlink() != hub.readlink(), "a new namespace")
        port = f"port{len(self._holders)}"
        peer = ["peer", "name", "eth0", "netns", holder.pid]
        run(["ip", "link", "add", port, "master", "bridge0", "up", "type", "veth", *peer])
        node = Node(None, ["nsenter", f"--net={own}"], "eth0")
        run([*node.enter, "ip", "link", "set", "lo", "up"])
        node.set_address(self.fresh_address())
        node.plug_in()
        return node
