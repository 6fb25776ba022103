#!/usr/bin/env python3
"""Switches off one rule at a time, and checks that the simulation notices.

    tests/mutations.py [NAME...]

It works on a copy of the checkout. Each rule costs one build of the tests.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]

# The rule, its file under src, its code, and what stands there with the rule switched off.
MUTATIONS = [
    (
        "another instance is refused",
        "table/identity.rs",
        "if identity == Identity::Other {",
        "if false {",
    ),
    (
        "a terminated voter's name is refused",
        "table/identity.rs",
        "if holder.is_terminated() {",
        "if false {",
    ),
    (
        "a name is not enough for a missing voter",
        "table/identity.rs",
        "if identity == Identity::Unknown",
        "if false",
    ),
    (
        "a voter is marked even where nothing is reclaimed",
        "reconcile/marks.rs",
        "let may_vote = group.may_vote(finding.id);",
        "let may_vote = false;",
    ),
    (
        "a freed ID returns only to its own machine",
        "table/departure.rs",
        "Identity::Other => false,\n            Identity::Unknown => is_name_enough,",
        "_ => true,",
    ),
    (
        "a namesake waits for the grace",
        "reconcile/namesakes.rs",
        "let is_due = self.may_reclaim(finding) && self.grace_ends_at(finding).is_none();",
        "let is_due = self.may_reclaim(finding);",
    ),
    (
        "older evidence clears no mark",
        "table/evidence.rs",
        " && self.date > date",
        "",
    ),
    (
        "weaker evidence clears no mark",
        "table/evidence.rs",
        "may_be_holder && self.strength >= strength &&",
        "",
    ),
    (
        "marks survive a rename",
        "table/holder_rules.rs",
        "self.copy_marks(id, &before)",
        "Ok(())",
    ),
    (
        "an import clears no voter's mark",
        "table/import.rs",
        "if options.overwrite && (is_corrected || options.force) {",
        "if true {",
    ),
    (
        "a termination concerns one machine",
        "table/event.rs",
        "(Some(true), last.instance)",
        "(None, None)",
    ),
    (
        "a listing says nothing about keys",
        "reconcile/newcomers.rs",
        "entries.is_empty() && knows_keys &&",
        "entries.is_empty() &&",
    ),
    (
        "a machine that left a listing stays retired",
        "reconcile/absent.rs",
        "&& !self.inventory.lists_minions()",
        "&& false",
    ),
    (
        "a holder is found under its other names",
        "reconcile/status.rs",
        "if entries.is_empty() && !is_own_alive {",
        "if false {",
    ),
    (
        "a machine gets no second ID",
        "table/assign.rs",
        "self.ensure_no_other_id(claim)?;",
        "",
    ),
    (
        "a refusal is remembered",
        "reconcile/mod.rs",
        "pass.record_trust()?;",
        "",
    ),
    (
        "a cache entry enrols nobody beside keys",
        "reconcile/newcomers.rs",
        "if self.inventory.is_only_cached(presence) {",
        "if false {",
    ),
    (
        "a hold freezes addresses and instances",
        "table/assign.rs",
        "if group.settings.hold() || holder.is_marked() {",
        "if holder.is_marked() {",
    ),
    (
        "an import corrects instances",
        "table/import.rs",
        "..Attributes::new(address, row.instance.clone())",
        "..Attributes::new(address, row.instance.clone().filter(|_| holder.is_none()))",
    ),
]


def verdict(copy):
    """The simulation's complaint, or None if it passes."""
    env = os.environ | {"RUSTFLAGS": "-Awarnings", "CARGO_PROFILE_DEV_OPT_LEVEL": "1"}
    command = ["cargo", "test", "--locked", "--lib", "simulation"]
    done = subprocess.run(command, cwd=copy, env=env, capture_output=True, text=True, check=False)
    if done.returncode == 0:
        return None
    complaints = [line for line in done.stdout.splitlines() if line.startswith("seed ")]
    if not complaints:
        sys.exit(f"the simulation did not run to a verdict:\n{done.stdout[-2000:]}{done.stderr}")
    return complaints[0]


def main(names):
    chosen = [mutation for mutation in MUTATIONS if not names or mutation[0] in names]
    noticed = 0
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "idalloc")
        shutil.copytree(CHECKOUT, copy, ignore=shutil.ignore_patterns("target", ".git"))
        # The pattern above also leaves out the source directory of that name.
        shutil.copytree(CHECKOUT / "src/target", copy / "src/target")
        if complaint := verdict(copy):
            sys.exit(f"the simulation fails with every rule in place: {complaint}")
        for name, file, rule, without in chosen:
            path = copy / "src" / file
            source = path.read_text()
            if source.count(rule) != 1:
                sys.exit(f"{name}: src/{file} has `{rule}` {source.count(rule)} times, not once")
            path.write_text(source.replace(rule, without))
            complaint = verdict(copy)
            path.write_text(source)
            noticed += complaint is not None
            print(f"{name}: {complaint or 'NOT NOTICED'}", flush=True)
    print(f"{noticed} of {len(chosen)} noticed")
    return 0 if noticed == len(chosen) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
