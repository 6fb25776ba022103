"""The recipes of examples/provisioning, run as they are written."""

import json
import re
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest
import yaml

from lab.http import Http
from lab.shell import Shell
from lab.support import CHECKOUT, wait_for, write
from lab.zookeeper import Server, free_ports, wait_for_quorum

pytestmark = pytest.mark.full

RECIPES = CHECKOUT / "examples/provisioning"


def test_three_machines_found_an_ensemble_from_their_user_data(idalloc, tmp_path, cleanup):
    ports = free_ports()
    idalloc.set_group("zk", kind="zookeeper", voters=3, ports=ports)
    service = cleanup.enter_context(Http(tmp_path, idalloc, boot=(["zk"], ["assign"])))

    def boot(number, instance=None, status=0):
        root, address = tmp_path / f"machine{number}", f"127.0.0.{number}"
        server = Server(root).install(address, ports)
        cleanup.callback(server.kill)
        text = (RECIPES / "cloud-config.yaml").read_text()
        for theirs, ours in {
            "TOKEN": service.secrets["boot"],
            "https://idalloc.example.com:7255": service.url,
            "/etc/idalloc-boot": f"{root}/boot",
            "/usr/local/sbin": root,
            "/var/lib/zookeeper": server.data_dir,
            "/etc/zookeeper/conf/zoo.cfg": server.config,
        }.items():
            text = text.replace(theirs, str(ours))
        user_data = yaml.safe_load(text)
        for file in user_data["write_files"]:
            write(tmp_path / file["path"], file["content"]).chmod(int(file["permissions"], 8))
        shell = Shell(root, idalloc, {"CURL_CA_BUNDLE": str(service.ca), "NO_PROXY": "*"})
        facts = f"*hostname) echo zk{number};; *ipv4) echo {address};; *zone) echo z{number};;"
        shell.add_command("cloud-init", f"case $2 in {facts} *) echo {instance or number};; esac")
        shell.add_command("show-disk", f'exec {RECIPES}/show-disk "$@"')
        shell.add_command("systemctl", f"touch {root}/started")
        said = shell(*user_data["runcmd"], status=status).stderr
        if (root / "started").exists():
            server.start()
        return server, said

    with ThreadPoolExecutor(3) as pool:
        wait_for_quorum([server for server, _ in pool.map(boot, (1, 2, 3))])
    settle = ("roster", "settle", "--group", "zk")
    wait_for(lambda: idalloc(*settle, status=None).returncode == 0, "the roster to settle")
    (group,) = idalloc.json("status", "--probe")["groups"]
    assert group["voters_by_zone"] == {"z1": 1, "z2": 1, "z3": 1}
    assert "may not be the machine" in boot(1, instance="rebuilt", status=1)[1]
    shutil.rmtree(tmp_path / "machine2/data")
    assert "has an empty disk" in boot(2, status=1)[1]


def test_a_unit_checks_its_id_before_every_start(idalloc, tmp_path):
    shell, myid = Shell(tmp_path, idalloc), tmp_path / "myid"
    drop_in = (
        (RECIPES / "zookeeper-id.conf").read_text().replace("/usr/bin/idalloc", str(idalloc.binary))
    )
    unit = write(tmp_path / "zookeeper.service", drop_in + "ExecStart=/bin/true\n")
    assert shell("systemd-analyze", "verify", unit).stderr == ""

    command = re.search(r"ExecStartPre=\+(.*)", drop_in)[1]
    command = command.replace("/var/lib/zookeeper/myid", str(myid))
    for host, status in (("a", 0), ("a", 0), ("clone", 4)):
        shell(*command.replace("%H", host).split(), status=status)
        assert myid.read_text() == "1\n"


def test_mysql_gets_a_server_id_or_keeps_its_file(idalloc, tmp_path):
    shell, output = Shell(tmp_path, idalloc, {"NO_PROXY": "*"}), write(tmp_path / "id.cnf", "old")
    shell.add_command("hostname", "echo db1.example.com")
    with Http(tmp_path, idalloc, tls=False, boot=(["mysql"], ["assign"])) as service:
        header = write(tmp_path / "header", f"Authorization: Bearer {service.secrets['boot']}\n")
        command = (RECIPES / "mysql-server-id", service.url, header, output)
        shell(*command, status=22)
        assert output.read_text() == "old"
        idalloc.set_group("mysql", range="1000-4294967295", reuse="never", peers=False)
        shell(*command)
        shell(*command)
        assert output.read_text() == "[mysqld]\nserver_id = 1000\n"
        shell(*command[:-1], tmp_path / "rebuilt.cnf")
    assert "server_id = 1001" in (tmp_path / "rebuilt.cnf").read_text()


def test_each_reclaim_is_told_once_and_again_after_a_failure(idalloc, tmp_path):
    shell, script = Shell(tmp_path, idalloc), (RECIPES / "notify-reclaims", tmp_path / "cursor")

    def told():
        return [json.loads(line)["minion"] for line in shell(*script, "cat").stdout.splitlines()]

    idalloc("assign", "--group", "zk", "--from", "-", stdin="a\nb\nc\nd\ne\n")
    assert told() == []
    idalloc("reconcile", "--inventory", "-", "--grace", "0", stdin="c\nd\ne\n")
    shell(*script, "false", status=1)
    assert (told(), told()) == (["a", "b"], [])
