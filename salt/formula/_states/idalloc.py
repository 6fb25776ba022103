"""Writes what the `idalloc` pillar says. When in doubt, a state fails and leaves its file alone."""

import ipaddress
import os
import pwd
import re
import stat
from collections.abc import Callable
from pathlib import Path
from typing import Any

__context__: dict[str, Any]
__opts__: dict[str, Any]
__pillar__: dict[str, Any]
__states__: dict[str, Callable[..., dict[str, Any]]]

Result = dict[str, Any]

_DEBIAN_PLACEHOLDER = "replace this text with"
_PROPERTY = re.compile(r"\s*([^\s=:#!][^\s=:]*)\s*[=:]?\s*(.*?)\s*")
# The line in zoo.cfg that says how new its server list is.
_DYNAMIC_FILE = "dynamicConfigFile"
_VERSION_LINE = "# idalloc roster version "
# The four-letter words with which idalloc asks a server.
_WORDS = ("srvr", "mntr", "conf")
_WHITELIST = "4lw.commands.whitelist"
# The files beside zoo.cfg in which a site sets JVM flags.
_JAVA_FILES = ("environment", "java.env", "zookeeper-env.sh")


class _Refusal(Exception):
    pass


def id_file(name: str, group: str, user: str | None = None, config: str | None = None) -> Result:
    """Keep the file `name` holding this minion's ID in `group`. Never replaces the ID of data.

    `config` is the zoo.cfg, if the file is ZooKeeper's.
    """

    def write() -> Result:
        disk = _show_disk(name, group, user, config)
        if disk["result"] is False or (disk["result"] is None and not _has_id(group)):
            return disk | {"name": name}
        wanted, text = _membership(group)["id"], _read(name)
        # ZooKeeper reads the first line, untrimmed, as a decimal number.
        if re.match(rf"\+?0*{wanted}\r?(\n|$)", text):
            return _unchanged(name, f"{name} holds ID {wanted}") | {"changes": disk["changes"]}
        # The master accepts a disk with another ID only if that is left over from lost data.
        if _id_in(name) not in (None, wanted) and not disk.get("is_checked"):
            raise _Refusal(
                f"{name} holds {text.strip()!r}, but this minion has ID {wanted} in group {group}. "
                "Adopt the running IDs with `idalloc import`"
            )
        # The ID is of use before the program is installed, which is what creates its user.
        owner = user if user is None or _is_user(user) else None
        result = __states__["file.managed"](name, contents=f"{wanted}\n", user=owner, makedirs=True)
        if owner != user:
            result["warnings"] = [f"There is no user {user} yet, so {name} does not belong to it"]
        return result

    return _attempt(name, write)


def settings_in(name: str) -> Result:
    """For the formula's other states: the result has the `settings` in the file `name`, and the
    pillar's `groups`."""

    def read() -> Result:
        settings = _settings(_read(name).splitlines())
        groups = _pillar().get("idalloc", {})
        return _unchanged(name, f"{name} was read") | {"settings": settings, "groups": groups}

    return _attempt(name, read)


def published(name: str, kind: str, group: str | None = None) -> Result:
    """Fail unless the pillar has ready-made values for `kind`, in `group` or else in one group.

    For the formula's other states, the result has that `membership`, and the `settings` in the
    file `name`.
    """

    def find() -> Result:
        groups = [key for key, own in _pillar().get("idalloc", {}).items() if kind in own]
        if group is None and len(groups) != 1:
            raise _Refusal(
                f"The pillar has values for {kind} in {len(groups)} groups. With none, "
                f"`idalloc status` says why; with several, name one in idalloc_{kind}:group"
                + "".join(f". {why}" for why in _pillar().get("idalloc_unavailable", {}).values())
            )
        chosen = groups[0] if group is None else group
        membership = _membership(chosen) | {"group": chosen}
        if kind not in membership:
            raise _Refusal(
                f"Group {chosen} has no values for this minion; `idalloc explain` says why"
            )
        found = {"membership": membership, "settings": _settings(_read(name).splitlines())}
        return _unchanged(name, f"Group {chosen} has values for {kind}") | found

    return _attempt(name, find)


