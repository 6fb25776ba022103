"""The idalloc command on a connected master, which reaches the minions through Salt by itself."""

import json

import pytest

from lab.kafka_fleet import KafkaFleet
from lab.shell import Shell


@pytest.mark.full
def test_heal_founds_kafka_and_status_asks_it(newest_release, tmp_path):
    with KafkaFleet(newest_release, tmp_path) as fleet:
        fleet.idalloc("group", "set", "controllers", "--voters", 1)
        fleet.boot("controller", "c1")
        fleet.master.runner("idalloc.reconcile")
        # It has no configuration file, and so no `tool` of its own.
        shell = Shell(tmp_path, fleet.idalloc, {"PYTHONPATH": newest_release.env["PYTHONPATH"]})
        shell.add_command("salt-run", f'exec {newest_release.bin}/salt-run "$@"')
        options = ("--group", "controllers", "--salt-config", fleet.master.etc)

        events = fleet.master.spawn("events", "salt-run", "state.event", "idalloc/*")
        try:
            assert "started c1" in shell("idalloc", "heal", *options).stdout
            assert "idalloc/heal/controllers/settle" in events.log.read_text()
        finally:
            events.kill()
        status = json.loads(shell("idalloc", "status", "--json", "--probe", *options).stdout)
        assert status["groups"][0]["members"][0]["mode"] == "leader"
