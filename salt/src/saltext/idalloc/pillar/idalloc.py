"""Gives each minion its IDs and its peers, under the pillar key `idalloc`.

.. code-block:: yaml

    ext_pillar:
      - idalloc: {binary: /usr/bin/idalloc, store: /var/lib/idalloc, timeout: 10}
"""

import inspect
from pathlib import Path
from typing import Any

from saltext.idalloc.command import Command, Error

__opts__: dict[str, Any]

# Where the master answers an authenticated minion; Salt 3008 has both.
_REQUEST_HANDLERS = {("salt.master", "_pillar"), ("salt.master", "_sync_pillar")}


def ext_pillar(minion_id: str, pillar: dict[str, Any], bare: Any = None, **options: Any) -> Any:
    """Salt turns whatever this raises into a pillar error, which stops a state run."""
    if "idalloc" in (__opts__.get("on_demand_ext_pillar") or ()):
        raise Error("remove idalloc from on_demand_ext_pillar: minions could choose the binary")
    command = Command.configured(options or bare)
    facts = _facts(minion_id, pillar)
    words = ["pillar", *(["--facts", "-"] if facts else []), "--", minion_id]
    answer = command.run(*words, stdin=facts, actor="salt:pillar", patience=5)
    if not isinstance(answer, dict) or set(answer) - {"idalloc"}:
        raise Error(f"{command.binary} printed something other than idalloc's pillar")
    return answer


def _facts(minion_id: str, pillar: dict[str, Any]) -> dict[str, Any] | None:
    """Facts let idalloc write, so only an accepted minion's own request has any."""
    request = _request()
    if request.get("id") != minion_id or not _is_accepted(minion_id):
        return None
    if request.get("pillar_override") or request.get("ext"):
        # Pillar that was made up for one run is no reason to join a group for good.
        return {"grains": request["grains"]}
    return {"grains": request["grains"], "pillar": pillar}


def _request() -> dict[str, Any]:
    """The minion's request that is being answered, or nothing.

    Runners and salt-ssh compile pillar with invented or replayed grains, and Salt passes nothing
    that tells them from a minion. The call stack does. If a later Salt renames its handler, this
    finds nothing and the pillar is merely read-only.
    """
    frame = inspect.currentframe()
    while frame:
        if (frame.f_globals.get("__name__"), frame.f_code.co_name) in _REQUEST_HANDLERS:
            return dict(frame.f_locals.get("load", {}))
        frame = frame.f_back
    return {}


def _is_accepted(minion_id: str) -> bool:
    pki = __opts__["cluster_pki_dir" if __opts__.get("cluster_id") else "pki_dir"]
    return Path(pki, "minions", minion_id).is_file()
