"""An etcd cluster whose members can be killed, paused and restarted."""

import json
import os
import shutil
import signal
import urllib.request

from lab.support import TOOLS, Daemon, free_port, run, wait_for

VERSIONS = ("3.7", "3.6", "3.4")


def binary(version):
    """The oldest is Debian's, and `.ci/install` builds the others."""
    return "etcd" if version == "3.4" else str(TOOLS / f"etcd-{version}/etcd")


def raise_alarm(url, alarm, member_id):
    """Makes the call with which etcd's own checks raise one."""
    body = json.dumps({"action": "ACTIVATE", "alarm": alarm, "memberID": str(member_id)})
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    direct.open(f"{url}/v3/maintenance/alarm", body.encode(), timeout=30).close()


class Member:
    def __init__(self, root, name, address, ports, scheme, version):
        self.name = name
        self.endpoint = f"{address}:{ports['client']}"
        self.client_url = f"{scheme}://{self.endpoint}"
        self.peer_url = f"http://{address}:{ports['peer']}"
        self.flags = []
        self.listen_peer_url = self.peer_url
        self._root = root
        self._version = version
        self._daemon = None

    def start(self):
        """Starts the member, with the data that it had if it ran before."""
        command = [
            binary(self._version),
            f"--name={self.name}",
            f"--data-dir={self._root / self.name}",
            f"--listen-client-urls={self.client_url}",
            f"--advertise-client-urls={self.client_url}",
            f"--listen-peer-urls={self.listen_peer_url}",
            f"--initial-advertise-peer-urls={self.peer_url}",
            *self.flags,
        ]
        self._daemon = Daemon(command, self._root / f"{self.name}.log")

    def restore(self, snapshot, cluster):
        """Replaces the member's data by a snapshot's."""
        data = self._root / self.name
        self.delete_data()
        # An older tool would leave the former members in the data.
        tool = "etcdctl" if self._version == "3.4" else f"{binary(self._version)}utl"
        command = [tool, "snapshot", "restore", snapshot, f"--name={self.name}"]
        command += [f"--data-dir={data}", f"--initial-cluster={cluster}"]
        command += [f"--initial-advertise-peer-urls={self.peer_url}"]
        run(command, env=os.environ | {"ETCDCTL_API": "3"})

    def delete_data(self):
        """Even an empty etcd takes 128 MB, and a run has hundreds."""
        shutil.rmtree(self._root / self.name, ignore_errors=True)

    def kill(self):
        if self._daemon:
            self._daemon.kill()

    def restart(self):
        self.kill()
        self.start()

    def pause(self):
        self._daemon.signal(signal.SIGSTOP)

    def resume(self):
        self._daemon.signal(signal.SIGCONT)


class Etcd:
    """Members etcd-1, etcd-2, ... at 127.0.0.1, 127.0.0.2, ..., all on the same two ports.

    `flags` go to every server and `ctl_flags` to etcdctl; TLS needs both, and `scheme="https"`.
    """

    def __init__(self, root, size=1, flags=(), ctl_flags=(), scheme="http", version=VERSIONS[0]):
        root.mkdir(parents=True, exist_ok=True)
        self.version = version
        self.ports = {"client": free_port(), "peer": free_port()}
        self.members = [
            Member(root, f"etcd-{n}", f"127.0.0.{n}", self.ports, scheme, version)
            for n in range(1, size + 1)
        ]
        self.ctl_flags = list(ctl_flags)
        self._flags = list(flags)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for member in self.members:
            member.kill()
            member.delete_data()

    def start(self, initial_cluster=None):
        cluster = initial_cluster or self._initial_cluster()
        for member in self.members:
            member.flags = [f"--initial-cluster={cluster}", *self._flags]
            member.start()
        self.wait_until_healthy()
        return self

    def _initial_cluster(self):
        return ",".join(f"{m.name}={m.peer_url}" for m in self.members)

    def save_snapshot(self, file):
        self.ctl("snapshot", "save", file, members=self.members[:1])
        return file

    def restore(self, snapshot):
        """Starts from a snapshot. The cluster's ID follows from its members' peer URLs."""
        for member in self.members:
            member.kill()
            member.restore(snapshot, self._initial_cluster())
        return self.start()

    def cluster_id(self):
        status = self.ctl("endpoint", "status", "-w", "json", members=self.members[:1])
        return json.loads(status.stdout)[0]["Status"]["header"]["cluster_id"]

    def wait_until_healthy(self, members=None):
        def healthy():
            return self.ctl("endpoint", "health", members=members, status=None).returncode == 0

        wait_for(healthy, "etcd to be healthy")

    def store(self, prefix="idalloc", members=None):
        """The value of `--store` that reaches these members, in this order."""
        return f"etcd://{','.join(m.endpoint for m in members or self.members)}/{prefix}"

    def ctl(self, *words, members=None, status=0):
        urls = ",".join(member.client_url for member in members or self.members)
        command = ["etcdctl", f"--endpoints={urls}", *self.ctl_flags, *words]
        return run(command, status, env=os.environ | {"ETCDCTL_API": "3"})

    def leader(self, members=None):
        """The leader, once one of these members is it."""

        def leads(member):
            done = self.ctl("endpoint", "status", "-w", "json", members=[member], status=None)
            if done.returncode != 0:
                return False
            status = json.loads(done.stdout)[0]["Status"]
            return status.get("leader") == status["header"]["member_id"]

        return wait_for(lambda: next(filter(leads, members or self.members), None), "a leader")
