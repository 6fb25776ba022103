"""How `heal` gets at the servers and at the group: TLS, logins, and one healer at a time."""

import json
import signal

import pytest

from lab.idalloc import Idalloc
from lab.pki import issue
from lab.support import Daemon, wait_for, write
from lab.zookeeper import LOGIN, Server, free_ports, wait_for_quorum

ADDRESSES = [f"127.0.0.{host}" for host in (1, 2, 3, 4)]


def found(idalloc, ports, **settings):
    idalloc.set_group("zk", kind="zookeeper", voters=3, ports=ports, heal="auto", **settings)
    for number, address in enumerate(ADDRESSES, start=1):
        idalloc("assign", "--group", "zk", f"zk{number}", "--address", address)


def tls_settings(root, port):
    """For a server that has no plain port, and asks every client for a certificate."""
    issue(root, "ca")
    issue(root, "other-ca")
    issue(root, "client", "ca")
    issue(root, "server", "ca", ADDRESSES)
    pair = (root / "server.key").read_text() + (root / "server.crt").read_text()
    return {
        "clientPort": None,
        "clientPortAddress": None,
        "secureClientPort": port,
        "serverCnxnFactory": "org.apache.zookeeper.server.NettyServerCnxnFactory",
        "ssl.keyStore.location": write(root / "server.pem", pair),
        "ssl.trustStore.location": write(root / "ca.pem", (root / "ca.crt").read_text()),
        "ssl.hostnameVerification": "false",
    }


def test_a_newcomer_is_admitted_over_tls_and_only_with_the_login(
    idalloc, tmp_path, cleanup, zookeeper_version
):
    words = {"3.8": "srvr", "3.9": "*"}[zookeeper_version]
    ports = free_ports()
    found(idalloc, ports, membership="dynamic")
    settings = tls_settings(tmp_path, ports["client"])
    settings |= {"reconfigEnabled": "true", "4lw.commands.whitelist": words}
    for number, address in enumerate(ADDRESSES[:3], start=1):
        server = Server(tmp_path / f"zk{number}")
        server.install(
            address, ports, zookeeper_version, secureClientPortAddress=address, **settings
        )
        cleanup.callback(server.kill)
        servers = idalloc.json("pillar", f"zk{number}")["idalloc"]["zk"]["zookeeper"]["servers"]
        server.configure(number, servers).start()

    def heal(**access):
        files = {"ca_file": "ca.crt", "cert_file": "client.crt", "key_file": "client.key"}
        config = json.dumps({"groups": {"zk": {"servers": files | access}}})
        config = write(tmp_path / "config.yaml", config)
        return idalloc("heal", "--config", config, "--wait", "3s", status=None).stdout

    def is_admitted():
        return idalloc.json("pillar", "zk4")["idalloc"]["zk"]["ready"]

    wait_for(lambda: "it needs a login" in heal(), "the servers to ask for a login")
    said = heal(user="super", password="mistaken")
    assert ("it needs a login" in said, "mistaken" in said) == (True, False)
    assert "certificate" in heal(**LOGIN, ca_file="other-ca.crt")
    assert not is_admitted()

    assert "zk4 (ID 4) is admitted" in heal(**LOGIN)
    assert is_admitted()


def start_dynamic(idalloc, root, cleanup, prefix=(), **settings):
    """Three voters that run, and a fourth member that waits to be admitted."""
    ports, servers = free_ports(), []
    found(idalloc, ports, membership="dynamic")
    idalloc.config = write(root / "config.yaml", json.dumps({"groups": {"zk": {"servers": LOGIN}}}))
    for number, address in enumerate(ADDRESSES[:3], start=1):
        server = Server(root / f"zk{number}")
        server.install(address, ports, prefix=prefix, reconfigEnabled="true", **settings)
        cleanup.callback(server.kill)
        lines = idalloc.json("pillar", f"zk{number}")["idalloc"]["zk"]["zookeeper"]["servers"]
        server.configure(number, lines).start()
        servers.append(server)
    wait_for_quorum(servers)
    return servers


@pytest.mark.full
def test_servers_that_require_sasl_are_named_as_the_cause_and_the_hint_works(
    idalloc, tmp_path, cleanup
):
    module = "org.apache.zookeeper.server.auth.DigestLoginModule"
    jaas = write(tmp_path / "jaas.conf", f'Server {{ {module} required user_app="other"; }};')
    prefix = ["env", f"JAVA_TOOL_OPTIONS=-Djava.security.auth.login.config={jaas}"]
    settings = {"authProvider.1": "org.apache.zookeeper.server.auth.SASLAuthenticationProvider"}
    servers = start_dynamic(
        idalloc, tmp_path, cleanup, prefix, sessionRequireClientSASLAuth="true", **settings
    )
    said = idalloc("heal", "--wait", "3s", status=1).stdout
    assert ("SASL" in said, "password" in said) == (True, False)

    cure = "enforce.auth.enabled=true\nenforce.auth.schemes=sasl,digest"
    for server in servers:
        server.kill()
        old = server.config.read_text()
        server.config.write_text(old.replace("sessionRequireClientSASLAuth=true", cure))
        server.start()
    wait_for_quorum(servers)
    assert "zk4 (ID 4) is admitted" in idalloc("heal", "--wait", "3s").stdout


@pytest.mark.full
def test_a_list_with_groups_and_weights_is_left_as_it_is(idalloc, tmp_path, cleanup):
    weights = {"group.1": "1:2:3", "weight.1": 1, "weight.2": 1, "weight.3": 1}
    servers = start_dynamic(idalloc, tmp_path, cleanup, **weights)
    assert "`weight.` lines" in idalloc("heal", "--wait", "3s", status=1).stdout
    assert "group.1" in servers[0].ask("conf")
    assert "server.4" not in servers[0].ask("conf")


@pytest.mark.parametrize("store", ["local", "etcd"])
def test_one_healer_works_at_a_time_and_a_dead_one_gives_way(store, start_etcd, tmp_path, cleanup):
    idalloc = Idalloc(start_etcd().store() if store == "etcd" else tmp_path / "store").init()
    found(idalloc, free_ports())
    # No server runs, so the first healer starts them, and waits for them in vain.
    config = write(tmp_path / "config.yaml", "groups: {zk: {hosts: {start: 'true'}}}")
    command = [idalloc.binary, "--store", idalloc.store, "--config", config, "heal"]
    first = Daemon(command, tmp_path / "first.log")
    cleanup.callback(first.kill)
    first.wait_for(lambda: "started" in first.log.read_text(), "the first healer to act")
    assert "another rollout or healer" in idalloc("heal", status=7).stdout

    first.signal(signal.SIGKILL)
    wait_for(lambda: idalloc("heal", status=None).returncode == 6, "its claim to end", seconds=30)
