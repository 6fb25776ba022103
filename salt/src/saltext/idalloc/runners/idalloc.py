"""Changes idalloc's table from the master, and tells the minions that are affected.

The binary and the store are those of the master's `idalloc` ext_pillar entry. Every function
returns `result`; on failure also `comment`, and idalloc's exit status as `retcode`.
"""

import inspect
import json
import logging
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime, timezone
from functools import cached_property
from typing import Any

import salt.utils.args
import salt.utils.event

from saltext.idalloc.command import BUSY, INVALID, REFUSED, VERSION, Command, Error, flags
from saltext.idalloc.completeness import INCOMPLETE
from saltext.idalloc.fleet import Fleet
from saltext.idalloc.hosts import Hosts

__context__: dict[str, Any]
__opts__: dict[str, Any]
__salt__: dict[str, Callable[..., Any]]
__tag__: str
__user__: str

__func_alias__ = {"list_": "list"}

log = logging.getLogger(__name__)

Report = dict[str, Any]

_RECONCILE_CHANGES = ("assigned", "released", "updated")
_WAIT_SECONDS = 180


def assign(
    group: str,
    minion: str,
    address: str | None = None,
    instance: str | None = None,
    id: int | None = None,
    reason: str | None = None,
    test: bool = False,
) -> Report:
    """Give a minion an ID, or repeat the one that it has.

    CLI Example: ``salt-run idalloc.assign zk zk4.example.com``
    """
    number = None if id is None else str(id)
    options = {"address": address, "instance": instance, "id": number, "reason": reason}
    return _report(lambda: _change("assign", minion, test, group=group, **options))


def release(
    group: str,
    minion: str,
    reason: str | None = None,
    test: bool = False,
    instance: str | None = None,
) -> Report:
    """Free a minion's ID. With `instance`, only if the holder is still that machine.

    CLI Example: ``salt-run idalloc.release zk zk4.example.com reason=retired``
    """
    options = {"instance": instance, "reason": reason}
    return _report(lambda: _change("release", minion, test, group=group, **options))


def list_(group: str | None = None, minion: str | None = None) -> Report:
    """List assignments.

    CLI Example: ``salt-run idalloc.list zk``
    """
    return _report(lambda: {"assignments": _idalloc("list", *_flags(group=group, minion=minion))})


def version() -> Report:
    """Show the extension's version, if the command has the same one and can read the table.

    CLI Example: ``salt-run idalloc.version``
    """

    def work() -> Report:
        _idalloc("list", "--minion=idalloc-version")
        return {"version": VERSION}

    return _report(work)


def reconcile(
    group: str | None = None,
    grace: str | None = None,
    force: bool = False,
    reason: str | None = None,
    delay: float = 0,
    test: bool = False,
) -> Report:
    """Compare the table with the accepted keys and any cloud listing, after `delay` seconds.

    CLI Example: ``salt-run idalloc.reconcile zk test=True``
    """

    def work() -> Report:
        options = _flags(group=group, reason=reason) + flags(grace=grace, force=force, dry_run=test)
        options += _inventory_flags()
        time.sleep(delay)
        try:
            report = _idalloc("reconcile", "--inventory=-", *options, stdin=_inventory())
        except Error as error:
            if not error.document:
                raise
            # One group was refused or full, and the rest of the pass has committed.
            report = error.document | _failure(error)
        return _after_pass(report, test)

    return _report(work)


def maintain(
    sls: str | None = None,
    service: str | None = None,
    wait: int = _WAIT_SECONDS,
    test: bool = False,
) -> Report:
    """Run the periodic job: reconcile, heal, look at the servers and back up.

    `idalloc setup` schedules it. It reclaims and heals in the groups with `heal: auto`, and with
    an `inventory_cmd` it reclaims in every group. The arguments are those of `rollout`.

    CLI Example: ``salt-run idalloc.maintain``
    """
    run = _Run(sls, service, wait, test, is_for_person=_is_for_person("maintain"))
    groups = _scheduled_for_heal() if "/scheduler/" in __tag__ else []
    if None in groups:
        return {"result": True, "comment": "the schedule runs this job as idalloc.heal"}
    words = [f"--except={group}" for group in groups]
    return run.conclude(_report(lambda: run.job(words)))


