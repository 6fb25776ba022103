"""Writes what the `idalloc` pillar says. When in doubt, a state fails and leaves its file alone."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

__pillar__: dict[str, Any]
__states__: dict[str, Callable[..., dict[str, Any]]]

Result = dict[str, Any]

_DEBIAN_PLACEHOLDER = "replace this text with"
_PROPERTY = re.compile(r"\s*([^\s=:#!][^\s=:]*)\s*[=:]?\s*(.*?)\s*")


class _Refusal(Exception):
    pass


def id_file(name: str, group: str, user: str | None = None) -> Result:
    """Keep the file `name` holding this minion's ID in `group`. Never replaces another ID."""

    def write() -> Result:
        wanted, text = _membership(group)["id"], _read(name)
        held = text.strip()
        # ZooKeeper reads the first line, untrimmed, as a decimal number.
        if re.match(rf"\+?0*{wanted}\r?(\n|$)", text):
            return _unchanged(name, f"{name} holds ID {wanted}")
        if held not in ("", str(wanted)) and not held.startswith(_DEBIAN_PLACEHOLDER):
            raise _Refusal(
                f"{name} holds {held[:40]!r}, but this minion has ID {wanted} in group {group}. "
                "Adopt the running IDs with `idalloc import`, or remove the file with its data"
            )
        return __states__["file.managed"](name, contents=f"{wanted}\n", user=user, makedirs=True)

    return _attempt(name, write)


def zookeeper_servers(name: str, group: str) -> Result:
    """Keep the `server.N` lines of the zoo.cfg `name` as `group` publishes them, and no others."""

    def write() -> Result:
        servers, lines = _servers(group), _read(name).splitlines()
        settings = dict(map(_property, lines))
        _ensure_static(name, settings)
        listed = [line for line in lines if _property(line)[0].startswith("server.")]
        if listed == servers:
            return _unchanged(name, f"{name} lists the servers of group {group}")
        kept = [line for line in lines if line not in listed]
        # As bytes, so that comments in any encoding stay as they are.
        contents = "\n".join([*kept, *servers, ""]).encode(errors="surrogateescape")
        result = __states__["file.managed"](name, contents=contents, show_changes=False)
        # A diff would show the lines around these, and zoo.cfg may hold passwords.
        return result | {"changes": {"old": listed, "new": servers} if result["changes"] else {}}

    return _attempt(name, write)


def zookeeper_initialize(name: str, group: str, user: str | None = None) -> Result:
    """Keep ZooKeeper's `initialize` marker in the data directory `name` only for a new founder.

    The marker lets a server vote with no data. ZooKeeper deletes it when it starts.
    """

    def write() -> Result:
        marker = str(Path(name, "initialize"))
        has_data = any(Path(name).glob("version-2/snapshot.*"))
        if _membership(group).get("founder") and not has_data:
            return __states__["file.managed"](marker, user=user, replace=False)
        return __states__["file.absent"](marker)

    return _attempt(name, write)


def _membership(group: str) -> dict[str, Any]:
    # `state.single` and `force=True` run in spite of pillar errors.
    if "_errors" in __pillar__:
        raise _Refusal("The pillar has errors, so it cannot be trusted")
    membership: dict[str, Any] = __pillar__.get("idalloc", {}).get(str(group), {})
    if type(membership.get("id")) is not int:
        if reason := __pillar__.get("idalloc_unavailable", {}).get(str(group)):
            raise _Refusal(f"The pillar has no ID in group {group}: {reason}")
        raise _Refusal(f"The pillar has no ID in group {group}; `idalloc explain` says why")
    return membership


def _servers(group: str) -> list[str]:
    membership = _membership(group)
    if membership.get("ready") is False:
        raise _Refusal(f"Group {group} has no server list until all of its voters have arrived")
    if not membership.get("zookeeper", {}).get("servers"):
        raise _Refusal(f"Group {group} has no server list: it needs `kind: zookeeper` and `voters`")
    return list(membership["zookeeper"]["servers"])


def _ensure_static(name: str, settings: dict[str, str]) -> None:
    if settings.get("reconfigEnabled", "").lower() == "true" or "dynamicConfigFile" in settings:
        raise _Refusal(
            f"{name} has reconfigEnabled or dynamicConfigFile, so ZooKeeper owns its server list. "
            "`idalloc roster step` prints the reconfig command to use"
        )
    if any(key.startswith(("group.", "weight.")) for key in settings):
        raise _Refusal(f"{name} has hierarchical quorums, and a roster counts plain majorities")
    if not {"clientPort", "secureClientPort"} & set(settings):
        raise _Refusal(f"{name} is missing or sets no clientPort, and the server lines carry none")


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
