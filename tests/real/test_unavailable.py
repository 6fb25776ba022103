"""`idalloc_unavailable` on its way to a state, and the runner's `instance=`. No daemon runs."""

import json

from lab.salt import FORMULA, Master, Minion, comments, extension
from lab.support import write


def test_a_state_says_why_its_group_is_unavailable(release, tmp_path, idalloc):
    answer = {"idalloc": {"a": {"id": 1}}, "idalloc_unavailable": {"b": "group b is full"}}
    binary = write(tmp_path / "stand-in", f"#!/bin/sh\necho '{json.dumps(answer)}'\n")
    binary.chmod(0o755)
    states = {
        str(tmp_path / group): {"idalloc.id_file": [{"group": group}]} for group in ("a", "b", "c")
    }
    write(tmp_path / "states/ids.sls", json.dumps(states))
    minion = Minion(
        release,
        tmp_path / "minion",
        "zk",
        file_client="local",
        file_roots={"base": [str(tmp_path / "states"), str(FORMULA)]},
        pillar_roots={"base": []},
        ext_pillar=[extension(idalloc, binary=str(binary))],
    )
    said = comments(minion.call("state.sls", "ids", "sync_mods=states", status=1))
    assert "no ID in group b: group b is full" in said
    assert "no ID in group c; `idalloc explain` says why" in said
    assert (tmp_path / "a").read_text() == "1\n"


def test_the_runner_releases_only_the_instance_that_it_is_given(release, tmp_path, idalloc):
    master = Master(release, tmp_path, ext_pillar=[extension(idalloc)])
    idalloc("assign", "--group=zk", "zk1", "--instance=007")
    master.runner("idalloc.release", "zk", "zk1", "instance=7", status=4)
    assert idalloc.ids("zk") == {"zk1": 1}
    master.runner("idalloc.release", "zk", "zk1", "instance=007")
    assert idalloc.ids("zk") == {}
