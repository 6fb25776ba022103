"""Carries roster steps out to a ZooKeeper ensemble.

idalloc decides each step and whether it has settled; this restarts the members in between. It
keeps no notes: what is left to do is read from the roster and the servers, so a run may end
anywhere and the next one carries on.
"""

import fcntl
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from saltext.idalloc.command import BUSY, PROBLEM, REFUSED, Error, flags
from saltext.idalloc.fleet import Fleet

# As `drift --probe` and `roster step` print them.
Member = dict[str, Any]
Step = dict[str, Any]

_POLL_SECONDS = 0.5


def _is_ok(member: Member) -> bool:
    return bool(member["status"] == "ok")


@dataclass(frozen=True)
class Rollout:
    idalloc: Callable[..., Any]
    fleet: Fleet
    tell: Callable[[str], None]
    group: str
    sls: str
    service: str
    wait: int
    # Observers that this run has given up on.
    skipped: set[str] = field(default_factory=set)

    def preview(self, remove: str | None) -> dict[str, Any]:
        """The step that a run would begin with. Later ones depend on how it goes."""
        roster = self._roster()
        step = self._next_step(remove)[0] if roster["settled"] else roster["pending"]
        return {"voters": roster["voters"], "settled": roster["settled"], "next": step}

    def run(self, remove: str | None, lock_dir: Path) -> dict[str, Any]:
        roster = self._roster()
        with (lock_dir / f"idalloc-rollout-{self.group}.lock").open("a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise Error(f"another rollout of group {self.group} is running", BUSY) from None
            while self._advance(remove):
                # A new machine may take the name of the removed voter, and must not be next.
                pending = self._roster()["pending"]
                if pending and pending["minion"] == remove and pending["action"] == "remove":
                    remove = None
            roster = self._roster()
        return {"voters": roster["voters"], "observers": roster["observers"]}

    def _advance(self, remove: str | None) -> bool:
        """Finishes the pending step or takes the next one. False once there is neither."""
        roster = self._roster()
        if not roster["settled"]:
            self._update(self._team(roster["pending"]), roster["pending"])
            self._poll(self._unsettled, "the roster did not settle")
            self.tell(f"settled with voters {', '.join(map(str, roster['voters']))}")
            return True
        step, options = self._next_step(remove)
        team = self._team(step)
        self._update(team, None)
        if step is None:
            return False
        self._ensure_successor(step)
        self.fleet.apply(sorted(set(team) - self.skipped), self.sls, self.wait, test=True)
        if taken := self._ask("roster", "step", "--probe", *options)["step"]:
            self.tell(f"step: {taken['action']} {_name(taken)}")
        return True

    def _next_step(self, remove: str | None) -> tuple[Step | None, list[str]]:
        """The next step, with the options that take it."""
        options = flags(remove=remove)
        step = self._ask("roster", "step", "--dry-run", *options)["step"]
        return self._next_step(None) if options and step is None else (step, options)

    def _ensure_successor(self, step: Step) -> None:
        """Stopping a healthy voter would leave the ensemble short until a new machine arrives."""
        members = self._probe()
        leaves = any(_is_subject(m, step, "remove") and m["serving"] for m in members)
        if leaves and not any(m["role"] == "observer" and _is_ok(m) for m in members):
            raise Error(
                f"no observer can follow {_name(step)}; add a member, or lower the voters", REFUSED
            )

    def _team(self, step: Step | None) -> list[str]:
        """The members to keep up to date, once it is clear that all who matter can be."""
        members = self._probe()
        leaving = step["minion"] if step and step["action"] == "remove" else None
        for member in members:
            _check(member)
        staying = [m for m in members if not m["gone"] and m["minion"] != leaving]
        team = self.fleet.answering(member["minion"] for member in staying)
        for member in staying:
            if member["minion"] in team:
                continue
            if _may_vote(member, step):
                raise Error(f"{_name(member)} does not answer Salt, so it cannot be updated")
            self.tell(f"skipped observer {_name(member)}, which does not answer Salt")
        return sorted(team)

    def _update(self, team: list[str], step: Step | None) -> None:
        """Restarts members, one at a time, until all of them serve with the roster's voters."""
        if step and step["action"] == "remove":
            self._stop(step)
        started = self._start_stopped(team, step)
        self._await(started)
        updated = set(started)
        while stale := [m for m in self._members(team, step) if not m["current"]]:
            member = min(stale, key=lambda member: _turn(member, step))
            try:
                self._bring_up_to_date(member, step, updated)
            except Error as error:
                if _may_vote(member, step) or error.status != PROBLEM:
                    raise
                self.skipped.add(member["minion"])
                self.tell(f"skipped observer {_name(member)}: {str(error).splitlines()[0]}")

    def _bring_up_to_date(self, member: Member, step: Step | None, updated: set[str]) -> None:
        minion = member["minion"]
        if minion in updated:
            self._await([minion])  # It is rejoining after an election.
        elif _must_abdicate(member, step):
            self._restart(member, "with its old list, to move the lead")
            self._await([minion], lambda member: member["mode"] in ("follower", "observer"))
        else:
            self.fleet.apply([minion], self.sls, self.wait)
            self._restart(member, f"({member['mode'] or 'not serving'})")
            self._await([minion])
            updated.add(minion)

    def _members(self, team: list[str], step: Step | None) -> list[Member]:
        """The team as it is now. A broken observer must not keep the voters from healing."""
        members = [m for m in self._probe() if m["minion"] in team]
        return [m for m in members if _may_vote(m, step) or m["minion"] not in self.skipped]

    def _start_stopped(self, team: list[str], step: Step | None) -> list[str]:
        """Starts voters before any is awaited, since none serves until a majority runs."""
        silent = [m for m in self._members(team, step) if _may_vote(m, step) and not m["serving"]]
        stopped = [m for m in silent if not self._service(m, "status")]
        for member in stopped:
            self.fleet.apply([member["minion"]], self.sls, self.wait)
            self._must(member, "start")
            self.tell(f"started {_name(member)}")
        return [member["minion"] for member in stopped]

    def _restart(self, member: Member, remark: str) -> None:
        self._must(member, "restart")
        self.tell(f"restarted {_name(member)} {remark}")

    def _stop(self, removed: Step) -> None:
        if self.fleet.answering([removed["minion"]]):
            self._must(removed, "stop")
            self._must(removed, "disable")
            self.tell(f"stopped {_name(removed)}")
        else:
            self.tell(f"{_name(removed)} does not answer Salt; if it still runs, stop it yourself")

    def _must(self, member: Member, verb: str) -> None:
        if not self._service(member, verb):
            raise Error(f"service.{verb} {self.service} failed on {_name(member)}")

    def _service(self, member: Member, verb: str) -> bool:
        return self.fleet.service(member["minion"], verb, self.service, self.wait)

    def _await(self, minions: list[str], is_back: Callable[[Member], bool] = _is_ok) -> None:
        """Waits for these members and a leader. Others may be locked out until their turn."""

        def missing() -> str:
            members = self._probe()
            for member in members:
                _check(member)
                if member["minion"] in minions and not is_back(member):
                    return f"{_name(member)} did not come back: {member['detail']}"
            leaders = sum(member["mode"] == "leader" for member in members)
            faults = [f"{_name(m)}: {m['detail']}" for m in members if not _is_ok(m)]
            return "" if leaders == 1 else "\n  ".join([f"there are {leaders} leaders", *faults])

        self._poll(missing, "the rollout stopped")

    def _unsettled(self) -> str:
        try:
            self._ask("roster", "settle")
        except Error as error:
            if error.status != REFUSED:
                raise
            return str(error)
        return ""

    def _poll(self, obstacle: Callable[[], str], failure: str) -> None:
        deadline = time.monotonic() + self.wait
        while reason := obstacle():
            if time.monotonic() > deadline:
                raise Error(
                    f"{failure} after {self.wait}s: {reason}\n"
                    f"hint: mend that, then run `salt-run idalloc.rollout {self.group}` again"
                )
            time.sleep(_POLL_SECONDS)

    def _roster(self) -> dict[str, Any]:
        roster: dict[str, Any] = self._ask("roster", "show")
        if roster["kind"] != "zookeeper":
            raise Error(f"group {self.group} is not of kind zookeeper", REFUSED)
        if roster["hold"]:
            raise Error(
                f"group {self.group} is on hold, so no server is touched\n"
                f"hint: once the table matches the hosts, run "
                f"`idalloc group set {self.group} --hold false`",
                REFUSED,
            )
        if not roster["founded"]:
            raise Error(roster["blocked"], REFUSED)
        return roster

    def _probe(self) -> list[Member]:
        try:
            report = self._ask("drift", "--probe")
        except Error as error:
            if error.status != PROBLEM or not error.document:
                raise
            report = error.document
        return list(report["members"])

    def _ask(self, *words: str) -> Any:
        return self.idalloc(*words, *flags(group=self.group))


def _check(member: Member) -> None:
    """Refuses to go on beside a server that a restart would not put right."""
    if member["dynamic"]:
        problem = "has reconfigEnabled on; `idalloc roster step` prints the reconfig command to use"
    elif member["serving"] and member["gone"]:
        problem = "is gone from the inventory but still serves; stop it, or accept its key again"
    elif member["serving"] and member["running_id"] not in (None, member["id"]):
        problem = f"runs as ID {member['running_id']}"
    else:
        return
    raise Error(f"{_name(member)} {problem}", REFUSED)


def _is_subject(member: Member, step: Step | None, *actions: str) -> bool:
    return step is not None and step["id"] == member["id"] and step["action"] in actions


def _may_vote(member: Member, step: Step | None) -> bool:
    return member["role"] == "voter" or _is_subject(member, step, "promote", "demote", "replace")


def _must_abdicate(member: Member, step: Step | None) -> bool:
    """Nobody who has the new list can follow a leader that is not on it."""
    return _is_subject(member, step, "demote") and member["mode"] == "leader"


def _turn(member: Member, step: Step | None) -> tuple[int, int]:
    """The order of restarts that keeps a majority serving for longest."""
    if member["role"] == "voter" and not member["serving"]:
        turn = 0  # It has no vote to lose, and the next restart may need it.
    elif _is_subject(member, step, "promote", "replace") or _must_abdicate(member, step):
        turn = 1
    elif _is_subject(member, step, "demote"):
        turn = 5  # Its vote is the spare one while the others restart.
    elif member["role"] == "observer":
        turn = 2
    else:
        turn = 4 if member["mode"] == "leader" else 3
    return turn, member["id"]


def _name(member: Member) -> str:
    return f"{member['minion']} (ID {member['id']})"
