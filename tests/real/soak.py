"""Puts an ensemble through random faults: .ci/real --python tests/real/soak.py --help"""

import argparse
import random
import shutil
import tempfile
from pathlib import Path

from lab import faults
from lab.zookeeper import VERSIONS

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--faults", type=int, default=30)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--membership", choices=("dynamic", "static"), default="dynamic")
parser.add_argument("--zookeeper", choices=VERSIONS, default=VERSIONS[0])
options = parser.parse_args()

chosen = random.Random(options.seed).choices(faults.ALL, k=options.faults)
root = Path(tempfile.mkdtemp(prefix="soak-"))
print(f"If it fails, the logs stay in {root}", flush=True)
faults.endure(root, options.zookeeper, options.membership, chosen, options.seed)
shutil.rmtree(root)
print(f"The {options.membership} ensemble has healed from all {len(chosen)} faults")