def settings(name: str, values: dict[str, Any]) -> Result:
    """Keep these `KEY=VALUE` lines in the file `name`, and leave its other lines alone."""

    def write() -> Result:
        lines, new = _read(name).splitlines(), [f"{key}={value}" for key, value in values.items()]
        old = [line for line in lines if _property(line)[0] in values]
        return _write_lines(name, [*(line for line in lines if line not in old), *new], old, new)

    return _attempt(name, write)


def zookeeper_data_dir(name: str, config: str) -> Result:
    """Fail if the zoo.cfg `config` makes ZooKeeper read another `myid` than the one in `name`."""

    def check() -> Result:
        in_use = _settings(_read(config).splitlines()).get("dataDir", name)
        if Path(in_use, "myid").resolve() != Path(name, "myid").resolve():
            raise _Refusal(
                f"{config} has dataDir={in_use}, so ZooKeeper does not read the myid in {name}. "
                "Correct dataDir, or the pillar key idalloc_zookeeper:data_dir"
            )
        return _unchanged(name, f"ZooKeeper reads the myid in {name}")

    return _attempt(name, check)


def zookeeper_servers(name: str, group: str, user: str | None = None) -> Result:
    """Keep the `server.N` lines of the zoo.cfg `name` as `group` publishes them, and no others.

    In a dynamic group this ends once ZooKeeper, which runs as `user`, has taken the list over.
    """

    def write() -> Result:
        membership, lines = _membership(group), _read(name).splitlines()
        properties = _settings(lines)
        needed = {}
        if membership.get("membership") == "dynamic":
            _ensure_writable(Path(name).parent, user)
            if dynamic_file := properties.get(_DYNAMIC_FILE):
                own_list = str(Path(name).parent / dynamic_file)
                if not _is_of_no_use(own_list, group):
                    return _follow_moves(own_list, membership)
            needed = {"reconfigEnabled": "true", "standaloneEnabled": "false"}
        else:
            _ensure_static(name, group, properties)
        servers, version = _servers(group), membership.get("roster_version", 0)
        if sum(not server.endswith(":observer") for server in servers) == 1:
            needed["standaloneEnabled"] = "false"
        _ensure_plain_quorum(name, properties)
        if set(servers) != {line for line in lines if line.startswith("server.")}:
            _ensure_not_older(name, lines, version)
        version = max(version, _written_version(lines))
        own = [f"{key}={value}" for key, value in needed.items()]
        own += [f"{_VERSION_LINE}{version}"] if version else []
        old = [line for line in lines if _is_own(line) or _property(line)[0] in needed]
        kept = [line for line in lines if line not in old]
        return _write_lines(name, [*kept, *own, *servers], old, own + servers)

    return _attempt(name, write)


def zookeeper_settings(name: str) -> Result:
    """Keep in the zoo.cfg `name` what makes an empty server safe, and lets idalloc ask it."""

    def write() -> Result:
        own = _settings(_read(name).splitlines()).get(_WHITELIST)
        # A line in zoo.cfg overrides a JVM flag, so it must have that flag's words too.
        flags = "".join(_read(str(Path(name).with_name(file))) for file in _JAVA_FILES)
        flag = re.findall(rf"^[^#\n]*-Dzookeeper\.{_WHITELIST}=([\w,*]+)", flags, re.MULTILINE)
        words = [word.strip() for word in (own or ",".join(flag)).split(",") if word.strip()]
        lacking = [] if "*" in words else [word for word in _WORDS if word not in words]
        wanted = {"db.autocreate": "false"}
        if lacking or not own:
            wanted[_WHITELIST] = ",".join(words + lacking)
        return settings(name, wanted)

    return _attempt(name, write)


def zookeeper_initialize(
    name: str, group: str, user: str | None = None, config: str | None = None
) -> Result:
    """Keep ZooKeeper's `initialize` marker for the data directory `name` only for a new founder.

    The marker lets a server vote with no data. ZooKeeper deletes it when it starts, and looks for
    it in `dataLogDir` if the zoo.cfg `config` sets that.
    """

    def write() -> Result:
        log_dir = _log_dir(name, config)
        # From the first start on, the stamp must be lost if the log is, or a founder starts twice.
        if "stamp_hash" in _membership(group) and not __opts__["test"]:
            data = log_dir / "version-2"
            if not data.is_dir():
                __states__["file.directory"](str(data), user=user, makedirs=True)
            disk = _show_disk(f"{name}/myid", group, user, config)
            if not disk["result"]:
                return disk
        marker = str(log_dir / "initialize")
        has_data = any(Path(name).glob("version-2/snapshot.*"))
        if _membership(group).get("founder") and not has_data:
            return __states__["file.managed"](marker, user=user, replace=False, makedirs=True)
        return __states__["file.absent"](marker)

    return _attempt(name, write)


