"""One ZooKeeper server. Its state is all in its directory, so a minion and a test can share it."""

import contextlib
import os
import signal
import socket
from pathlib import Path

from lab.support import Daemon, free_port, wait_for, write

_JAVA = [
    "java",
    "-Xmx64m",
    "-XX:+UseSerialGC",
    "-XX:TieredStopAtLevel=1",
    "-XX:-UsePerfData",
    "-Dzookeeper.db.autocreate=false",
    "-cp",
    "/usr/share/java/zookeeper.jar:/usr/share/java/slf4j-simple.jar",
    "org.apache.zookeeper.server.quorum.QuorumPeerMain",
]


def free_ports():
    return {"client": free_port(), "quorum": free_port(), "election": free_port()}


class Server:
    def __init__(self, root):
        self.root = Path(root)
        self.config = self.root / "zoo.cfg"
        self.data_dir = self.root / "data"
        self.myid = self.data_dir / "myid"
        self.log = self.root / "zookeeper.log"
        self._pid_file = self.root / "pid"

    def install(self, address, ports, **extra):
        """What a package and a site's own states would leave: all but `myid` and the servers."""
        self.endpoint = (address, ports["client"])
        settings = {
            "tickTime": 500,
            "initLimit": 60,
            "syncLimit": 30,
            "dataDir": self.data_dir,
            "preAllocSize": 64,
            "clientPortAddress": address,
            "clientPort": ports["client"],
            "admin.enableServer": "false",
            "4lw.commands.whitelist": "srvr,mntr,conf",
        } | extra
        write(self.config, "".join(f"{key}={value}\n" for key, value in settings.items()))
        self.data_dir.mkdir(exist_ok=True)
        return self

    def configure(self, myid, servers, founder=True):
        """What the formula would add, for tests that have no Salt."""
        self.myid.write_text(f"{myid}\n")
        self.config.write_text(self.config.read_text() + "\n".join([*servers, ""]))
        if founder:
            (self.data_dir / "initialize").touch()
        return self

    def start(self):
        if not self.is_running():
            java = Daemon([*_JAVA, self.config], self.log)
            self._pid_file.write_text(str(java.pid))
            # A new process has no command line for a moment, and would pass for dead.
            wait_for(lambda: self.is_running() or java.has_ended(), "ZooKeeper to start")

    def kill(self):
        if pid := self._pid():
            os.kill(pid, signal.SIGKILL)
            wait_for(lambda: not self.is_running(), "ZooKeeper to end")

    def is_running(self):
        return self._pid() is not None

    def _pid(self):
        """The recorded process, unless its number has since gone to another."""
        with contextlib.suppress(OSError, ValueError):
            pid = int(self._pid_file.read_text())
            if bytes(self.config) in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
                return pid
        return None

    def ask(self, word):
        """The answer to a four-letter word, as a dict; empty unless the server serves."""
        try:
            with socket.create_connection(self.endpoint, timeout=5) as connection:
                connection.sendall(word.encode())
                lines = connection.makefile().read().splitlines()
        except OSError:
            return {}
        separator = {"srvr": ": ", "conf": "=", "mntr": "\t"}[word]
        return dict(line.split(separator, 1) for line in lines if separator in line)

    def mode(self):
        return self.ask("srvr").get("Mode")

    def voters(self):
        """The IDs that this server counts as voters."""
        lines = self.ask("conf").items()
        return sorted(int(key.split(".")[1]) for key, line in lines if ":participant" in line)


def wait_for_quorum(servers):
    """Waits until all of these servers serve under one leader, and returns it."""

    def leader():
        modes = [server.mode() for server in servers]
        return all(modes) and modes.count("leader") == 1 and servers[modes.index("leader")]

    return wait_for(leader, "ZooKeeper to elect a leader")
