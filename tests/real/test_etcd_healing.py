"""What the healer makes of etcd's logins, ports, alarms and learners. No Salt runs here."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.etcd import raise_alarm
from lab.etcd_hosts import EtcdHosts
from lab.support import free_port, is_listening, wait_for, write

DRIFT = ("drift", "--group", "etcd", "--probe")


@pytest.fixture
def hosts(tmp_path, etcd_version):
    with EtcdHosts(tmp_path, etcd_version) as hosts:
        yield hosts


def break_server(hosts, name):
    write(hosts.root / name / "broken", "")
    hosts.server(name).kill()


def assert_voters(hosts, names):
    """The table and etcd agree that these vote, and that there is no learner."""
    members = hosts.members(names[0])
    assert hosts.voters() == set(members) == set(names)
    assert not any(member.get("isLearner") for member in members.values())


def add_learner(hosts, name):
    """Asks for a fourth voter, and leaves it as a learner that runs."""
    hosts.idalloc("group", "set", "etcd", "--voters", 4, "--stable-after", "1h")

    def runs():
        hosts.heal("--wait=30s")
        return hosts.members("a").get(name, {}).get("name")

    wait_for(runs, "the learner", 120)
    assert hosts.members("a")[name]["isLearner"]


def warnings(hosts):
    return hosts.idalloc.json(*DRIFT, status=None)["warnings"]


@pytest.mark.parametrize("login", [True, pytest.param(False, marks=pytest.mark.full)])
def test_one_reserve_takes_the_vote_of_a_dead_leader(hosts, login):
    hosts.found("d", "e")
    if login:
        hosts.require_login()
    hosts.ctl("a", "put", "key", "value")
    dead = hosts.leader("a")
    break_server(hosts, dead)

    hosts.heal_until(lambda: dead not in hosts.voters())
    assert_voters(hosts, sorted({*"abcd"} - {dead}))
    assert hosts.ctl("d", "get", "key")["count"] == 1
    assert not hosts.server("e").log.exists()


@pytest.mark.full
def test_a_dead_voter_is_found_through_the_metrics_port(hosts, etcd_version):
    port = free_port()
    flags = [f"--listen-metrics-urls=http://{{address}}:{port}"]
    if etcd_version != "3.4":
        # This takes /metrics off the client port. Debian's etcd is too old for it.
        flags.append(f"--listen-client-http-urls=http://{{address}}:{free_port()}")
    hosts.found("d", flags=flags)
    if etcd_version == "3.4":
        hosts.idalloc("group", "set", "etcd", "--ports", f"metrics={free_port()}")
    break_server(hosts, "c")
    wait_for(lambda: "`metrics` port" in hosts.heal(status=1).stdout, "the hint", 60)
    assert hosts.voters() == set("abc")

    hosts.idalloc("group", "set", "etcd", "--ports", f"metrics={port}")
    hosts.heal_until(lambda: "c" not in hosts.voters())
    assert_voters(hosts, "abd")


@pytest.mark.full
def test_a_full_quota_is_reported_until_its_alarm_is_disarmed(hosts):
    hosts.found(flags=["--quota-backend-bytes=500000"]).require_login()
    wait_for(lambda: not hosts.ctl("b", "put", "ballast", "x" * 100_000, status=None), "the quota")
    wait_for(lambda: warnings(hosts), "the alarm", 30)
    assert all("NOSPACE alarm for this member" in warning for warning in warnings(hosts))
    assert "etcdctl alarm disarm" in hosts.idalloc("status", "--probe", status=1).stdout
    assert "NOSPACE" in hosts.heal(status=1).stdout
    assert 'group="etcd",code="warning"} 1' in hosts.idalloc("render", "prometheus").stdout

    hosts.ctl("a", "alarm", "disarm")
    assert warnings(hosts) == []


@pytest.mark.full
def test_an_alarm_is_told_once_also_if_its_member_is_down(hosts):
    hosts.found()
    down = next(name for name in "bc" if name != hosts.leader("a"))
    member_id = hosts.members("a")[down]["ID"]
    raise_alarm(hosts.url("a"), "CORRUPT", member_id)
    (alarm,) = [it for it in warnings(hosts) if "alarm" in it]
    assert alarm.startswith(f"{down}: etcd has a CORRUPT alarm for this member")

    break_server(hosts, down)
    (alarm,) = warnings(hosts)
    assert f"CORRUPT alarm for member {member_id:x}" in alarm


@pytest.mark.full
def test_a_corrupt_leader_is_taken_out_as_the_guide_says(hosts):
    hosts.found("d")
    corrupt = hosts.leader("a")
    sound = sorted({*"abcd"} - {corrupt})
    raise_alarm(hosts.url("a"), "CORRUPT", hosts.members("a")[corrupt]["ID"])

    hosts.heal("--remove", corrupt)
    assert corrupt not in hosts.members(sound[0])
    hosts.ctl(sound[0], "alarm", "disarm")
    hosts.heal_until(lambda: len(hosts.voters()) == 3)
    assert_voters(hosts, sound)
    hosts.ctl("d", "put", "key", "value")


@pytest.mark.full
@pytest.mark.parametrize("corrupt", ["the learner", "the leader", "nobody"])
def test_data_that_may_be_corrupt_gets_no_vote(hosts, corrupt):
    hosts.found("d")
    add_learner(hosts, "d")
    members = hosts.members("a")
    named = {"the learner": members["d"]["ID"], "the leader": members[hosts.leader("a")]["ID"]}
    raise_alarm(hosts.url("a"), "CORRUPT", named.get(corrupt, 0))

    hosts.idalloc("group", "set", "etcd", "--stable-after", "1s")
    for _ in range(2):
        hosts.heal("--wait=20s")
        assert {it for it, own in hosts.members("a").items() if not own.get("isLearner")} == {
            *"abc"
        }
    assert "CORRUPT" in hosts.idalloc("status", "--probe", status=1).stdout


@pytest.mark.full
def test_a_member_that_the_table_lacks_has_no_id(hosts):
    hosts.found()
    url = f"--peer-urls=http://127.0.0.9:{hosts.ports['peer']}"
    added = wait_for(lambda: hosts.ctl("a", "member", "add", "x", url, status=None), "a member")
    for command in (DRIFT, ("--json", *DRIFT), ("status", "--probe"), ("heal", "--group", "etcd")):
        done = hosts.idalloc(*command, status=None)
        assert done.returncode != 0
        assert f"member {added['member']['ID']:x}" in done.stdout + done.stderr
        assert "429496729" not in done.stdout + done.stderr


@pytest.mark.full
def test_a_learner_whose_address_changes_is_removed_and_added_again(hosts):
    hosts.found("d")
    add_learner(hosts, "d")
    first = hosts.members("a")["d"]["ID"]
    hosts.server("d").kill()
    hosts.place("d")

    hosts.idalloc("group", "set", "etcd", "--stable-after", "1s")
    hosts.heal_until(lambda: "d" in hosts.voters())
    assert_voters(hosts, "abcd")
    assert hosts.members("a")["d"]["ID"] != first
    # Three of four are the majority only if its vote counts.
    hosts.server("c").kill()
    wait_for(lambda: hosts.ctl("d", "put", "key", "value", status=None), "a write", 60)


@pytest.mark.full
def test_a_slow_learner_gets_the_whole_wait(hosts):
    hosts.found("d", "e")
    hosts.idalloc("group", "set", "etcd", "--voters", 4, "--stable-after", "5s")
    with ThreadPoolExecutor() as threads:
        healing = threads.submit(hosts.heal_until, lambda: len(hosts.voters()) == 4)
        # etcd opens its port at once, and answers there only when it has caught up.
        wait_for(lambda: is_listening(hosts.ports["client"], hosts.addresses["d"]), "the learner")
        hosts.server("d").signal(signal.SIGSTOP)
        time.sleep(25)
        hosts.server("d").signal(signal.SIGCONT)
        healing.result()
    assert_voters(hosts, "abcd")
    assert "restarted" not in hosts.log.read_text()
    assert "dismiss" not in [record["action"] for record in hosts.idalloc.audit()]


@pytest.mark.full
def test_a_frozen_follower_is_down_at_once(hosts):
    hosts.found("d")
    frozen = next(name for name in "bc" if name != hosts.leader("a"))
    write(hosts.root / frozen / "broken", "")
    hosts.server(frozen).signal(signal.SIGSTOP)
    hosts.heal("--probe-timeout=2s", "--wait=5s")
    assert ("down", frozen) in [(it["action"], it["minion"]) for it in hosts.idalloc.audit()]

    hosts.heal_until(lambda: frozen not in hosts.voters())
    assert_voters(hosts, sorted({*"abcd"} - {frozen}))


@pytest.mark.full
def test_a_follower_that_only_the_healer_cannot_reach_keeps_its_vote(hosts):
    hosts.found("d")
    hidden = next(name for name in "bc" if name != hosts.leader("a"))
    server = hosts.server(hidden)
    write(server.root / "broken", "")
    elsewhere = f"--listen-client-urls=http://{hosts.addresses[hidden]}:{free_port()}"
    server.set_command(*json.loads(server.command_file.read_text()), elsewhere)
    server.kill()
    server.start()

    def is_counted():
        return "the leader still counts" in hosts.heal(status=1).stdout

    hosts.idalloc("group", "set", "etcd", "--dead-after", "1h")
    wait_for(is_counted, "the follower", 60)
    hosts.idalloc("group", "set", "etcd", "--dead-after", "1s")
    assert all(is_counted() for _ in range(3))
    assert hosts.voters() == set("abc")