def heal(
    group: str | None = None,
    sls: str | None = None,
    service: str | None = None,
    wait: int = _WAIT_SECONDS,
    test: bool = False,
) -> Report:
    """Reconcile, and then do all that is safe for `group`, or for each group with `heal: auto`.

    Without a group, it is the periodic job, and reclaims in every group. Each action fires the
    event ``idalloc/heal/GROUP/ACTION``. The other arguments are those of `rollout`.

    CLI Example: ``salt-run idalloc.heal zk``
    """
    run = _Run(sls, service, wait, test, is_for_person=_is_for_person("heal"))
    if group is None:
        report = _report(lambda: run.job(["--reconcile-all"]))
        report.setdefault("reconciled", report.copy())
    else:
        # An inventory that is refused must not keep a dead voter in its place.
        reconciled = reconcile(group, test=test)
        run.tell_of_pass(reconciled)
        report = _report(lambda: run.serve(["heal", *_flags(group=group)]))
        report["reconciled"] = reconciled
    if "groups" in report:
        # Its result is about the healing and the pass alone.
        failures = _failures(report["groups"], report["reconciled"])
        report = {key: report[key] for key in report if key not in ("comment", "retcode")}
        report |= {"healthy": all(healed["healthy"] for healed in report["groups"])}
        report |= _worst(failures)
    return run.conclude(report)


def rollout(
    group: str,
    remove: str | None = None,
    sls: str | None = None,
    service: str | None = None,
    wait: int = _WAIT_SECONDS,
    test: bool = False,
) -> Report:
    """Bring an ensemble to the voters that its group asks for, one step at a time.

    It is `heal` for one group, without the reconcile and with a shorter report.

    remove
        A voter to take out first.
    sls, service
        The state that writes a member's files, and the service to restart after it. By default,
        idalloc.KIND.config for the group's kind, and the service that the formula runs on that
        minion.
    wait
        The seconds that a member may take to come back.

    CLI Example: ``salt-run idalloc.rollout zk``
    """
    done: list[str] = []

    def work() -> Report:
        words = ["heal", *_flags(group=group, remove=remove)]
        (healed,) = _Run(sls, service, wait, test).serve(words)["groups"]
        done.extend(action["message"] for action in healed["actions"] if not test)
        problem = "\n".join(healed["problems"])
        if healed["roster"] is None:
            raise Error(problem, healed["status"])
        if healed["refused"]:
            raise Error(problem, REFUSED)
        # In a dry run, the work that is left to do is no problem.
        if not healed["as_asked"] and not test:
            hint = f"correct that, then run `salt-run idalloc.rollout {_text(group)}` again"
            raise Error(f"{problem}\nhint: {hint}")
        keys = ("voters", "settled", "next") if test else ("voters", "observers")
        return {key: healed["roster"][key] for key in keys}

    return _report(work) | {"done": done}


def carry_out() -> Report:
    """Do one thing on the minions for an idalloc command. It is of no use by hand.

    The request comes on standard input, so that no user of Salt's API can make one.
    """

    def work() -> Report:
        if __opts__.get("fun") != "idalloc.carry_out" or sys.stdin.isatty():
            raise Error("only the idalloc command calls this function", INVALID)
        call = json.load(sys.stdin)
        if call["version"] != VERSION:
            raise Error(f"the Salt extension has version {VERSION}; run `idalloc setup`", INVALID)
        run = _Run(None, None, call["wait"], test=False)
        name, argument = call["request"]["do"], call["request"]["with"]
        try:
            if name == "finished":
                for action in argument["actions"]:
                    run.tell(action)
                return {"answer": {"Ok": run.answer(name, argument)}}
            return {"answer": {"Ok": run.hosts.carry_out_whole(name, argument)}}
        except Error as error:
            return {"answer": {"Err": str(error)}}

    return _report(work)


