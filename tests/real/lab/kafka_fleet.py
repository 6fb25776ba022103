"""A Kafka cluster whose controllers and brokers are idalloc's holders, and its clients."""

import json
import shlex
import subprocess
import threading
from contextlib import contextmanager

from lab.fleet import Fleet
from lab.salt import USER
from lab.service import SMALL_JAVA, Service
from lab.support import TOOLS, free_port, run, write

_JAVA = [*SMALL_JAVA, "-Xmx256m", "-cp", f"{TOOLS}/kafka/*"]
_TOOLS = "org.apache.kafka.tools"


def _script(path, command, after=""):
    """What Kafka's archive has under `bin`."""
    write(path, f'#!/bin/sh\nexec {command} "$@" {after}\n').chmod(0o755)
    return str(path)


def storage_tool(root):
    return _script(root / "kafka-storage", shlex.join([*_JAVA, "kafka.tools.StorageTool"]))


class KafkaFleet(Fleet):
    """Cluster `kafka`: group `controllers` with three voters, and group `brokers`."""

    def __init__(self, release, root, service="kafka"):
        config = f"{{{{ grains.root }}}}/{service}/server.properties"
        formula = {"config": config, "storage_tool": storage_tool(root), "user": USER}
        super().__init__(release, root, "kafka", formula | {"service": service})
        self.service = service
        self.ports = {"client": free_port(), "controller": free_port()}
        common = {"kind": "kafka", "cluster": "kafka", "ports": self.ports, "zone_from": "zone"}
        self.set_group(
            "controllers",
            "controller",
            range="1-99",
            voters=3,
            membership="dynamic",
            heal="auto",
            stable_after="1s",
            **common,
        )
        self.set_group("brokers", "broker", range="101-199", reuse="terminated", size=2, **common)
        self.quorum_tool = shlex.join([*_JAVA, f"{_TOOLS}.MetadataQuorumCommand"])
        own_config = f'--command-config "$LAB_ROOT/{service}/server.properties"'
        on_minion = _script(root / "kafka-metadata-quorum", f"{self.quorum_tool} {own_config}")
        self.cluster_tool = [*_JAVA, f"{_TOOLS}.ClusterTool"]
        _script(root / "kafka-cluster", shlex.join(self.cluster_tool), after=own_config)
        groups = {"controllers": {"hosts": {"tool": self.quorum_tool}}}
        self.give_healer(groups, kafka_tool=on_minion)

    def install(self, minion, address, role):
        server = Service(minion.root / self.service)
        name, port = ("CONTROLLER", "controller") if role == "controller" else ("PLAIN", "client")
        server.endpoint = f"{address}:{self.ports[port]}"
        server.data_dir = server.root / "data"
        settings = {
            "process.roles": role,
            "listeners": f"{name}://{server.endpoint}",
            "controller.listener.names": "CONTROLLER",
            "inter.broker.listener.name": "PLAIN",
            "listener.security.protocol.map": "CONTROLLER:PLAINTEXT,PLAIN:PLAINTEXT",
            "log.dirs": server.data_dir,
            "log.cleaner.enable": "false",
            "offsets.topic.replication.factor": 1,
        }
        lines = [f"{key}={value}\n" for key, value in settings.items()]
        config = write(server.root / "server.properties", "".join(lines))
        server.set_command(*_JAVA, "kafka.Kafka", config)
        return server

    def heal(self, status=0):
        return self.master.runner("idalloc.heal", status=status)

    def client(self, tool, *words):
        """The command line of one of Kafka's clients, with the brokers that idalloc publishes."""
        connect = self.idalloc("render", "--group", "controllers", "connect").stdout.strip()
        return [*_JAVA, f"{_TOOLS}.{tool}", "--bootstrap-server", connect, *map(str, words)]

    def topics(self, *words, status=0):
        return run(self.client("TopicCommand", "--topic", "test", *words), status)

    @contextmanager
    def producer(self):
        """Sends with acks=all, and gives the values that were acknowledged."""
        words = ["--topic", "test", "--acks", "-1", "--throughput", 20, "--max-messages", 50_000]
        command, acknowledged = self.client("VerifiableProducer", *words), set()
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:

            def read():
                for line in process.stdout:
                    if "producer_send_success" in line:
                        acknowledged.add(json.loads(line)["value"])

            thread = threading.Thread(target=read)
            thread.start()
            try:
                yield acknowledged
            finally:
                process.terminate()
                thread.join()

    def read_back(self):
        words = ["--topic", "test", "--partition", 0, "--offset", "earliest", "--timeout-ms", 8000]
        return set(run(self.client("consumer.ConsoleConsumer", *words)).stdout.split())
