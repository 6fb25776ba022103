"""Changes idalloc's table from the master, and tells the minions that are affected.

The binary and the store are those of the master's `idalloc` ext_pillar entry. Every function
returns `result`; on failure also `comment`, and idalloc's exit status as `retcode`.
"""

import logging
import time
from collections.abc import Callable
from datetime import datetime, timezone
from typing import Any

import salt.utils.args

from saltext.idalloc.command import INVALID, REFUSED, VERSION, Command, Error, flags
from saltext.idalloc.completeness import INCOMPLETE
from saltext.idalloc.fleet import Fleet
from saltext.idalloc.hosts import Hosts

__context__: dict[str, Any]
__opts__: dict[str, Any]
__salt__: dict[str, Callable[..., Any]]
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
        command = _command()
        options += flags(inventory_cmd=command.inventory_cmd, name_from=command.name_from)
        options += flags(source=command.source)
        time.sleep(delay)
        try:
            report = _idalloc("reconcile", "--inventory=-", *options, stdin=_inventory())
        except Error as error:
            if not error.document:
                raise
            # One group was refused or full, and the rest of the pass has committed.
            report = error.document | _failure(error)
        changes = [change for kind in _RECONCILE_CHANGES for change in report[kind]]
        return dict(report, refreshed=[] if test else _refresh(changes))

    return _report(work)


def heal(
    group: str | None = None,
    sls: str | None = None,
    service: str | None = None,
    wait: int = _WAIT_SECONDS,
    test: bool = False,
) -> Report:
    """Reconcile, and then do all that is safe for `group`, or for each group with `heal: auto`.

    It is made to be scheduled. Each action fires the event ``idalloc/heal/GROUP/ACTION``. The
    other arguments are those of `rollout`.

    CLI Example: ``salt-run idalloc.heal``
    """
    # An inventory that is refused must not keep a dead voter in its place.
    reconciled = reconcile(group, test=test)
    report = _report(lambda: _heal(group, None, sls, service, wait, test))
    report["reconciled"] = reconciled
    if report["result"] and not reconciled["result"]:
        report |= _failure(Error(f"reconcile: {reconciled['comment']}", reconciled["retcode"]))
        __context__["retcode"] = report["retcode"]
    if not report["result"]:
        # A schedule shows its result to nobody.
        log.warning("idalloc heal: %s", report["comment"])
    return report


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
        idalloc.KIND.config and KIND, for the group's kind.
    wait
        The seconds that a member may take to come back.

    CLI Example: ``salt-run idalloc.rollout zk``
    """
    done: list[str] = []

    def work() -> Report:
        (healed,) = _heal(group, remove, sls, service, wait, test)["groups"]
        done.extend(action["message"] for action in healed["actions"] if not test)
        problem = "\n".join(healed["problems"])
        if healed["roster"] is None:
            raise Error(problem, healed["status"])
        if healed["refused"]:
            raise Error(problem, REFUSED)
        # In a dry run, the work that is left to do is no problem.
        if not healed["healthy"] and not test:
            hint = f"correct that, then run `salt-run idalloc.rollout {_text(group)}` again"
            raise Error(f"{problem}\nhint: {hint}")
        keys = ("voters", "settled", "next") if test else ("voters", "observers")
        return {key: healed["roster"][key] for key in keys}

    return _report(work) | {"done": done}


def _heal(
    group: str | None,
    remove: str | None,
    sls: str | None,
    service: str | None,
    wait: int,
    test: bool,
) -> Report:
    def tell(action: Report) -> None:
        if not test:
            # The lowest level that reaches the terminal and the master's log by default.
            log.warning("idalloc heal %s: %s", action["group"], action["message"])
            __salt__["event.send"](f"idalloc/heal/{action['group']}/{action['action']}", action)

    if not isinstance(wait, int | float):
        raise Error(f"wait takes a number of seconds, not {wait!r}", INVALID)
    command = _command()
    hosts = Hosts(Fleet(__opts__), tell, sls, service, wait, command.kafka_tool)
    words = ["heal", "--salt-runner", *_flags(group=group, remove=remove)]
    words += flags(wait=f"{wait}s", dry_run=test)
    # Between two requests it may wait for a member, and then for the roster to settle.
    patience = 2 * wait + 120
    try:
        report = command.serve(*words, carry_out=hosts.carry_out, actor=_actor(), patience=patience)
    except Error as error:
        if not error.document:
            raise
        report = error.document | _failure(error) | {"comment": _problems(error.document)}
    if not test:
        _refresh([action for healed in report["groups"] for action in healed["actions"]])
    return dict(report)


def _problems(report: Report) -> str:
    lines = [
        f"{group['group']}: {line}" for group in report["groups"] for line in group["problems"]
    ]
    return "\n".join(lines)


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
