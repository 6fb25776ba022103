"""Two Salt masters, one of each version, that keep their table in one etcd."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from lab.idalloc import Idalloc
from lab.salt import VERSIONS, Master, Release, extension

pytestmark = pytest.mark.full


def test_both_masters_give_a_minion_the_same_id(site, tmp_path, start_etcd, cleanup):
    etcd = start_etcd(3)
    idalloc = Idalloc(etcd.store()).init()
    idalloc.set_group("zk", target="zk*", enroll="pillar")
    masters = []
    for version, member in zip(VERSIONS, etcd.members, strict=False):
        wiring = [extension(idalloc, store=etcd.store(members=[member]))]
        master = Master(Release(version, site), tmp_path / version, ext_pillar=wiring)
        masters.append(cleanup.enter_context(master))

    def ask(master, names):
        return {n: master.minion(n).groups()["zk"]["id"] for n in names}

    # With a table each, zk1 would be 1 on the first master and 3 on the second.
    names = ["zk1", "zk2", "zk3"]
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(ask, masters, [names, names[::-1]])
    assert first == second == idalloc.ids("zk")
    assert sorted(first.values()) == [1, 2, 3]
