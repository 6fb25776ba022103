"""Tables that have outgrown one transaction, and writers that get in each other's way."""

import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

from lab.idalloc import Idalloc


def backup_of(*commits):
    """A backup in format 1, from each commit's events."""
    text, parent = "idalloc backup 1\n", "0" * 64
    for revision, events in enumerate(commits, 1):
        fields = {"revision": revision, "time": "2026-01-01T00:00:00Z", "actor": "a"}
        commit = json.dumps(fields | {"reason": None, "parent": parent, "events": events})
        parent = hashlib.sha256(commit.encode()).hexdigest()
        text += f"{parent} {commit}\n"
    return f"{text}end {len(commits)}:{parent}\n"


def test_a_group_that_format_1_let_grow_recovers(start_etcd):
    etcd = start_etcd()
    settings = {"reuse": "never", "range": "1-100000"}
    history = [
        [
            {"group": "zk", "action": action, "minion": f"host-{id}.example.com", "id": id}
            for id in range(start, start + 1000)
            for action in ("assign", "release")
        ]
        for start in range(1, 20001, 1000)
    ]
    created = [{"group": "zk", "action": "group-set", "settings": settings}]
    idalloc = Idalloc(etcd.store())
    idalloc("restore", "-", "--current", stdin=backup_of(created, *history))
    assert "@parts" in etcd.ctl("get", "--prefix", "--keys-only", "/").stdout

    assert idalloc("assign", "--group", "zk", "new").stdout == "20001\n"
    idalloc("assign", "--group", "zk", "other", "--id", "7", status=6)
    assert len(etcd.ctl("get", "/idalloc/:group/zk").stdout) < 150_000
    assert "@parts" not in etcd.ctl("get", "--prefix", "--keys-only", "/").stdout
    idalloc("check")


def test_a_large_table_moves_to_etcd_and_back(start_etcd, idalloc, tmp_path):
    for group in "abc":
        idalloc.set_group(group, range="1-5000", target=f"{group}*")
    names = [f"{group}{n}-".ljust(255, "x") + "\n" for group in "abc" for n in range(3400)]
    idalloc("reconcile", "--inventory", "-", stdin="".join(names))
    backup = idalloc("backup", "-").stdout

    moved, back = Idalloc(start_etcd().store()), Idalloc(tmp_path / "back")
    moved("restore", "-", "--current", "--dry-run", stdin=backup)
    moved("restore", "-", "--current", stdin=backup)
    back("restore", "-", "--current", stdin=moved("backup", "-").stdout)
    assert moved("check").stdout == back("check").stdout == idalloc("check").stdout

    moved("assign", "--group", "a", "new")
    for options in (["--dry-run"], []):
        moved("restore", "-", "--current", *options, stdin=backup, status=4)


def test_a_pass_finishes_while_other_groups_keep_changing(start_etcd):
    etcd = start_etcd()
    idalloc = Idalloc(etcd.store()).init()
    idalloc.set_group("big", range="1-5000", target="m*")
    for writer in range(4):
        idalloc.set_group(f"busy{writer}", range="1-5000")
    names = "".join(f"m{n}\n" for n in range(4000))

    with ThreadPoolExecutor(5) as pool:
        one_pass = pool.submit(idalloc, "reconcile", "--inventory", "-", stdin=names)

        def keep_writing(writer):
            for n in range(2000):
                idalloc("assign", "--group", f"busy{writer}", f"w{writer}-{n}")
                if one_pass.done():
                    return
            raise AssertionError("the pass never finished")

        list(pool.map(keep_writing, range(4)))
        one_pass.result()
    assert len(idalloc.ids("big")) == 4000
    assert etcd.ctl("get", "--prefix", "/idalloc/@queue/").stdout == ""
    idalloc("check")


def test_the_tickets_of_killed_writers_stop_nobody(start_etcd):
    etcd = start_etcd()
    idalloc = Idalloc(etcd.store()).init()
    for place in (2**63 - 2, 2**63 - 3):
        etcd.ctl("put", f"/idalloc/@queue/{place}-0", "")
    assert idalloc("--timeout", "2s", "assign", "--group", "zk", "a").stdout == "1\n"
    assert etcd.ctl("get", "--prefix", "/idalloc/@queue/").stdout == ""