@dataclass
class _Run:
    """One run of the healer. The idalloc command decides, and this answers its requests."""

    sls: str | None
    service: str | None
    wait: int
    test: bool
    is_for_person: bool = False
    reconciled: Report | None = None

    @cached_property
    def hosts(self) -> Hosts:
        tool = _command().kafka_tool
        return Hosts(Fleet(__opts__), self.tell, self.sls, self.service, self.wait, tool)

    def job(self, words: list[str]) -> Report:
        report = self.serve(["maintain", *words, *_inventory_flags()])
        report["reconciled"] = self.reconciled
        failures = _failures(report["groups"] + report["looked_at"], self.reconciled)
        if failure := (report["backup"] or {}).get("failure"):
            failures.append(Error(f"backup: {failure['message']}", failure["status"]))
            self._alert("backup", failure["message"])
        return report | _worst(failures)

    def serve(self, words: list[str]) -> Report:
        if not isinstance(self.wait, int | float):
            raise Error(f"wait takes a number of seconds, not {self.wait!r}", INVALID)
        words = [*words, *flags(salt_runner=True, wait=f"{self.wait}s", dry_run=self.test)]
        # Between two requests it may wait for a member, and then for the roster to settle.
        patience = 2 * self.wait + 120
        try:
            return dict(
                _command().serve(*words, carry_out=self.answer, actor=_actor(), patience=patience)
            )
        except Error as error:
            if not error.document:
                raise
            return dict(error.document) | _worst(_failures(error.document["groups"], None))

    def answer(self, request: str, argument: Any) -> Any:
        match request:
            case "inventory":
                return _inventory()
            case "reconciled":
                return self._take_pass(argument)
            case "finished":
                return self._finish(argument)
            case _:
                return self.hosts.carry_out(request, argument)

    def tell(self, action: Report) -> None:
        if self.is_for_person:
            _print(f"{action['group']}: {'dry run: ' if self.test else ''}{action['message']}")
        elif not self.test:
            # The lowest level that reaches the master's log by default.
            log.warning("idalloc heal %s: %s", action["group"], action["message"])
        self._fire(f"heal/{action['group']}/{action['action']}", action)

    def tell_of_pass(self, report: Report) -> None:
        for kind in _RECONCILE_CHANGES if self.is_for_person else ():
            for change in report.get(kind, ()):
                _print(f"{change['group']}: {kind} {change['minion']} (ID {change['id']})")

    def conclude(self, report: Report) -> Report:
        __context__["retcode"] = report.get("retcode", 0)
        if self.is_for_person:
            lines = []
            for group in report.get("groups", []) + report.get("looked_at", []):
                lines += [f"{group['group']}: note: {note}" for note in group["notes"]]
                if group["healthy"]:
                    lines.append(f"{group['group']}: the voters are as asked")
            lines += report.get("comment", "").splitlines()
            nothing = "there is no ensemble to heal or look at"
            if self.test:
                nothing = "dry run: no group has `heal: auto`; only a real run looks at the others"
            for line in lines or [nothing]:
                _print(line)
            # salt-run takes its exit status from what is returned, and prints all of that.
            return {key: report[key] for key in ("result", "retcode") if key in report}
        if not report["result"]:
            # A schedule shows its result to nobody.
            log.warning("idalloc heal: %s", report["comment"])
        return report

    def _take_pass(self, document: Report) -> None:
        failure = document.pop("failure", None)
        self.reconciled = {"result": True} | document
        if failure:
            self.reconciled |= _failure(Error(failure["message"], failure["status"]))
            self._alert("reconcile", failure["message"])
        if document:
            self.tell_of_pass(document)
            self.reconciled = _after_pass(self.reconciled, self.test)

    def _finish(self, result: Report) -> None:
        if result["degraded"]:
            group, message = result["group"], "\n".join(result["problems"])
            event = {"group": group, "action": "degraded", "id": None, "minion": None}
            self._fire(f"heal/{group}/degraded", event | {"message": message})
        if result["actions"] and not self.test:
            _refresh(result["actions"])

    def _alert(self, part: str, message: str) -> None:
        self._fire(f"job/{part}-failed", {"message": message})

    def _fire(self, tag: str, data: Report) -> None:
        if self.test:
            return
        # Salt's own `event.send` leaves its connection open, and then warns of that each time.
        with salt.utils.event.get_master_event(__opts__, __opts__["sock_dir"], listen=False) as bus:
            bus.fire_event(data, f"idalloc/{tag}")


def _scheduled_for_heal() -> list[str | None]:
    """The group of each scheduled `idalloc.heal` that really runs. None stands for all groups."""
    jobs = [job for job in (__opts__.get("schedule") or {}).values() if isinstance(job, dict)]
    names = inspect.signature(heal).parameters
    calls = [
        (job.get("kwargs") or {}) | dict(zip(names, job.get("args") or (), strict=False))
        for job in jobs
        if job.get("function") == "idalloc.heal" and job.get("enabled", True)
    ]
    return [call.get("group") for call in calls if not call.get("test")]


def _is_for_person(function: str) -> bool:
    """Whether salt-run has called it, and was not told how to print the result."""
    return __opts__.get("fun") == f"idalloc.{function}" and not __opts__.get("output")


def _print(line: str) -> None:
    """A minion's name must not steer the terminal."""
    letters = (letter if letter.isprintable() else ascii(letter)[1:-1] for letter in line)
    print("".join(letters), flush=True)


def _failures(groups: list[Report], reconciled: Report | None) -> list[Error]:
    failures = [
        Error("\n".join(f"{group['group']}: {line}" for line in group["problems"]), group["status"])
        for group in groups
        if not group["healthy"]
    ]
    # A group that is busy is in good hands, so any other trouble says more.
    failures.sort(key=lambda failure: (failure.status == BUSY, -failure.status))
    if reconciled and not reconciled["result"]:
        failures.append(Error(f"reconcile: {reconciled['comment']}", reconciled["retcode"]))
    return failures


