"""Tells an etcd member who it is and whom to join. It never touches the member's data."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

__states__: dict[str, Callable[..., dict[str, Any]]]

Result = dict[str, Any]


def member(
    name: str, group: str, data_dir: str, peer_tls: bool = False, client_tls: bool = False
) -> Result:
    """Keep the variables of this member of `group` in the environment file `name`."""
    disk = _show_disk(name, group, data_dir)
    if disk["result"] is False:
        return disk
    found = __states__["idalloc.published"](name, "etcd", group)
    if not found["result"]:
        return found
    membership, settings = found["membership"], found["settings"]
    values, has_data = membership["etcd"], _has_data(settings, data_dir)
    if _is_established(membership) and not has_data:
        return _refuse(
            name,
            f"{values['name']} is a voter, and {data_dir} has no data. It must not vote without. "
            "`idalloc heal` gives its vote to a reserve",
        )

    # With data, `existing` has no effect until that data is lost. Then it founds nothing.
    state = "existing" if has_data else values["initial_cluster_state"]
    wanted = {"ETCD_INITIAL_CLUSTER_STATE": state}
    # An adopted member keeps its own settings. A disk that has moved finds none.
    has_settings = bool({"ETCD_NAME", "ETCD_ADVERTISE_CLIENT_URLS"} & set(settings))
    if not (has_data and has_settings and _value(settings, "ETCD_NAME") != values["name"]):
        wanted |= {
            "ETCD_NAME": values["name"],
            "ETCD_DATA_DIR": data_dir,
            "ETCD_INITIAL_CLUSTER": _with_scheme(values["initial_cluster"], peer_tls),
            "ETCD_INITIAL_ADVERTISE_PEER_URLS": _with_scheme(values["peer_url"], peer_tls),
            "ETCD_ADVERTISE_CLIENT_URLS": _with_scheme(values["client_url"], client_tls),
        }
    written = __states__["idalloc.settings"](name, wanted)
    return written | {"changes": disk["changes"] | written["changes"]}


def reserve(
    name: str, group: str, data_dir: str, service: str, peer_tls: bool, client_tls: bool
) -> Result:
    """Leave a reserve stopped, unless it turns out to have the disk of a voter."""
    disk = _show_disk(name, group, data_dir)
    if disk["result"] is False:
        return disk
    if not __states__["idalloc.published"](name, "etcd", group)["result"]:
        return disk | {"comment": "This member waits until `idalloc heal` needs it, and starts it"}
    written = member(name, group, data_dir, peer_tls, client_tls)
    return __states__["service.running"](service, enable=True) if written["result"] else written


def _show_disk(name: str, group: str, data_dir: str) -> Result:
    found = __states__["idalloc.settings_in"](name)
    if not found["result"]:
        return found
    settings, membership = found["settings"], found["groups"].get(group, {})
    stamp, directory, held = f"idalloc-{group}.stamp", Path(data_dir, "member"), None
    # etcd's files do not say which ID they have. With a stamp, they need not.
    if _has_data(settings, data_dir) and not (directory / stamp).exists():
        number = _value(settings, "ETCD_NAME").removeprefix(f"{group}-")
        if number.isdecimal() and membership.get("id") in (None, int(number)):
            held = int(number)
        elif _is_established(membership):
            held = membership["id"]
        elif membership:
            return _refuse(
                name,
                f"{data_dir} has the data of another member than {group}-{membership['id']}, "
                "perhaps because the package started etcd by itself. If that data is of no use, "
                "delete it",
            )
    return __states__["idalloc_disk.shown"](stamp, group, [str(directory)], held, mode=0o700)


def _is_established(membership: dict[str, Any]) -> bool:
    return membership.get("role") == "voter" and not membership["founder"]


def _has_data(settings: dict[str, str], data_dir: str) -> bool:
    return any(Path(_value(settings, "ETCD_WAL_DIR") or f"{data_dir}/member/wal").glob("*.wal"))


def _value(settings: dict[str, str], key: str) -> str:
    return settings.get(key, "").strip("\"'")


def _with_scheme(urls: str, tls: bool) -> str:
    return urls.replace("http://", "https://") if tls else urls


def _refuse(name: str, comment: str) -> Result:
    return {"name": name, "result": False, "changes": {}, "comment": comment}