def _show_disk(id_path: str, group: str, user: str | None, config: str | None) -> Result:
    """The stamp is beside the ID file, until ZooKeeper has a directory for its data."""
    file = Path(id_path)
    places = [_log_dir(str(file.parent), config) / "version-2", file.parent / "version-2"]
    directories = [str(place) for place in [*places, file.parent]]
    held = _id_in(id_path)
    return __states__["idalloc_disk.shown"](f"{file.name}.stamp", group, directories, held, user)


def _id_in(name: str) -> int | None:
    text = _read(name).strip()
    if not text or text.startswith(_DEBIAN_PLACEHOLDER):
        return None
    if not (number := re.match(r"\+?([0-9]{1,10})\s*(\n|$)", text)):
        raise _Refusal(
            f"{name} holds {text[:40]!r}, which is no ID. Write the ID of its data there, "
            "and adopt that with `idalloc import`"
        )
    return int(number[1])


def _log_dir(data_dir: str, config: str | None) -> Path:
    properties = _settings(_read(config).splitlines()) if config else {}
    return Path(properties.get("dataLogDir", data_dir))


def _is_user(user: str | int) -> bool:
    try:
        return isinstance(user, int) or bool(pwd.getpwnam(user))
    except KeyError:
        return False


def _is_of_no_use(name: str, group: str) -> bool:
    """Whether an observer cannot find the ensemble with ZooKeeper's own list, the file `name`.

    It has a new ID, or all the voters have changed. A voter's list is never replaced.
    """
    listed, published = _settings(_read(name).splitlines()), _settings(_servers(group))
    own = f"server.{_membership(group)['id']}"
    voters = {key for key, value in published.items() if not value.endswith(":observer")}
    return own not in voters and (own not in listed or voters.isdisjoint(listed))


def _follow_moves(name: str, membership: dict[str, Any]) -> Result:
    """Gives ZooKeeper's own list the members' new addresses. Who votes is never changed here.

    A server cannot start at another address than that of its own line. And it learns nothing from
    a leader that it looks for at an old address.
    """
    addresses = {f"server.{member['id']}": member["address"] for member in membership["members"]}
    lines = _read(name).splitlines()
    moved = [_at_address(line, addresses.get(_property(line)[0])) for line in lines]
    if moved == lines:
        return _unchanged(name, f"ZooKeeper keeps its own server list in {name}")
    return _write_lines(name, moved, lines, moved)


def _at_address(line: str, address: str | None) -> str:
    key, value = _property(line)
    hosts = [peer.rsplit(":", 3)[0] for peer in value.split(";")[0].split("|")]
    # Of several addresses, nothing says which one has moved.
    if not address or len(hosts) > 1 or _canonical(hosts[0]) == _canonical(address):
        return line
    host = f"[{address}]" if ":" in address else address
    return f"{key}=" + re.sub(rf"(^|;){re.escape(hosts[0])}:", rf"\g<1>{host}:", value)


def _canonical(host: str) -> str:
    """Java spells IPv6 addresses in full."""
    try:
        return str(ipaddress.ip_address(host.strip("[]")))
    except ValueError:
        return host.lower()


def _is_own(line: str) -> bool:
    key = _property(line)[0]
    return line.startswith(_VERSION_LINE) or key.startswith("server.") or key == _DYNAMIC_FILE


def _write_lines(name: str, lines: list[str], old: list[str], new: list[str]) -> Result:
    """Makes `lines` the whole file, unless its `old` lines are the `new` ones already."""
    if sorted(old) == sorted(new):
        return _unchanged(name, f"{name} is as published")
    # As bytes, so that comments in any encoding stay as they are.
    contents = "\n".join([*lines, ""]).encode(errors="surrogateescape")
    result = __states__["file.managed"](name, contents=contents, show_changes=False)
    # A diff would show the lines around these, and zoo.cfg may hold passwords.
    return result | {"changes": {"old": old, "new": new} if result["changes"] else {}}


def _pillar() -> dict[str, Any]:
    """Showing the disk brings a newer pillar, in which the minion may have another ID."""
    pillar: dict[str, Any] = __context__.get("idalloc.pillar", __pillar__)
    return pillar


