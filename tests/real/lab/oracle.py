"""Asks Salt's own matchers whom targets select. Runs as a script, under Salt's Python.

Reads {"fleet", "cases": [[type, target]]}; prints, for each case, {"matches", "complaints"}.
"""

import json
import logging
import sys
import warnings

import salt.config
import salt.loader


class Complaints(logging.Handler):
    """Salt reports a bad target only to its log."""

    def emit(self, record):
        self.heard.add(record.getMessage())


def main(fleet, cases):
    warnings.simplefilter("ignore")
    complaints = Complaints(logging.ERROR)
    complaints.heard = set()
    logging.root.handlers = [complaints]
    defaults = salt.config.DEFAULT_MINION_OPTS.copy() | {"nodegroups": fleet["nodegroups"]}
    matchers = salt.loader.matchers(defaults | {"id": "oracle"})
    # Salt keeps the first pillar that it sees, and falls back on it for a minion that has none.
    matchers["compound_match.match"]("I@a:b", opts=defaults | {"id": "oracle", "pillar": {}})

    def verdict(kind, target):
        complaints.heard, matches = set(), []
        for name, facts in fleet["minions"].items():
            try:
                if matchers[f"{kind}_match.match"](target, opts=defaults | facts | {"id": name}):
                    matches.append(name)
            except Exception as error:
                complaints.heard.add(repr(error))
        return {"matches": matches, "complaints": sorted(complaints.heard)}

    return [verdict(*case) for case in cases]


if __name__ == "__main__":
    json.dump(main(**json.load(sys.stdin)), sys.stdout)
