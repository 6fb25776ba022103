"""The keys that each release stored on etcd open whole. `tests/cli/formats.rs` has the rest."""

import base64
import gzip
import http.client
import json
import shlex

import pytest

from lab.idalloc import Idalloc
from lab.support import CHECKOUT

FIXTURES = sorted((CHECKOUT / "tests/data/formats").iterdir())
BINDING = "/idalloc/@cluster"


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def load_keys(etcd, fixture):
    keys = json.loads(gzip.decompress((fixture / "etcd.json.gz").read_bytes()))
    if BINDING in keys:
        # The keys are to be this cluster's own, and not a restored copy of another's.
        binding = json.loads(base64.b64decode(keys[BINDING]))
        keys[BINDING] = encoded(json.dumps(binding | {"cluster_id": f"{etcd.cluster_id():x}"}))
    connection = http.client.HTTPConnection(etcd.members[0].endpoint, timeout=60)
    for key, value in keys.items():
        connection.request("POST", "/v3/kv/put", json.dumps({"key": encoded(key), "value": value}))
        assert "header" in json.load(connection.getresponse())


def keeps(now, then):
    """Whether `now` has all that `then` had. Later releases may add keys."""
    if isinstance(then, dict):
        return all(key in now and keeps(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(keeps, now, then))
    return now == then


@pytest.mark.parametrize("fixture", FIXTURES, ids=lambda fixture: fixture.name)
def test_released_keys_give_the_same_answers_before_and_after_the_raise(start_etcd, fixture):
    etcd = start_etcd()
    load_keys(etcd, fixture)
    idalloc = Idalloc(etcd.store())
    printed = json.loads((fixture / "printed.json").read_text())

    def assert_same_answers():
        for command, then in printed.items():
            now = idalloc.json(*shlex.split(command))
            if isinstance(now, list):
                now = [row for row in now if row["group"] != "later"]
            assert keeps(now, then), command

    assert_same_answers()
    assert idalloc("backup", "-").stdout == (fixture / "backup.txt").read_text()

    said = idalloc("assign", "--group", "later", "newcomer").stderr
    assert f"raised the store from format {fixture.name[0]} to 3" in said
    assert idalloc("backup", "-").stdout.startswith("idalloc backup 3\n")
    idalloc("check", "--head", printed.pop("check")["head"])
    assert_same_answers()
    # 1 is held and 2 is barred.
    assert idalloc("assign", "--group", "keeper", "newcomer").stdout == "3\n"
