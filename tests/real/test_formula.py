"""The formula's states, on a masterless minion whose pillar each test makes up."""

import json

import pytest

from lab.salt import FORMULA, USER, Minion, changes, comments
from lab.support import write

SERVERS = ["server.2=a:2888:3888", "server.7=b:2888:3888", "server.10=c:2888:3888"]
MEMBER = {"id": 7, "ready": True, "founder": False, "zookeeper": {"servers": SERVERS}}
NEEDED = ["db.autocreate=false", "4lw.commands.whitelist=srvr,mntr,conf"]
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
    def apply(*options, member=MEMBER, user=USER, status=0):
        settings = {"config": str(config), "data_dir": str(tmp_path), "user": user}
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
    assert [state["result"] for state in planned.values()] == [None, True, None, None, None]
    assert (myid.read_text(), config.read_bytes()) == (PLACEHOLDER, before)
    assert not (tmp_path / "initialize").exists()

    apply(member=founder)
    assert myid.read_text() == "7\n"
    assert (tmp_path / "myid").is_symlink()
    kept = ["# café", "clientPort=2181", "#server.9=x"]
    assert config.read_text("latin-1").splitlines() == kept + SERVERS + NEEDED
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
        ("clientPort=2181\nreconfigEnabled = TRUE\nserver.1=a:1:2\n", "--membership dynamic"),
        ("dynamicConfigFile=zoo.cfg.dynamic.100000000\n", "--membership dynamic"),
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


def test_an_older_list_never_replaces_a_newer_one(apply, config):
    newer = MEMBER | {"roster_version": 12, "zookeeper": {"servers": SERVERS[1:]}}
    apply(member=newer)
    text = config.read_text()
    for stale in (MEMBER, MEMBER | {"roster_version": 9}):
        assert "newer server list" in comments(apply(member=stale, status=1))
        assert config.read_text() == text

    apply(member=MEMBER | {"roster_version": 13})
    assert config.read_text().splitlines()[3:] == ["# idalloc roster version 13", *SERVERS]


def test_a_single_voter_does_not_run_standalone(apply, config):
    apply(member=MEMBER | {"zookeeper": {"servers": SERVERS[1:2]}})
    assert "standaloneEnabled=false" in config.read_text().splitlines()


@pytest.mark.parametrize(
    ("line", "flag", "words"),
    [
        ("4lw.commands.whitelist=ruok, srvr\n", "", "ruok,srvr,mntr,conf"),
        ("4lw.commands.whitelist=*\n", "", "*"),
        ("", 'JAVA_OPTS="-Dzookeeper.4lw.commands.whitelist=stat -Xmx1g"', "stat,srvr,mntr,conf"),
    ],
    ids=["line", "all", "flag"],
)
def test_the_needed_settings_keep_a_sites_own_four_letter_words(apply, config, line, flag, words):
    config.write_text(f"clientPort=2181\ndb.autocreate=true\n{line}")
    write(config.with_name("environment"), flag)
    apply()
    lines = [line for line in config.read_text().splitlines() if line.startswith(("4lw", "db."))]
    assert sorted(lines) == [f"4lw.commands.whitelist={words}", "db.autocreate=false"]


def test_another_data_directory_is_refused(apply, config):
    config.write_text("clientPort=2181\ndataDir=/tmp/zookeeper\n")
    assert "does not read the myid" in comments(apply(status=1))
    assert "server." not in config.read_text()


def test_the_marker_is_where_zookeeper_keeps_its_log(apply, tmp_path, config):
    config.write_text(f"clientPort=2181\ndataDir={tmp_path}/\ndataLogDir={tmp_path}/log\n")
    apply(member=MEMBER | {"founder": True})
    assert [*tmp_path.rglob("initialize")] == [tmp_path / "log/initialize"]


def dynamic(own_address):
    addresses = {2: "2001:db8::2", 7: own_address, 10: "new-c"}
    members = [{"id": number, "address": address} for number, address in addresses.items()]
    return MEMBER | {"membership": "dynamic", "members": members}


def test_a_dynamic_list_is_seeded_once_and_then_follows_only_moves(apply, config):
    assert "admitted" in comments(apply(member=dynamic("b") | {"ready": False}, status=1))
    config.write_text("clientPort=2181\nreconfigEnabled=false\n")
    apply(member=dynamic("b"))
    settings = ["clientPort=2181", "reconfigEnabled=true", "standaloneEnabled=false"]
    assert config.read_text().splitlines() == settings + SERVERS + NEEDED

    # This is what ZooKeeper makes of it, after some changes that the pillar does not show.
    lines = [
        "server.2=[2001:db8:0:0:0:0:0:2]:2888:3888:participant",
        "server.7=b:2888:3888:observer;b:2181",
        "server.10=c:2888:3888:participant;0.0.0.0:2181",
        "server.11=d:2888:3888:participant",
    ]
    own_list = write(config.with_name("zoo.cfg.dynamic.1f"), "\n".join(lines))
    config.write_text("\n".join([*settings, *NEEDED, f"dynamicConfigFile={own_list}"]))
    apply(member=dynamic("b"))
    lines[2] = "server.10=new-c:2888:3888:participant;0.0.0.0:2181"
    assert own_list.read_text().splitlines() == lines
    assert changes(apply(member=dynamic("b"))) == []

    apply(member=dynamic("new-b"))
    lines[1] = "server.7=new-b:2888:3888:observer;new-b:2181"
    assert own_list.read_text().splitlines() == lines


@pytest.mark.parametrize("old_ids", [(2, 3, 10), (3, 4, 7)])
def test_an_observer_gets_a_new_dynamic_list_if_its_own_is_of_no_use(apply, config, old_ids):
    lines = [f"server.{number}=gone:2888:3888:participant" for number in old_ids]
    own_list = write(config.with_name("zoo.cfg.dynamic.1f"), "\n".join(lines))
    config.write_text(f"clientPort=2181\ndynamicConfigFile={own_list}\n")
    apply(member=dynamic("b"))
    assert "dynamicConfigFile" in config.read_text()

    servers = [SERVERS[0], f"{SERVERS[1]}:observer", SERVERS[2]]
    apply(member=dynamic("b") | {"zookeeper": {"servers": servers}})
    assert "dynamicConfigFile" not in config.read_text()
    assert set(servers) <= set(config.read_text().splitlines())


def test_a_dynamic_list_needs_a_directory_that_zookeeper_can_write(apply, config):
    complaint = comments(apply(member=dynamic("b"), user="nobody", status=1))
    assert "user nobody cannot write there" in complaint
    assert "server." not in config.read_text()