def _worst(failures: list[Error]) -> Report:
    """The first failure gives the status."""
    if not failures:
        return {"result": True}
    return _failure(Error("\n".join(map(str, failures)), failures[0].status))


def _inventory_flags() -> list[str]:
    command = _command()
    return flags(
        inventory_cmd=command.inventory_cmd, name_from=command.name_from, source=command.source
    )


def _after_pass(report: Report, test: bool) -> Report:
    changes = [change for kind in _RECONCILE_CHANGES for change in report[kind]]
    return dict(report, refreshed=[] if test else _refresh(changes))


def _report(work: Callable[[], Report]) -> Report:
    try:
        report = {"result": True} | work()
    except Error as error:
        report = _failure(error)
    __context__["retcode"] = report.get("retcode", 0)
    return report


def _failure(error: Error) -> Report:
    return {"result": False, "comment": str(error), "retcode": error.status}


def _idalloc(*words: str, stdin: Any = None) -> Any:
    return _command().run(*words, stdin=stdin, actor=_actor())


def _actor() -> str:
    return f"salt:{__user__}"


def _command() -> Command:
    entries = [entry["idalloc"] for entry in __opts__.get("ext_pillar", ()) if "idalloc" in entry]
    if len(entries) != 1:
        # Guessing could change another table than the one that the minions read.
        raise Error("the master's ext_pillar needs exactly one `idalloc` entry", INVALID)
    return Command.configured(entries[0])


def _change(verb: str, minion: object, test: bool, **options: object) -> Report:
    # `assign` would put a new store in place of a lost one, and hand out its IDs again.
    _idalloc("group", "list")
    report = _idalloc(verb, *_flags(**options), *flags(dry_run=test), "--", _text(minion))
    return dict(report, refreshed=[] if test else _refresh(report["changes"]))


def _refresh(changes: list[dict[str, Any]]) -> list[str]:
    """Every member's pillar lists its peers, so a change concerns its whole group."""
    minions = {change["minion"] for change in changes if change.get("minion")}
    for group in _with_their_clusters({change["group"] for change in changes}):
        minions.update(holder["minion"] for holder in _idalloc("list", *flags(group=group)))
    return Fleet(__opts__).refresh_pillar(minions)


def _with_their_clusters(names: set[str]) -> set[str]:
    """The groups of one cluster have each other's addresses in their pillar."""
    if not names:
        return names
    cluster_of = {group["group"]: group.get("cluster") for group in _idalloc("group", "list")}
    clusters = {cluster_of.get(name) for name in names} - {None}
    return names | {name for name, cluster in cluster_of.items() if cluster in clusters}


def _inventory() -> dict[str, Any]:
    """Accepted keys say who exists, whether or not they are up. The cache adds what it knows."""
    taken_at = datetime.now(timezone.utc).isoformat()
    fleet = Fleet(__opts__)
    keys, master_key = fleet.keys(), fleet.master_key()
    machines: dict[str, dict[str, Any]] = {
        minion: {"minion": minion} for minion in keys.get("minions", ())
    }
    for kind in ("grains", "pillar"):
        for minion, facts in __salt__[f"cache.{kind}"](tgt="*").items():
            if minion in machines and facts and "_errors" not in facts and INCOMPLETE not in facts:
                machines[minion][kind] = facts
    states = {"minions_pre": "pending", "minions_denied": "denied"}
    return {
        "taken_at": taken_at,
        "source": master_key and f"Salt master {master_key}",
        "partial": fleet.has_syndics(),
        "unaccepted_keys": {
            minion: state for section, state in states.items() for minion in keys.get(section, ())
        },
        "machines": list(machines.values()),
    }


def _flags(**options: object) -> list[str]:
    return flags(**{name: _text(value) for name, value in options.items() if value is not None})


def _text(value: object) -> str:
    """Undoes Salt's reading of arguments as YAML, by which minion `007` would become minion `7`."""
    if isinstance(value, str):
        return value
    words = [word for word in __opts__.get("arg", ()) if isinstance(word, str)]
    typed = {salt.utils.args.parse_kwarg(word)[1] or word for word in words}
    sources = [word for word in typed if repr(salt.utils.args.yamlify_arg(word)) == repr(value)]
    if len(sources) != 1:
        raise Error(f"Salt read an argument as {value!r}; quote it twice, like \"'007'\"", INVALID)
    return str(sources[0])
