"""The minions, as the master knows and reaches them."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import salt.client
import salt.config
import salt.key

from saltext.idalloc.command import Error

_PING_SECONDS = 20

# What went wrong, for each minion on which something did.
Failures = dict[str, str]


class Fleet:
    def __init__(self, opts: dict[str, Any]) -> None:
        self._opts = opts

    def keys(self) -> dict[str, list[str]]:
        """The names of all keys, under the sections that `salt-key` prints."""
        with salt.key.get_key(self._opts) as keys:
            return dict(keys.list_keys())

    def accepted(self) -> set[str]:
        return set(self.keys().get("minions", ()))

    def master_key(self) -> str | None:
        """A hash of the public key that the minions know their master by."""
        for setting, name in (("cluster_pki_dir", "cluster.pub"), ("pki_dir", "master.pub")):
            path = Path(self._opts.get(setting) or self._opts["pki_dir"], name)
            if path.is_file():
                return hashlib.sha256(b"".join(path.read_bytes().split())).hexdigest()
        return None

    def has_syndics(self) -> bool:
        """Whether there may be minions whose keys are on other masters."""
        # The default is a placeholder name, and not an empty one.
        unset = ("", None, salt.config.DEFAULT_MASTER_OPTS["syndic_master"])
        return bool(self._opts.get("order_masters")) or self._opts["syndic_master"] not in unset

    def refresh_pillar(self, minions: Iterable[str]) -> list[str]:
        """Asks without waiting: a minion that is down compiles its pillar when it starts."""
        targets = self._known(minions)
        if targets:
            with self._client() as client:
                client.cmd_async(targets, "saltutil.refresh_pillar", tgt_type="list")
        return targets

    def answering(self, minions: Iterable[str]) -> set[str]:
        returns = self._call(minions, "test.ping", _PING_SECONDS, {})
        return {minion for minion, answer in returns.items() if answer.get("ret") is True}

    def apply(self, minions: list[str], sls: str, timeout: int, test: bool) -> Failures:
        """Applies a state with freshly compiled pillar."""
        if self._opts.get("pillar_cache"):
            raise Error(
                "the master has pillar_cache on, so it could get an old server list; turn that off"
            )
        options = {"mods": sls, "test": test, "queue": True, "sync_mods": "states"}
        returns = self._call(minions, "state.sls", timeout, options)
        return {
            minion: f"state {sls} failed: {failure}"
            for minion in minions
            if (failure := _state_failure(returns.get(minion, {}).get("ret")))
        }

    def service(self, minions: list[str], verb: str, name: str, timeout: int) -> Failures:
        returns = self._call(minions, f"service.{verb}", timeout, {"name": name})
        answers = {minion: returns.get(minion, {}).get("ret", "no answer") for minion in minions}
        return {
            minion: f"service.{verb} {name} failed: {answer}"
            for minion, answer in answers.items()
            if answer is not True
        }

    def run(self, minion: str, words: list[str], timeout: int) -> str:
        """Runs a command without a shell, and returns what it printed."""
        options = {"cmd": words, "python_shell": False, "timeout": timeout, "ignore_retcode": True}
        done = self._call([minion], "cmd.run_all", timeout + 5, options).get(minion, {}).get("ret")
        if not isinstance(done, dict):
            raise Error(f"{words[0]} cannot be run on {minion}: {done or 'no answer'}")
        if done["retcode"] != 0:
            # The lines of a Java stack trace begin with a tab.
            lines = f"{done['stdout']}\n{done['stderr']}".splitlines()
            said = " ".join(line for line in lines if not line.startswith("\t"))
            raise Error(f"{words[0]} failed on {minion}: {said.strip()[-400:]}")
        return str(done["stdout"])

    def _call(
        self, minions: Iterable[str], function: str, timeout: int, options: dict[str, Any]
    ) -> dict[str, dict[str, Any]]:
        targets = self._known(minions)
        if not targets:
            return {}
        with self._client() as client:
            returns = client.cmd(
                targets, function, kwarg=options, tgt_type="list", timeout=timeout, full_return=True
            )
        return {minion: answer for minion, answer in returns.items() if isinstance(answer, dict)}

    def _known(self, minions: Iterable[str]) -> list[str]:
        return sorted(self.accepted().intersection(minions))

    def _client(self) -> Any:
        return salt.client.get_local_client(self._opts["conf_file"])


def _state_failure(states: Any) -> str:
    if not states:
        return "no answer"
    if not isinstance(states, dict):
        return " ".join(map(str, states)) if isinstance(states, list) else str(states)
    failed = [state for state in states.values() if state["result"] is False]
    return str(min(failed, key=lambda state: state["__run_num__"])["comment"]) if failed else ""
