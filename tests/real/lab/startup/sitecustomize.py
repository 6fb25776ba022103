"""Runs first in every Salt process of the lab.

Python forgets the missing directories of `sys.path` in a way that is not thread-safe. A Salt 3008
worker loads modules in threads, and is useless for good if it loses that race.
"""

import sys
from pathlib import Path

for entry in [entry for entry in sys.path if not Path(entry).exists()]:
    sys.path.remove(entry)
    sys.path_importer_cache.pop(entry, None)
