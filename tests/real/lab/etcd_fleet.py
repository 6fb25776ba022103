"""An etcd cluster whose members are idalloc's holders, and a client that writes to it."""

import contextlib
import itertools
import json
import threading

from lab.etcd import VERSIONS, binary
from lab.fleet import Fleet
from lab.pki import issue
from lab.service import Service
from lab.support import free_port, run, wait_for, write

PASSWORD = "correct-horse"


class EtcdFleet(Fleet):
    """Group `etcd`, with three voters. Peers and clients use TLS, with certificates."""

    def __init__(self, release, root, version=VERSIONS[0], metrics_port=False):
        self.version = version
        formula = {
            "config": "{{ grains.root }}/etcd/environment",
            "data_dir": "{{ grains.root }}/etcd/data",
            "peer_tls": True,
            "client_tls": True,
        }
        super().__init__(release, root, "etcd", formula)
        self.ports = {"client": free_port(), "peer": free_port()}
        if metrics_port:
            self.ports["metrics"] = free_port()
        issue(root, "ca")
        issue(root, "client", "ca")
        issue(root, "member", "ca", [f"127.0.0.{host}" for host in range(1, 20)])
        self.set_group(
            "etcd",
            "etcd",
            kind="etcd",
            enroll="pillar",
            voters=3,
            ports=self.ports,
            heal="auto",
            dead_after="5s",
            stable_after="1s",
        )
        files = {"ca_file": "ca.crt", "cert_file": "client.crt", "key_file": "client.key"}
        self.give_healer({"etcd": {"servers": files | {"user": "root", "password": PASSWORD}}})
        self.schedule_healing()

    def install(self, minion, address, _role):
        server = Service(minion.root / "etcd")
        server.url = f"https://{address}:{self.ports['client']}"
        settings = {
            "LISTEN_CLIENT_URLS": server.url,
            "LISTEN_PEER_URLS": f"https://{address}:{self.ports['peer']}",
            "BCRYPT_COST": 4,
        }
        if port := self.ports.get("metrics"):
            settings["LISTEN_METRICS_URLS"] = f"http://{address}:{port}"
        for side in ("", "PEER_"):
            settings[f"{side}CERT_FILE"] = self.root / "member.crt"
            settings[f"{side}KEY_FILE"] = self.root / "member.key"
            settings[f"{side}TRUSTED_CA_FILE"] = self.root / "ca.crt"
        lines = [f"ETCD_{key}={value}\n" for key, value in settings.items()]
        environment = write(server.root / "environment", "".join(lines))
        script = 'set -a; . "$0"; exec "$1"'
        server.set_command("sh", "-c", script, environment, binary(self.version))
        return server

    def require_login(self, name):
        self.ctl(name, "user", "add", f"root:{PASSWORD}")
        self.ctl(name, "user", "grant-role", "root", "root")
        self.ctl(name, "auth", "enable")

    def ctl(self, name, *words, status=0):
        """Runs etcdctl against one member, and returns its JSON."""
        tls = [f"--cacert={self.root}/ca.crt", f"--cert={self.root}/client.crt"]
        tls += [f"--key={self.root}/client.key", f"--user=root:{PASSWORD}"]
        command = ["etcdctl", f"--endpoints={self.servers[name].url}", *tls, "--write-out=json"]
        done = run([*command, "--dial-timeout=1s", "--command-timeout=2s", *words], status)
        return json.loads(done.stdout) if done.stdout.startswith(("{", "[")) else None

    def status(self, name):
        return self.ctl(name, "endpoint", "status")[0]["Status"]

    def leader(self, voters):
        def leads(name):
            status = self.status(name)
            return status.get("leader") == status["header"]["member_id"]

        return wait_for(lambda: next(filter(leads, voters), None), "a leader")

    @contextlib.contextmanager
    def writer(self):
        """Writes through each member in turn, and gives the keys that were acknowledged."""
        acknowledged, stop = set(), threading.Event()

        def repeat():
            for number in itertools.takewhile(lambda _: not stop.wait(0.1), range(100_000)):
                names = [name for name, it in self.servers.copy().items() if it.is_running()]
                with contextlib.suppress(KeyError):
                    if self.ctl(names[number % len(names)], "put", f"k{number}", "v", status=None):
                        acknowledged.add(f"k{number}")

        thread = threading.Thread(target=repeat)
        thread.start()
        try:
            yield acknowledged
        finally:
            stop.set()
            thread.join()
