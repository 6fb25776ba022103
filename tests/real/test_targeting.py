"""Generated targets select the same minions in `idalloc match` as in Salt's own matchers."""

import json
import os
import random
import re

import pytest

from lab.support import CHECKOUT, run, write

pytestmark = pytest.mark.full

FLEET = json.loads((CHECKOUT / "tests/data/targeting/fleet.json").read_text())
SEED = int(os.environ.get("IDALLOC_SEED", "1"))
CASES = 1500

PREFIXES = {
    "glob": "",
    "pcre": "E@",
    "list": "L@",
    "grain": "G@",
    "grain_pcre": "P@",
    "pillar": "I@",
    "pillar_pcre": "J@",
    "ipcidr": "S@",
}
GLOB_PARTS = ["*", "?", "[a-m]", "[!a-m]", "[0-9]", "[^z]", "[", "]", "[z-a]", "[]]", "\\", "{a,b}"]
REGEX_PARTS = [".", ".*", ".+", "?", "+", "*", "$", "^", "|", "(", ")", "[a-m]", "[^0-9]", "{,2}"]
REGEX_PARTS += [r"\d", r"\D", r"\w+", r"\S", r"\b", r"\Z", r"\A", "(?!z)", "(a|b|1)", r"(.)\1"]


class Targets:
    """Starts from the fleet's own names and facts, so that most targets select somebody."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick = self.random.choice

    def case(self):
        if self.chance(0.5):
            return "compound", self.compound()
        kind = self.pick([*PREFIXES, "pillar_exact"])
        return kind, self.term(kind)

    def chance(self, odds):
        return self.random.random() < odds

    def compound(self):
        words = self.expression(depth=3)
        if self.chance(0.2):
            at = self.random.randrange(len(words))
            words[at : at + self.pick([0, 1])] = self.pick([["not"], ["and"], ["("], [")"], []])
        return " ".join(words)

    def expression(self, depth):
        if depth and self.chance(0.6):
            operator = self.pick(["and", "or", "or", "not", "and not", "or not"]).split()
            words = self.expression(depth - 1) + operator + self.expression(depth - 1)
            return ["(", *words, ")"] if self.chance(0.4) else words
        if self.chance(0.15):
            return ["N@" + self.pick(list(FLEET["nodegroups"]))]
        kind = self.pick(list(PREFIXES))
        return ["not"] * self.chance(0.1) + [PREFIXES[kind] + self.term(kind)]

    def term(self, kind):
        name, facts = self.pick(list(FLEET["minions"].items()))
        parts = REGEX_PARTS if kind.endswith("pcre") else GLOB_PARTS
        if kind == "list":
            return ",".join(self.random.sample([*FLEET["minions"], "nosuch", ""], 3))
        if kind == "ipcidr":
            address = self.pick(facts["grains"].get("ipv4", []) + facts["grains"].get("ipv6", []))
            network = address.rpartition(".")[0] + ".0"
            return self.pick([address, f"{address}/32", f"{address}/24", f"{network}/24"])
        if kind in ("glob", "pcre"):
            return self.blur(name, parts)
        *path, value = self.walk(facts["grains" if kind.startswith("grain") else "pillar"])
        return ":".join([*path, self.blur(value, parts)])

    def walk(self, value):
        """A path into the facts, with the value at its end, or now and then short of it."""
        if not isinstance(value, dict | list) or not value:
            return [str(value)]
        if isinstance(value, list):
            index = self.random.randrange(-len(value), len(value))
            return [str(index)] * self.chance(0.3) + self.walk(value[index])
        key = self.pick(list(value))
        if self.chance(0.05):
            return [key]
        return ["*" if self.chance(0.05) else key, *self.walk(value[key])]

    def blur(self, text, parts):
        for _ in range(self.pick([0, 0, 1, 1, 2])):
            at = self.random.randint(0, len(text))
            text = text[:at] + self.pick(parts) + text[at + self.pick([0, 1, 1, 99]) :]
        return text.swapcase() if self.chance(0.1) else text


def test_generated_targets_select_whom_salt_selects(release, idalloc, tmp_path):
    targets = Targets(f"{SEED} {release.version}")
    cases = [targets.case() for _ in range(CASES)]
    question = json.dumps({"fleet": FLEET, "cases": cases})
    oracle = run([release.bin / "python", "-m", "lab.oracle"], stdin=question, env=release.env)
    verdicts = json.loads(oracle.stdout)
    assert sum(bool(verdict["complaints"]) for verdict in verdicts) > CASES / 10
    assert sum(bool(v["matches"]) and not v["complaints"] for v in verdicts) > CASES / 3

    machines = [{"minion": name} | facts for name, facts in FLEET["minions"].items()]
    inventory = write(tmp_path / "inventory.json", json.dumps({"machines": machines}))
    nodegroups = write(tmp_path / "master", json.dumps({"nodegroups": FLEET["nodegroups"]}))
    options = ["--json", "--inventory", inventory, "--nodegroups", nodegroups]
    disagreements = []
    for (kind, target), verdict in zip(cases, verdicts, strict=True):
        done = idalloc("match", *options, "--type", kind, "--", target, status=None)
        ours = sorted(json.loads(done.stdout)) if done.returncode == 0 else done.returncode
        if ours not in right_answers(**verdict) and not blames_a_broken_regex(done.stderr):
            disagreements.append(f"{kind} {target!r}: Salt {verdict}, ours {ours} {done.stderr}")
    assert not disagreements, "\n".join(disagreements)


def right_answers(matches, complaints):
    """The minions that Salt selects, or status 2 if it complains.

    Salt tries each tail of `a:b:c` as a regex, and logs those that are none. Only the facts say
    which tail is meant, so there either answer is right.
    """
    only_tails = all(complaint.startswith("Invalid regex") for complaint in complaints)
    return [sorted(matches)] * only_tails + [2] * bool(complaints)


def blames_a_broken_regex(stderr):
    """Salt misses a broken regex when no minion has a value to try it on. idalloc must not."""
    blamed = re.search(r'(".*") is not a regular expression', stderr)
    try:
        re.compile(json.loads(blamed[1]) if blamed else "")
    except re.error:
        return True
    return False
