"""Fixtures for tests against real servers. `.ci/real` installs what they need and runs them."""

import contextlib

import pytest

pytest.register_assert_rewrite("lab")

from lab.etcd import Etcd  # noqa: E402
from lab.idalloc import Idalloc  # noqa: E402
from lab.salt import VERSIONS, Release, install_extension  # noqa: E402


@pytest.fixture
def idalloc(tmp_path):
    """The binary, with an empty local store."""
    return Idalloc(tmp_path / "store").init()


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    return install_extension(tmp_path_factory.mktemp("site"))


@pytest.fixture(scope="module", params=VERSIONS)
def release(request, site):
    """Each supported version of Salt in turn."""
    return Release(request.param, site)


@pytest.fixture(scope="session")
def newest_release(site):
    return Release(VERSIONS[0], site)


@pytest.fixture
def cleanup():
    """An ExitStack that closes with the test."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def start_etcd(tmp_path_factory, cleanup):
    """Starts a cluster that ends with the test; takes the arguments of `Etcd`."""

    def start(size=1, **options):
        return cleanup.enter_context(Etcd(tmp_path_factory.mktemp("etcd"), size, **options)).start()

    return start
