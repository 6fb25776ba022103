"""Writes to a cluster and watches its leaders, to say afterwards whether it kept its word."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait

from lab.clients import ZooKeeperClient
from lab.support import wait_for

_LONGEST_WATCH_SECONDS = 7200


class Witness:
    """`servers` is a dict of the servers that exist, which the caller keeps up to date.

    Two servers may both call themselves the leader for `overlap_seconds`.
    """

    def __init__(self, servers, overlap_seconds=0, client=None, pause_seconds=0.2):
        self.acknowledged = set()
        self.violations = []
        self._servers = servers
        self._client = client or ZooKeeperClient()
        self._stop = threading.Event()
        self._threads = ThreadPoolExecutor(max_workers=24)
        self._attempts = itertools.count()
        self._overlap_seconds, self._pause_seconds = overlap_seconds, pause_seconds
        self._leading_since = {}
        self._writes = {}
        self._newest = -1

    def __enter__(self):
        self._loops = [self._threads.submit(self._repeat, act) for act in (self._write, self._look)]
        return self

    def __exit__(self, *_):
        self._stop.set()
        wait(self._loops)
        self._threads.shutdown()
        self._client.close()

    def verify(self):
        """Checks that writes still succeed, and that every server has every acknowledged one."""
        acknowledged, now = self.acknowledged.copy(), next(self._attempts)

        def later_write():
            for loop in self._loops:
                assert not loop.done(), f"the witness stopped early: {loop.result()}"
            return (newest := self._newest) > now and f"write-{newest}"

        # A server that has this one cannot merely be late with the earlier ones.
        later = wait_for(later_write, "another acknowledged write")
        assert self.violations == []
        for name, server in self._servers.items():
            if server.is_running():
                found = wait_for(lambda s=server: self._keys(s, later), f"{name} to have {later}")
                assert acknowledged - found == set(), f"{name} lost acknowledged writes"
        return len(acknowledged | {later})

    def _keys(self, server, including):
        keys = self._client.keys(server)
        return keys if keys and including in keys else None

    def _repeat(self, act):
        deadline = time.monotonic() + _LONGEST_WATCH_SECONDS
        while not self._stop.wait(self._pause_seconds) and time.monotonic() < deadline:
            act()

    def _write(self):
        """Writes through every server, so that both halves of a split would take some."""
        for name, server in self._servers.copy().items():
            if last := self._writes.get(name):
                if not last.done():
                    continue
                last.result()
            self._writes[name] = self._threads.submit(self._write_through, server)

    def _write_through(self, server):
        number = next(self._attempts)
        if self._client.write(server, f"write-{number}"):
            self.acknowledged.add(f"write-{number}")
            self._newest = number

    def _look(self):
        servers, now = self._servers.copy(), time.monotonic()
        modes = self._threads.map(self._client.mode, servers.values())
        modes = dict(zip(servers, modes, strict=True))
        leaders = [name for name, mode in modes.items() if mode == "leader"]
        self._leading_since = {name: self._leading_since.get(name, now) for name in leaders}
        # One reading is not an instant, and may catch both ends of a handover.
        lasting = [now - since > self._overlap_seconds for since in self._leading_since.values()]
        if sum(lasting) > 1 or "standalone" in modes.values():
            self.violations.append(modes)
