#!/usr/bin/env bash
# Walks through scale-out, an IP change, a termination and the reuse of an ID, in a scratch store.
# Needs `idalloc` on the PATH.
set -euo pipefail

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export IDALLOC_STORE=$scratch/store

say() { printf '\n# %s\n' "$*"; }
run() {
  printf '$ idalloc %s\n' "$*"
  idalloc "$@" 2>&1
}

run init
run group set zk --grace 1s

say "Scale out: each minion gets the lowest free ID."
run assign --group zk zk-a --address 10.0.0.1
run assign --group zk zk-b --address 10.0.0.2
run assign --group zk zk-c --address 10.0.0.3

say "zk-b gets a new IP address, and keeps its ID."
run assign --group zk zk-b --address 10.0.0.22

say "zk-a is terminated. One inventory without it only marks it."
printf '%s\n' zk-b zk-c >minions.txt
run reconcile --inventory minions.txt

say "A second inventory, taken after the grace period, frees its ID."
sleep 1.1
printf '%s\n' zk-b zk-c >minions.txt
run reconcile --inventory minions.txt

say "The next minion gets that ID. Nobody else has moved."
run assign --group zk zk-d --address 10.0.0.4
run render --group zk zoo.cfg

say "Who has held ID 1?"
run audit --group zk --id 1
