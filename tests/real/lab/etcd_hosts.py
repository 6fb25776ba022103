"""An etcd cluster that idalloc heals without Salt. As a program, this is its host command."""

import json
import shlex
import sys
import time
from pathlib import Path

from lab.etcd import binary
from lab.idalloc import Idalloc
from lab.service import Service
from lab.support import free_port, run, wait_for, write

PASSWORD = "correct-horse"


class EtcdHosts:
    """Group `etcd`, with the voters a, b and c. A member's server is `server(NAME)`."""

    def __init__(self, root, version):
        self.root, self.log = root, root / "heal.log"
        self.idalloc = Idalloc(root / "store").init()
        self.ports = {"client": free_port(), "peer": free_port()}
        self.addresses = {}
        self._version, self._hosts, self._login = version, 0, {}
        times = {"dead_after": "2s", "stable_after": "1s"}
        self.idalloc.set_group("etcd", kind="etcd", voters=3, ports=self.ports, **times)
        self._write_config()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for name in self.addresses:
            self.server(name).kill()

    def found(self, *reserves, flags=()):
        """`flags` go to every server, with `{address}` filled in."""
        self._flags = [*flags, "--bcrypt-cost=4"]
        for name in "abc":
            self.place(name)
        self.heal_until(lambda: self.voters() == set("abc"))
        for name in reserves:
            self.place(name)
        return self

    def place(self, name):
        """Puts a member on a new address. It keeps any data that it has."""
        self._hosts += 1
        address = self.addresses[name] = f"127.0.0.{self._hosts}"
        self.idalloc("assign", "--group", "etcd", name, "--address", address)
        flags = [flag.format(address=address) for flag in self._flags]
        write(self.root / name / "program.json", json.dumps([binary(self._version), *flags]))

    def server(self, name):
        return Service(self.root / name)

    def require_login(self):
        self.ctl("a", "user", "add", f"root:{PASSWORD}")
        self.ctl("a", "user", "grant-role", "root", "root")
        self.ctl("a", "auth", "enable")
        self._login = {"user": "root", "password": PASSWORD}
        self._write_config()

    def _write_config(self):
        lab = ["env", f"PYTHONPATH={Path(__file__).parents[1]}", sys.executable, "-m", __name__]
        command = shlex.join([*lab, str(self.root)])
        hosts = {verb: f"{command} {verb} {{minion}}" for verb in ("configure", "start", "restart")}
        config = {"groups": {"etcd": {"hosts": hosts, "servers": self._login}}}
        self.idalloc.config = write(self.root / "config.yaml", json.dumps(config))

    def heal(self, *options, status=None):
        done = self.idalloc("heal", "--group", "etcd", *options, status=status)
        with self.log.open("a") as log:
            log.write(f"{done.stdout}{done.stderr}status {done.returncode}\n")
        return done

    def heal_until(self, condition):
        wait_for(lambda: self.heal("--wait=60s").returncode == 0 and condition(), "healing", 120)

    def voters(self):
        roster = self.idalloc.json("roster", "show", "--group", "etcd")
        return {name for name, it in self.idalloc.ids("etcd").items() if it in roster["voters"]}

    def url(self, name, port="client"):
        return f"http://{self.addresses[name]}:{self.ports[port]}"

    def ctl(self, name, *words, status=0):
        login = [f"--user=root:{PASSWORD}"] if self._login else []
        command = ["etcdctl", f"--endpoints={self.url(name)}", *login, "--write-out=json", *words]
        output = run(command, status).stdout
        return json.loads(output) if output.startswith(("{", "[")) else None

    def members(self, asked):
        """etcd's own list, by the minion at each peer URL, or else by that URL."""
        names = {self.url(name, "peer"): name for name in self.addresses}
        listed = self.ctl(asked, "member", "list")["members"]
        return {names.get(it["peerURLs"][0], it["peerURLs"][0]): it for it in listed}

    def leader(self, asked):
        leader = self.ctl(asked, "endpoint", "status")[0]["Status"]["leader"]
        return next(name for name, it in self.members(asked).items() if it["ID"] == leader)


def _configure(root, name, server):
    own = Idalloc(root / "store").json("pillar", name)["idalloc"]["etcd"]
    data = server.root / "data"
    if own.get("dismissed"):
        assert not server.is_running(), "it still runs"
        if data.exists():
            data.rename(f"{data}.dismissed-{time.time_ns()}")
        return
    values = own["etcd"]
    flags = {
        "name": values["name"],
        "data-dir": data,
        "initial-cluster": values["initial_cluster"],
        "initial-cluster-state": values["initial_cluster_state"],
        "initial-advertise-peer-urls": values["peer_url"],
        "listen-peer-urls": values["peer_url"],
        "advertise-client-urls": values["client_url"],
        "listen-client-urls": values["client_url"],
    }
    program = json.loads((server.root / "program.json").read_text())
    server.set_command(*program, *(f"--{key}={value}" for key, value in flags.items()))


def _main(root, verb, name):
    server = Service(Path(root, name))
    if verb == "configure":
        _configure(Path(root), name, server)
    elif (server.root / "broken").exists():
        sys.exit("its server is broken")
    else:
        if verb == "restart":
            server.kill()
        server.start()


if __name__ == "__main__":
    _main(*sys.argv[1:])
