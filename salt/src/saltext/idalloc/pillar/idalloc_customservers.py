"""Feeds a quorum group's server list to the community zookeeper-formula.

.. code-block:: yaml

    ext_pillar:
      - idalloc: {}
      - idalloc_customservers: {group: zk}
"""

from typing import Any

from saltext.idalloc.command import Error

__grains__: dict[str, Any]


def ext_pillar(minion_id: str, pillar: dict[str, Any], group: str) -> dict[str, Any]:
    """Restates what an earlier ext_pillar put under `idalloc` as that formula's `customservers`."""
    own = pillar.get("idalloc", {}).get(group)
    if own is None or own.get("ready") is False:
        return {}
    if "servers" not in own.get("zookeeper", {}):
        raise Error(f"group {group} has no server list: it needs `kind: zookeeper` and `voters`")
    servers = dict(map(_server, own["zookeeper"]["servers"]))
    # The formula finds its own ID by this comparison, and writes an empty myid if it fails.
    address, fqdn = servers[f"server{own['id']}"]["hostname"], __grains__.get("fqdn")
    if address != fqdn:
        raise Error(f"zookeeper-formula needs {minion_id} listed as {fqdn}, not as {address}")
    return {"zookeeper": {"zookeeperproperties": {"customservers": servers}}}


def _server(line: str) -> tuple[str, dict[str, Any]]:
    key, value = line.split("=")
    number = int(key.removeprefix("server."))
    host, *ports = value.rsplit(":", 3 if value.endswith(":observer") else 2)
    entry = {"hostname": host, "zookeeper_myid": number, "zookeeper_peerPorts": ":".join(ports)}
    return f"server{number}", entry
