"""Carries out on the minions what the healer asks for.

The idalloc command decides everything: each step, the order of restarts, and when to give up. Its
`hosts/salt.rs` describes the requests.
"""

import shlex
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from saltext.idalloc.command import Error
from saltext.idalloc.fleet import Failures, Fleet


@dataclass(frozen=True)
class Hosts:
    fleet: Fleet
    tell: Callable[[dict[str, Any]], None]
    # Without these, each is the formula's own for the group's kind.
    sls: str | None
    service: str | None
    wait: int
    kafka_tool: str

    def carry_out(self, request: str, argument: Any) -> Failures | str | None:
        if request == "tell":
            self.tell(argument)
            return None
        if request == "tool":
            words = [*shlex.split(self.kafka_tool), *argument["arguments"]]
            return self.fleet.run(argument["minion"], words, argument["seconds"])
        # A dead minion would otherwise keep the others waiting for all of `wait`.
        minions = argument["minions"]
        answering = self.fleet.answering(minions)
        silent = {name: "it does not answer Salt" for name in minions if name not in answering}
        return silent | self._work(request, argument["kind"], sorted(answering))

    def _work(self, request: str, kind: str, minions: list[str]) -> Failures:
        sls, service = self.sls or f"idalloc.{kind}.config", self.service or kind
        match request:
            case "rehearse" | "configure":
                return self.fleet.apply(minions, sls, self.wait, test=request == "rehearse")
            case "start" | "restart":
                return self.fleet.service(minions, request, service, self.wait)
            case "stop":
                not_stopped = self.fleet.service(minions, "stop", service, self.wait)
                return self.fleet.service(minions, "disable", service, self.wait) | not_stopped
            case _:
                raise Error(f"there is no such request as `{request}`")
