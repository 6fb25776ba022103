"""Puts a cluster through faults in a random order: .ci/real --python tests/real/soak.py --help"""

import argparse
import functools
import shutil
import tempfile
from pathlib import Path

from lab import faults
from lab.programs import Etcd, Kafka, ZooKeeper

CLUSTERS = {
    "dynamic": functools.partial(ZooKeeper, "dynamic"),
    "static": functools.partial(ZooKeeper, "static"),
    "etcd": Etcd,
    "kafka": Kafka,
}
FAULTS = {fault.__name__: fault for fault in faults.ALL}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--cluster", choices=CLUSTERS, default="dynamic")
parser.add_argument("--version", help="of ZooKeeper or etcd (default: the newest)")
parser.add_argument("--faults", type=int, default=30, help="how many, spread evenly over all kinds")
parser.add_argument("--only", nargs="+", choices=FAULTS, metavar="FAULT", help="these, in order")
parser.add_argument("--seed", type=int, default=1)
options = parser.parse_args()

program = CLUSTERS[options.cluster]()
if options.version:
    if options.version not in program.versions:
        parser.error(f"the versions for {options.cluster} are: {', '.join(program.versions)}")
    program.version = options.version
chosen = [FAULTS[name] for name in options.only or ()]
chosen = chosen or faults.choose(program, options.faults, options.seed)
root = Path(tempfile.mkdtemp(prefix=f"soak-{options.cluster}-"))
print(f"If it fails, the logs stay in {root}", flush=True)
faults.endure(root, program, chosen, options.seed, label=f"{options.cluster}: ")
shutil.rmtree(root)
print(f"{options.cluster}: the cluster has healed from all {len(chosen)} faults")
