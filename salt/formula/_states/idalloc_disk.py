"""Shows the master which disk this minion has, so that an ID stays with its data.

A stamp is a random value in a file beside the data. A grain could not carry it: grains are read
when the minion starts, and a disk may be wiped or mounted later. So this makes a pillar request of
its own, and the formula's other states go by the answer.
"""

import contextlib
import hashlib
import os
import pwd
import secrets
import tempfile
from pathlib import Path
from typing import Any

import salt.exceptions
import salt.pillar

__context__: dict[str, Any]
__grains__: dict[str, Any]
__opts__: dict[str, Any]
__pillar__: dict[str, Any]

Result = dict[str, Any]

# The other modules look here for the pillar that has replaced the one of this run.
_FRESH_PILLAR = "idalloc.pillar"


def shown(
    name: str,
    group: str,
    directories: list[str],
    held: int | None = None,
    user: str | int | None = None,
    mode: int = 0o755,
    always: bool = False,
) -> Result:
    """Fail unless the master gives this disk an ID in `group`. `held` is the ID that it has now.

    The stamp is the file `name` in the first of `directories` that exists. If none does, the last
    is made, with `user` and `mode`. The result `is_checked` if the master knows this disk.
    Such a disk is shown again only with `always`, which makes sure that the pillar is not stale.
    """
    try:
        return _show(name, str(group), [Path(it) for it in directories], held, user, mode, always)
    except (OSError, salt.exceptions.SaltClientError) as error:
        return _result(name, False, f"The disk cannot be shown to the master: {error}")


def _show(
    name: str,
    group: str,
    directories: list[Path],
    held: int | None,
    user: str | int | None,
    mode: int,
    always: bool,
) -> Result:
    pillar = __context__.get(_FRESH_PILLAR, __pillar__)
    own = pillar.get("idalloc", {}).get(group, {})
    found = next((place / name for place in directories if (place / name).exists()), None)
    may_get_id = not own and (found or group in pillar.get("idalloc_unavailable", {}))
    has_master = __opts__["file_client"] != "local" and "_errors" not in pillar
    if not has_master or not ("stamp_hash" in own or may_get_id):
        return _result(name, True, "There is nobody to show the disk to")

    stamp = found.read_text(errors="replace").strip() if found else secrets.token_hex(16)
    is_known = own.get("stamp_hash") == _hash(stamp) and held in (None, own["id"])
    if __opts__["test"]:
        comment = "The master knows this disk" if is_known else "The disk would be shown"
        return _result(name, True if is_known else None, comment) | {"is_checked": is_known}

    # The stamp is on the disk before the master has it, so that no crash can part the two.
    home = next((place for place in directories if place.is_dir()), directories[-1])
    if found != home / name:
        _make_directory(home, user, mode)
        _write(home / name, stamp)
        if found:
            found.unlink()
    _leave_link(directories[-1] / name, home / name)
    if is_known and not always:
        return _result(name, True, "The master knows this disk") | {"is_checked": True}

    answer = _ask_master([group, {"stamp": stamp, "id": held}])
    fresh = answer.get("idalloc", {}).get(group, {})
    if "_errors" in answer:
        return _result(name, False, "; ".join(answer["_errors"]))
    if fresh.get("stamp_hash") != _hash(stamp):
        reason = answer.get("idalloc_unavailable", {}).get(group)
        if reason and not found:
            for place in (home, directories[-1]):
                (place / name).unlink(missing_ok=True)
        reason = reason or "`idalloc explain` says why"
        return _result(name, False, f"This disk gets no ID in group {group}: {reason}")
    __context__[_FRESH_PILLAR] = answer
    changes = {} if is_known else {"disk": f"has ID {fresh['id']} in group {group}"}
    return _result(name, True, "The disk was shown") | {"changes": changes, "is_checked": True}


def _ask_master(disk: list[Any]) -> dict[str, Any]:
    request = salt.pillar.get_pillar(
        __opts__,
        dict(__grains__),
        __opts__["id"],
        pillarenv=__opts__.get("pillarenv"),
        extra_minion_data={"idalloc_disk": disk},
        clean_cache=True,
    )
    return dict(request.compile_pillar())


def _hash(stamp: str) -> str:
    return hashlib.sha256(stamp.encode()).hexdigest()[:32]


def _make_directory(path: Path, user: str | int | None, mode: int) -> None:
    """The server must be able to write there. Without its user, that is the parent's owner."""
    if path.is_dir():
        return
    _make_directory(path.parent, user, mode)
    parent = path.parent.stat()
    owner = (parent.st_uid, parent.st_gid)
    with contextlib.suppress(KeyError):
        if user is not None:
            account = pwd.getpwuid(user) if isinstance(user, int) else pwd.getpwnam(user)
            owner = (account.pw_uid, account.pw_gid)
    path.mkdir(mode)
    with contextlib.suppress(PermissionError):
        os.chown(path, *owner)


def _write(path: Path, stamp: str) -> None:
    """Writes the file in one step that survives a power cut."""
    owner = path.parent.stat()
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as draft:
        draft.write(f"{stamp}\n")
        draft.flush()
        os.fchmod(draft.fileno(), 0o640)
        with contextlib.suppress(PermissionError):
            os.fchown(draft.fileno(), owner.st_uid, owner.st_gid)
        os.fsync(draft.fileno())
    Path(draft.name).replace(path)
    directory = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(directory)
    finally:
        os.close(directory)


def _leave_link(link: Path, stamp: Path) -> None:
    """`idalloc assign --write` looks only near the ID file, and needs a link to any other place."""
    is_far = link.parent.is_dir() and not stamp.resolve().is_relative_to(link.parent.resolve())
    if is_far and link.resolve() != stamp.resolve():
        link.unlink(missing_ok=True)
        link.symlink_to(stamp)


def _result(name: str, result: bool | None, comment: str) -> Result:
    return {"name": name, "result": result, "changes": {}, "comment": comment}
