"""Carries out on the minions what a rollout asks for.

The idalloc command decides everything: each step, the order of restarts, and when to give up. Its
`hosts/salt.rs` describes the requests.
"""

import fcntl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from saltext.idalloc.command import BUSY, Error
from saltext.idalloc.fleet import Fleet


@dataclass(frozen=True)
class Hosts:
    fleet: Fleet
    tell: Callable[[str], None]
    sls: str
    service: str
    wait: int

    def carry_out(self, request: str, argument: Any) -> Any:
        match request:
            case "tell":
                self.tell(argument)
            case "answering":
                return sorted(self.fleet.answering(argument))
            case "rehearse":
                self.fleet.apply(argument, self.sls, self.wait, test=True)
            case "configure":
                self.fleet.apply([argument], self.sls, self.wait)
            case "is_running":
                return self.fleet.service(argument, "status", self.service, self.wait)
            case "start" | "restart":
                self._change_service(argument, request)
            case "stop":
                self._change_service(argument, "stop")
                self._change_service(argument, "disable")
            case _:
                raise Error(f"this Salt extension cannot carry out `{request}`; upgrade it")
        return None

    def _change_service(self, minion: str, verb: str) -> None:
        if not self.fleet.service(minion, verb, self.service, self.wait):
            raise Error(f"service.{verb} {self.service} failed on {minion}")


@contextmanager
def only_rollout_of(group: str, lock_dir: Path) -> Iterator[None]:
    """Keeps this master from running two rollouts of one group at a time."""
    with (lock_dir / f"idalloc-rollout-{group}.lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Error(f"another rollout of group {group} is running", BUSY) from None
        yield
