"""Pillar that lacks a part enrols nobody. The tests share one master and one staging minion."""

import pytest

from lab.idalloc import Idalloc
from lab.salt import Master, extension
from lab.support import write

pytestmark = pytest.mark.full

# The grain `trouble` picks what goes wrong. Whatever it is, `env: staging` is lost.
TOP = """
base:
  '*':
    - common
    - {{ 'absent' if grains.trouble == 'missing-sls' else 'env' }}
{% if grains.trouble == 'top' %}{{ undefined.name }}{% endif %}
"""
ENV = """
{% if grains.trouble == 'render' %}{{ undefined.name }}{% endif %}
{% if not grains.trouble and opts.saltenv != 'dev' %}env: staging{% endif %}
{% if grains.trouble == 'encrypted' %}env: c3RhZ2luZw=={% endif %}
"""
SOURCE = """
def ext_pillar(minion_id, pillar, **options):
    if __grains__["trouble"] == "raises":
        raise OSError("the database is down")
    if __grains__["trouble"] == "reports":
        return {"_errors": ["git_pillar reports its errors like this"]}
    return {"env": "staging"} if __grains__["trouble"] == "external" else {}
"""
DECRYPTER = """
def render(data, *args, **kwargs):
    return data.replace("c3RhZ2luZw==", "staging")
"""


@pytest.fixture(scope="module")
def idalloc(release, tmp_path_factory):
    return Idalloc(tmp_path_factory.mktemp("table") / "store").init()


@pytest.fixture(scope="module")
def master(release, tmp_path_factory, idalloc):
    root = tmp_path_factory.mktemp("salt")
    write(root / "modules/pillar/source.py", SOURCE)
    write(root / "modules/renderers/decrypter.py", DECRYPTER)
    write(root / "pillar/top.sls", TOP)
    write(root / "pillar/env.sls", ENV)
    write(root / "pillar/common.sls", "host: common.test")
    write(root / "other/top.sls", "{{ saltenv }}: {'*': [other]}")
    write(root / "other/other.sls", "host: other.test")
    write(root / "states/nothing.sls", "nothing: test.nop")
    other = [str(root / "other")]
    settings = {
        "module_dirs": [str(root / "modules")],
        "file_roots": {"__env__": [str(root / "states")]},
        "pillar_roots": {"base": [str(root / "pillar")], "__env__": other},
        "ext_pillar": [{"source": {}}, extension(idalloc)],
        "decrypt_pillar": [{"env": "decrypter"}],
        "decrypt_pillar_renderers": ["decrypter"],
    }
    with Master(release, root, **settings) as master:
        yield master


@pytest.fixture(scope="module")
def minion(master):
    return master.minion("stage")


@pytest.fixture
def group(idalloc, minion):
    """A group of the test's own, which the minion must stay out of."""
    name = f"prod{len(idalloc.json('group', 'list'))}"
    idalloc.set_group(name, target="not I@env:staging", enroll="pillar")
    minion.set_grains(trouble="")
    yield name
    idalloc("group", "set", name, "--target=nobody")


@pytest.mark.parametrize("trouble", ["render", "top", "missing-sls", "raises", "reports"])
def test_pillar_with_errors_is_not_used(master, idalloc, minion, group, trouble):
    idalloc.set_group(
        trouble, target=f"G@trouble:{trouble}", enroll="pillar", address_from="I@host"
    )
    minion.set_grains(trouble=trouble)
    assert "_errors" in minion.call("pillar.raw")
    assert idalloc.ids(group) == {}
    assert idalloc.holders(trouble)["stage"]["address"] is None, "grains enrol, with no address"
    if trouble == "render":
        assert master.runner("idalloc.reconcile", group)["assigned"] == []


def test_encrypted_pillar_is_matched_as_the_minion_gets_it(idalloc, minion, group):
    minion.set_grains(trouble="encrypted")
    idalloc.set_group("staging", target="I@env:staging", enroll="pillar")
    assert minion.call("pillar.raw", "env") == "staging"
    assert (idalloc.ids(group), idalloc.ids("staging")) == ({}, {"stage": 1})


@pytest.mark.parametrize("option", ["pillarenv=dev", "pillar={env: prod}"])
def test_pillar_for_one_run_is_not_used(master, idalloc, minion, group, option):
    minion.call("state.sls", "nothing", option)
    assert idalloc.ids(group) == {}
    assert master.runner("idalloc.reconcile", group)["assigned"] == []


def test_pillar_of_another_saltenv_is_not_used(master, idalloc, minion, group, cleanup):
    # salt-call asks for no new pillar for `saltenv=dev`. A daemon does, with this same request.
    minion.configure(saltenv="dev")
    cleanup.callback(minion.configure, saltenv=None)
    pillar = minion.call("pillar.raw")
    assert idalloc.ids(group) == {}
    assert "saltenv dev" in pillar["idalloc_incomplete"]
    assert master.runner("idalloc.reconcile", group)["assigned"] == []


def test_sources_that_come_later_or_never(master, idalloc, minion, group):
    def doctor(status):
        return idalloc("doctor", "--salt-config", master.etc, status=status).stdout

    doctor(0)
    master.restart(ext_pillar_first=True)
    assert minion.call("pillar.raw", "env") == "staging"
    assert idalloc.ids(group) == {}
    assert "ext_pillar_first" in doctor(1)
    # The cache has the finished pillar, so the runner can still use it.
    idalloc.set_group("finished", target="I@env:staging")
    assert master.runner("idalloc.reconcile", "finished")["assigned"][0]["minion"] == "stage"

    minion.set_grains(trouble="external")
    master.restart(ext_pillar_first=False, ext_pillar=[extension(idalloc), {"source": {}}])
    assert minion.call("pillar.raw", "env") == "staging"
    assert idalloc.ids(group) == {}
    assert "source" in doctor(1)

    master.restart(ext_pillar=[{"not_installed": {}}, extension(idalloc)])
    assert "not_installed" in minion.call("pillar.raw", "idalloc_incomplete")
    assert master.runner("idalloc.reconcile", group)["assigned"] == []
    assert idalloc.ids(group) == {}


def test_a_minions_own_environment_counts_once_it_is_listed(master, idalloc, group):
    feeder = {"idalloc_customservers": {"group": "none"}}
    master.restart(ext_pillar=[extension(idalloc, environments=["live"]), feeder])
    live = master.minion("live", trouble="")
    live.configure(pillarenv="live")
    assert live.groups()[group]["id"] == 1
    idalloc("doctor", "--salt-config", master.etc)
