"""The commands by which `idalloc heal` reaches a host of the cloud lab.

    python -m lab.host VERB STORE DIRECTORY MINION INSTANCE

`configure` runs the formula's own functions, without the seconds that Salt takes to start.
"""

import importlib.util
import subprocess
import sys
from pathlib import Path

from lab.idalloc import Idalloc
from lab.support import CHECKOUT
from lab.zookeeper import Server


def configure(server, pillar):
    path = CHECKOUT / "salt/formula/_states/idalloc.py"
    spec = importlib.util.spec_from_file_location("formula", path)
    formula = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(formula)
    formula.__pillar__, formula.__context__ = pillar, {}
    formula.__states__ = {
        "file.managed": _managed,
        "file.absent": _absent,
        # The healer has shown the disk, through the `disk` command.
        "idalloc_disk.shown": lambda *_: {"result": True, "changes": {}, "is_checked": True},
    }
    for state in (
        lambda: formula.id_file(str(server.myid), "zk"),
        lambda: formula.zookeeper_servers(str(server.config), "zk"),
        lambda: formula.zookeeper_settings(str(server.config)),
        lambda: formula.zookeeper_initialize(str(server.data_dir), "zk"),
    ):
        result = state()
        if not result["result"]:
            sys.exit(result["comment"])


def _managed(name, contents=b"", **_):
    Path(name).write_bytes(contents.encode() if isinstance(contents, str) else contents)
    return {"result": True, "changes": {}}


def _absent(name):
    Path(name).unlink(missing_ok=True)
    return {"result": True, "changes": {}}


def main(verb, store, directory, minion, instance):
    server = Server(Path(directory, minion).resolve())
    if (server.root / "unreachable").exists():
        sys.exit("no route to host")
    if server.root.name != instance:
        sys.exit(f"this is not {instance}")
    if verb == "disk":
        (server.data_dir / "version-2").mkdir(parents=True, exist_ok=True)
        subprocess.run([CHECKOUT / "examples/provisioning/show-disk", server.myid], check=True)
    if verb == "configure":
        configure(server, Idalloc(store).json("pillar", minion))
    if verb in ("stop", "restart"):
        server.kill()
    if verb in ("start", "restart"):
        server.start()


if __name__ == "__main__":
    main(*sys.argv[1:])