def _has_id(group: str) -> bool:
    return type(_pillar().get("idalloc", {}).get(str(group), {}).get("id")) is int


def _membership(group: str) -> dict[str, Any]:
    # `state.single` and `force=True` run in spite of pillar errors.
    if "_errors" in _pillar():
        raise _Refusal("The pillar has errors, so it cannot be trusted")
    membership: dict[str, Any] = _pillar().get("idalloc", {}).get(str(group), {})
    if not _has_id(group):
        if reason := _pillar().get("idalloc_unavailable", {}).get(str(group)):
            raise _Refusal(f"The pillar has no ID in group {group}: {reason}")
        raise _Refusal(f"The pillar has no ID in group {group}; `idalloc explain` says why")
    return membership


def _servers(group: str) -> list[str]:
    membership = _membership(group)
    if membership.get("ready") is False and membership.get("membership") == "dynamic":
        raise _Refusal(
            f"Group {group} has no server list for this minion until all of its voters have "
            "arrived and `idalloc heal` has admitted it. The healer then starts it"
        )
    if membership.get("ready") is False:
        raise _Refusal(f"Group {group} has no server list until all of its voters have arrived")
    if not membership.get("zookeeper", {}).get("servers"):
        raise _Refusal(f"Group {group} has no server list: it needs `kind: zookeeper` and `voters`")
    return list(membership["zookeeper"]["servers"])


def _ensure_static(name: str, group: str, properties: dict[str, str]) -> None:
    if properties.get("reconfigEnabled", "").lower() == "true" or _DYNAMIC_FILE in properties:
        raise _Refusal(
            f"{name} has reconfigEnabled or dynamicConfigFile, so ZooKeeper owns its server list. "
            f"Run `idalloc group set {group} --membership dynamic`"
        )


def _ensure_writable(directory: Path, user: str | None) -> None:
    """ZooKeeper only logs it if it cannot save a new list, and then restarts with an old one."""
    try:
        account = pwd.getpwnam(user or "root")
    except KeyError:
        raise _Refusal(f"There is no user {user}; install ZooKeeper first") from None
    found = directory.stat()
    groups = os.getgrouplist(account.pw_name, account.pw_gid)
    may_as_group = found.st_gid in groups and found.st_mode & stat.S_IWGRP
    if account.pw_uid not in (0, found.st_uid) and not may_as_group:
        raise _Refusal(
            f"ZooKeeper saves its server list in {directory}, and user {user} cannot write there. "
            "Keep zoo.cfg in a directory that belongs to that user"
        )


def _ensure_not_older(name: str, lines: list[str], version: int) -> None:
    """Two voters that go back to an old list can form a second ensemble."""
    if _written_version(lines) > version:
        raise _Refusal(
            f"{name} has a newer server list than the pillar. The pillar is stale, or the table "
            "was restored from a backup: then give this file to `idalloc import --overwrite`. "
            f"If the pillar is right, delete the line `{_VERSION_LINE}...`"
        )


def _written_version(lines: list[str]) -> int:
    matches = (re.fullmatch(rf"{_VERSION_LINE}([0-9]+)\s*", line) for line in lines)
    return max((int(match[1]) for match in matches if match), default=0)


def _ensure_plain_quorum(name: str, properties: dict[str, str]) -> None:
    if any(key.startswith(("group.", "weight.")) for key in properties):
        raise _Refusal(f"{name} has hierarchical quorums, and a roster counts plain majorities")
    if not {"clientPort", "secureClientPort"} & set(properties):
        raise _Refusal(f"{name} is missing or sets no clientPort, and the server lines carry none")


def _settings(lines: list[str]) -> dict[str, str]:
    return dict(map(_property, lines))


def _property(line: str) -> tuple[str, str]:
    match = _PROPERTY.fullmatch(line)
    return (match[1], match[2]) if match else ("", "")


def _read(name: str) -> str:
    try:
        return Path(name).read_bytes().decode(errors="surrogateescape")
    except FileNotFoundError:
        return ""


def _unchanged(name: str, comment: str) -> Result:
    return {"name": name, "result": True, "changes": {}, "comment": comment}


def _attempt(name: str, write: Callable[[], Result]) -> Result:
    try:
        return write()
    except (_Refusal, OSError) as refusal:
        return _unchanged(name, str(refusal)) | {"result": False}
