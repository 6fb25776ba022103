"""The formula's states, on a masterless minion whose pillar each test makes up."""

import json

import pytest

from lab.salt import FORMULA, USER, Minion, changes, comments
from lab.support import write

SERVERS = ["server.2=a:2888:3888", "server.7=b:2888:3888", "server.10=c:2888:3888"]
MEMBER = {"id": 7, "ready": True, "founder": False, "zookeeper": {"servers": SERVERS}}
PLACEHOLDER = "replace this text with the cluster-unique zookeeper's instance id (1-255)\n"


@pytest.fixture(scope="module")
def minion(release, tmp_path_factory):
    root = tmp_path_factory.mktemp("formula")
    roots = {"file_roots": {"base": [str(FORMULA)]}, "pillar_roots": {"base": []}}
    minion = Minion(release, root, "zk", file_client="local", **roots)
    minion.call("saltutil.sync_states")
    return minion


@pytest.fixture
def config(tmp_path):
    return write(tmp_path / "zoo.cfg", "clientPort=2181\n")


@pytest.fixture
def apply(minion, tmp_path, config):
    def apply(*options, member=MEMBER, status=0):
        settings = {"config": str(config), "data_dir": str(tmp_path), "user": USER}
        pillar = json.dumps({"idalloc": {"zk": member}, "idalloc_zookeeper": settings})
        sls = "idalloc.zookeeper.config"
        return minion.call("state.apply", sls, f"pillar={pillar}", *options, status=status)

    return apply


def test_a_debian_host_is_configured_once_and_not_by_a_test_run(apply, tmp_path, config):
    myid = write(tmp_path / "conf/myid", PLACEHOLDER)
    (tmp_path / "myid").symlink_to(myid)
    before = b"# caf\xe9\nserver.1 = old:2888:3888\nclientPort=2181\n#server.9=x\n"
    config.write_bytes(before)
    config.chmod(0o640)
    founder = MEMBER | {"founder": True}

    planned = apply("test=True", member=founder)
    assert [state["result"] for state in planned.values()] == [None] * 3
    assert (myid.read_text(), config.read_bytes()) == (PLACEHOLDER, before)
    assert not (tmp_path / "initialize").exists()

    apply(member=founder)
    assert myid.read_text() == "7\n"
    assert (tmp_path / "myid").is_symlink()
    kept = ["# café", "clientPort=2181", "#server.9=x"]
    assert config.read_text("latin-1").splitlines() == kept + SERVERS
    assert config.stat().st_mode & 0o777 == 0o640
    assert (tmp_path / "initialize").exists()

    assert changes(apply(member=founder)) == []


@pytest.mark.parametrize("held", ["3\n", "17\n", "None\n"])
def test_another_id_is_never_overwritten(apply, tmp_path, held):
    myid = write(tmp_path / "myid", held)
    states = apply(status=1)
    assert "idalloc import" in comments(states)
    assert (myid.read_text(), changes(states)) == (held, [])


def test_the_same_id_in_another_spelling_is_left_alone(apply, tmp_path):
    myid = write(tmp_path / "myid", "007\r\n")
    apply()
    assert myid.read_bytes() == b"007\r\n"


def test_without_an_id_nothing_is_written(apply, tmp_path):
    myid = write(tmp_path / "myid", "3\n")
    states = apply(member={}, status=1)
    assert "no ID in group zk" in comments(states)
    assert (myid.read_text(), changes(states)) == ("3\n", [])


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("clientPort=2181\nreconfigEnabled = TRUE\nserver.1=a:1:2\n", "reconfig command"),
        ("dynamicConfigFile=zoo.cfg.dynamic.100000000\n", "reconfig command"),
        ("clientPort=2181\ngroup.1=1:2:3\n", "hierarchical"),
        ("server.7=b:2888:3888;2181\n", "no clientPort"),
    ],
    ids=["reconfig", "dynamic", "hierarchical", "port-in-line"],
)
def test_a_list_that_is_not_ours_to_write_is_refused(apply, config, text, complaint):
    config.write_text(text)
    assert complaint in comments(apply(status=1))
    assert config.read_text() == text


def test_only_a_founder_without_data_keeps_the_marker(apply, tmp_path):
    marker = write(tmp_path / "initialize", "")
    apply()
    assert not marker.exists()

    write(tmp_path / "version-2/snapshot.0", "")
    apply(member=MEMBER | {"founder": True})
    assert not marker.exists()
