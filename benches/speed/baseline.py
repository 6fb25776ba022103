"""The script that one would write instead of idalloc: flock and one JSON file.

baseline.py FILE MINION          prints the minion's IDs
baseline.py FILE MINION GROUP    assigns one durably, with an audit line
"""

import fcntl
import itertools
import json
import os
import sys
from pathlib import Path


def write_durably(path: Path, mode: str, text: str) -> None:
    with path.open(mode) as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())


def assign(path: Path, minion: str, group: str) -> int:
    directory = os.open(path.parent, os.O_RDONLY)
    fcntl.flock(directory, fcntl.LOCK_EX)
    table: dict[str, dict[str, int]] = json.loads(path.read_text())
    holders = table.setdefault(group, {})
    if minion not in holders:
        taken = set(holders.values())
        holders[minion] = next(n for n in itertools.count(1) if n not in taken)
        write_durably(path.with_suffix(".new"), "w", json.dumps(table))
        path.with_suffix(".new").replace(path)
        write_durably(path.with_suffix(".audit"), "a", f"{group} {minion} {holders[minion]}\n")
        os.fsync(directory)
    return holders[minion]


def main(file: str, minion: str, group: str | None = None) -> None:
    if group:
        print(assign(Path(file), minion, group))
    else:
        table = json.loads(Path(file).read_text())
        print(json.dumps({name: ids[minion] for name, ids in table.items() if minion in ids}))


if __name__ == "__main__":
    main(*sys.argv[1:])
