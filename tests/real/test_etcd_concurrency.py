"""Many writers on three members: in a race, and while the cluster falls apart."""

import itertools
import json
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from lab.idalloc import Idalloc
from lab.support import wait_for

BUSY, OUTCOME_UNKNOWN = 7, 9


def test_255_racing_processes_get_exactly_1_to_255(start_etcd):
    etcd = start_etcd(3)
    idalloc = Idalloc(etcd.store()).init()
    # Each racer waits for its name, so that all of them start together.
    racers = {}
    for n, member in zip(range(255), itertools.cycle(etcd.members)):
        store = ["--store", etcd.store(members=[member]), "--timeout", "2m"]
        command = [idalloc.binary, *store, "assign", "--group", "zk", "--from", "-"]
        racers[f"zk{n}"] = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
    for minion, racer in racers.items():
        with racer.stdin:
            racer.stdin.write(minion)
    printed = {}
    for minion, racer in racers.items():
        with racer:
            answer = racer.stdout.read()
        assert racer.returncode == 0
        printed[minion] = int(answer.removesuffix(f"\t{minion}\n"))

    assert sorted(printed.values()) == list(range(1, 256))
    assert idalloc.ids("zk") == printed
    assert "revisions 255," in idalloc("check").stdout
    idalloc("assign", "--group", "zk", "one-too-many", status=5)


@dataclass
class Call:
    """One command, as its caller saw it. Its reason is unique, and finds it in the audit."""

    reason: str
    action: str
    minion: str
    started: float
    ended: float
    status: int
    answer: dict | None


class Clients:
    """Threads that assign and release the same few minions, each preferring another member."""

    def __init__(self, etcd):
        self.calls = []
        self._etcd, self._stop, self._threads = etcd, threading.Event(), ThreadPoolExecutor(6)

    def __enter__(self):
        self._running = [self._threads.submit(self._work, number) for number in range(6)]
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._threads.shutdown()
        for thread in self._running:
            thread.result()

    def wait_for(self, count, status):
        """Waits until `count` calls that start from now on have ended with `status`."""
        now = time.monotonic()
        wait_for(
            lambda: sum(c.started > now and c.status == status for c in self.calls) >= count,
            f"{count} calls with status {status}",
        )

    def _work(self, number):
        choose, members = random.Random(number).choice, self._etcd.members
        idalloc = Idalloc(self._etcd.store(members=members[number % 3 :] + members[: number % 3]))
        for turn in range(2000):
            if self._stop.is_set():
                return
            action, minion = choose(["assign", "release"]), choose("abcdefgh")
            reason, started = f"call {number}.{turn}", time.monotonic()
            words = [action, "--group", "zk", minion, "--reason", reason]
            done = idalloc("--json", "--timeout", "4s", *words, status=None)
            answer = json.loads(done.stdout) if done.returncode == 0 else None
            ended = time.monotonic()
            self.calls.append(Call(reason, action, minion, started, ended, done.returncode, answer))


def replay(records):
    """The model: a newcomer gets the lowest free ID. Returns the table after each revision."""
    tables = {1: {}}
    for revision, record in enumerate(records, start=2):
        assert record["revision"] == revision
        table = tables[revision] = dict(tables[revision - 1])
        if record["action"] == "assign":
            assert record["minion"] not in table
            assert record["id"] == min(set(range(1, 256)) - set(table.values()))
            table[record["minion"]] = record["id"]
        else:
            assert table.pop(record["minion"]) == record["id"]
    return tables


def verify(calls, records, tables):
    by_reason = {record["reason"]: record for record in records}
    assert len(by_reason) == len(records), "a call was committed twice"
    answered = [call for call in calls if call.status == 0]
    for call in calls:
        record = by_reason.pop(call.reason, None)
        if record:
            assert (record["action"], record["minion"]) == (call.action, call.minion)
        if call.status == 0:
            assert call.answer["changes"] == ([record] if record else []), call
            assert tables[call.answer["revision"]].get(call.minion) == call.answer.get("id"), call
            seen = [other.answer["revision"] for other in answered if other.ended < call.started]
            assert call.answer["revision"] >= max(seen, default=0), f"a stale answer: {call}"
        else:
            assert call.status == OUTCOME_UNKNOWN or (call.status == BUSY and not record), call
    assert not by_reason, "records that no call made"


def test_history_agrees_with_the_audit_while_members_fail(start_etcd):
    etcd = start_etcd(3)
    idalloc = Idalloc(etcd.store()).init()
    idalloc.set_group("zk")

    with Clients(etcd) as clients:
        clients.wait_for(30, status=0)

        leader = etcd.leader()
        leader.kill()
        clients.wait_for(30, status=0)
        leader.start()
        etcd.wait_until_healthy()

        # On waking, it still takes itself for the leader, and has requests waiting.
        leader = etcd.leader()
        leader.pause()
        clients.wait_for(30, status=0)
        leader.resume()
        etcd.wait_until_healthy()

        leader = etcd.leader()
        killed, paused = (member for member in etcd.members if member is not leader)
        killed.kill()
        paused.pause()
        clients.wait_for(6, status=BUSY)
        paused.resume()
        killed.start()
        etcd.wait_until_healthy()
        clients.wait_for(30, status=0)

    records = idalloc.audit()[1:]
    tables = replay(records)
    verify(clients.calls, records, tables)
    assert len(records) > 30
    assert idalloc.ids("zk") == tables[max(tables)]
    idalloc("check")
