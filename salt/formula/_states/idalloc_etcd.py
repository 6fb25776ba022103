"""Tells an etcd member who it is and whom to join. It never deletes the member's data."""

import contextlib
import fcntl
import re
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

__opts__: dict[str, Any]
__salt__: dict[str, Callable[..., Any]]
__states__: dict[str, Callable[..., dict[str, Any]]]

Result = dict[str, Any]

# Old data is renamed to its own name, this, and the time.
_ASIDE = ".dismissed-"
# A member that fails again and again must not fill its disk with copies.
_MAX_COPIES = 5
_CONFIG_FILE = re.compile(r"""\bETCD_CONFIG_FILE=["']?[^\s"']|(^|[\s"'=])--?config-file\b""")


def member(
    name: str,
    group: str,
    data_dir: str,
    peer_tls: bool = False,
    client_tls: bool = False,
    service: str = "etcd",
) -> Result:
    """Keep the variables of this member of `group` in the environment file `name`.

    A dismissed member has none. Its old data is moved aside, so that it can join again.
    """
    disk = _show_disk(name, group, data_dir, service)
    if disk["result"] is False:
        return disk
    if _is_dismissed(name, group):
        return _clear(name, data_dir)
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
    disk = _show_disk(name, group, data_dir, service)
    if disk["result"] is False:
        return disk
    if _is_dismissed(name, group):
        return _clear(name, data_dir)
    if not __states__["idalloc.published"](name, "etcd", group)["result"]:
        return disk | {"comment": "This member waits until `idalloc heal` needs it, and starts it"}
    written = member(name, group, data_dir, peer_tls, client_tls, service)
    return __states__["service.running"](service, enable=True) if written["result"] else written


def _show_disk(name: str, group: str, data_dir: str, service: str) -> Result:
    found = __states__["idalloc.settings_in"](name)
    if not found["result"]:
        return found
    settings, membership = found["settings"], found["groups"].get(group, {})
    if place := _place_of_config_file(name, settings, service):
        return _refuse(
            name,
            f"{place} gives etcd a configuration file, so etcd ignores the variables that this "
            f"state writes. Move that file's settings to {name} as variables, and remove "
            "ETCD_CONFIG_FILE and --config-file",
        )
    has_data, is_dismissed = _has_data(settings, data_dir), bool(membership.get("dismissed"))
    stamp, directory, held = f"idalloc-{group}.stamp", Path(data_dir, "member"), None
    # etcd's files do not say which ID they have. With a stamp, they need not.
    if has_data and not (directory / stamp).exists():
        number = _value(settings, "ETCD_NAME").removeprefix(f"{group}-")
        if number.isdecimal() and membership.get("id") in (None, int(number)):
            held = int(number)
        elif _is_established(membership) or is_dismissed:
            held = membership["id"]
        elif membership:
            return _refuse(
                name,
                f"{data_dir} has the data of another member than {group}-{membership['id']}, "
                "perhaps because the package started etcd by itself. If that data is of no use, "
                "delete it",
            )
    # A stale pillar may say `dismissed` of a member that votes again.
    return __states__["idalloc_disk.shown"](
        stamp, group, [str(directory)], held, mode=0o700, always=is_dismissed and has_data
    )


def _place_of_config_file(name: str, settings: dict[str, str], service: str) -> str | None:
    """Where etcd is told to read a configuration file, which overrides all else."""
    unit = __salt__["service.show"](service) if "service.show" in __salt__ else {}
    places = {
        name: " ".join(f"{key}={value}" for key, value in settings.items()),
        f"The service {service}": f"{unit.get('Environment')} {unit.get('ExecStart')}",
    }
    return next((place for place, text in places.items() if _CONFIG_FILE.search(text)), None)


def _is_dismissed(name: str, group: str) -> bool:
    """Showing the disk may have brought a newer pillar, so this looks again."""
    groups = __states__["idalloc.settings_in"](name).get("groups", {})
    return bool(groups.get(group, {}).get("dismissed"))


def _clear(name: str, data_dir: str) -> Result:
    """Renames the data of a dismissed member. The stamp stays, so the disk keeps its ID."""
    # With `new` and no data, a founder that someone starts could found a second cluster.
    written = __states__["idalloc.settings"](name, {"ETCD_INITIAL_CLUSTER_STATE": "existing"})
    if written["result"] is False:
        return written
    settings = __states__["idalloc.settings_in"](name)["settings"]
    if not _has_data(settings, data_dir):
        return written | {"comment": "This member is dismissed, and can join again when needed"}

    # The log goes last. As long as it is there, the next run finishes the work.
    snapshots, log = Path(data_dir, "member/snap"), _log_dir(settings, data_dir)
    copies = list(log.parent.glob(f"{log.name}{_ASIDE}*"))
    if len(copies) >= _MAX_COPIES:
        return _refuse(
            name,
            f"This member is dismissed, and has {len(copies)} copies of old data already. Find out "
            f"why it keeps failing, and delete some of {snapshots}{_ASIDE}* and {log}{_ASIDE}*",
        )
    suffix = _ASIDE + time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())
    moves = {old: old.with_name(old.name + suffix) for old in (snapshots, log) if old.exists()}
    try:
        with _locks_of_server(snapshots, log):
            if not __opts__["test"]:
                for old, new in moves.items():
                    old.rename(new)
    except BlockingIOError:
        return _refuse(
            name, f"This member is dismissed, but etcd still runs on {data_dir}. Stop it"
        )
    except OSError as error:
        return _refuse(name, f"The old data of this dismissed member cannot be moved: {error}")
    moved = {"moved": {str(old): str(new) for old, new in moves.items()}}
    return written | {
        "result": None if __opts__["test"] else True,
        "changes": written["changes"] | moved,
        "comment": "This member is dismissed, so its old data goes aside. You may delete that",
    }


@contextlib.contextmanager
def _locks_of_server(snapshots: Path, log: Path) -> Iterator[None]:
    """Takes the locks that a running etcd holds, whatever has started it."""
    at_once = fcntl.LOCK_EX | fcntl.LOCK_NB
    with contextlib.ExitStack() as files:
        for file in snapshots.glob("db"):
            fcntl.flock(files.enter_context(file.open("r+b")), at_once)
        for file in log.glob("*.wal"):
            fcntl.lockf(files.enter_context(file.open("r+b")), at_once)
        yield


def _is_established(membership: dict[str, Any]) -> bool:
    return membership.get("role") == "voter" and not membership["founder"]


def _has_data(settings: dict[str, str], data_dir: str) -> bool:
    return any(_log_dir(settings, data_dir).glob("*.wal"))


def _log_dir(settings: dict[str, str], data_dir: str) -> Path:
    return Path(_value(settings, "ETCD_WAL_DIR") or f"{data_dir}/member/wal")


def _value(settings: dict[str, str], key: str) -> str:
    return settings.get(key, "").strip("\"'")


def _with_scheme(urls: str, tls: bool) -> str:
    return urls.replace("http://", "https://") if tls else urls


def _refuse(name: str, comment: str) -> Result:
    return {"name": name, "result": False, "changes": {}, "comment": comment}
