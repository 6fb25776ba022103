"""Runs the idalloc command: never through a shell, and never without a time limit."""

import json
import math
import os
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

PROBLEM = 1
INVALID = 2
REFUSED = 6
BUSY = 7
OUTCOME_UNKNOWN = 9


class Error(Exception):
    """A failure, with idalloc's exit status and whatever document it still printed."""

    def __init__(self, message: str, status: int = PROBLEM, document: Any = None) -> None:
        super().__init__(message)
        self.status = status
        self.document = document


@dataclass(frozen=True)
class Command:
    """The command, as the master's `ext_pillar` entry describes it."""

    binary: str = "idalloc"
    store: str | None = None
    config: str | None = None
    timeout: int = 10
    environments: list[str] = field(default_factory=list)

    @classmethod
    def configured(cls, options: Any) -> "Command":
        options = options or {}
        types = {"binary": str, "store": str, "config": str, "timeout": int, "environments": list}
        if not isinstance(options, Mapping):
            raise Error(f"the idalloc ext_pillar takes a mapping of {', '.join(types)}", INVALID)
        for key, value in options.items():
            # A mistyped or empty `store` must not fall back to another table.
            items = value if isinstance(value, list) else []
            if type(value) is not types.get(key) or not all(type(item) is str for item in items):
                raise Error(
                    f"the idalloc ext_pillar cannot use `{key}: {value}`; "
                    "it takes binary, store and config as text, timeout in whole seconds, "
                    "and environments as a list of names",
                    INVALID,
                )
        return cls(**options)

    def run(self, *words: str, stdin: Any = None, actor: str = "", patience: int = 120) -> Any:
        """Returns the JSON that the command prints. It is killed `patience` s after `timeout`."""
        settings = flags(store=self.store, config=self.config, timeout=f"{self.timeout}s")
        limit = self.timeout + patience
        try:
            done = subprocess.run(
                [self.binary, "--json", *settings, *words],
                input=b"" if stdin is None else _encode(stdin),
                env={**os.environ, "IDALLOC_ACTOR": actor} if actor else None,
                capture_output=True,
                timeout=limit,
                check=False,
            )
        except OSError as error:
            raise Error(f"cannot run {self.binary}: {error.strerror}") from None
        except subprocess.TimeoutExpired:
            raise Error(f"{self.binary} gave no answer in {limit}s", OUTCOME_UNKNOWN) from None
        try:
            document = json.loads(done.stdout)
        except ValueError:
            document = None
        if done.returncode != 0 or document is None:
            raise Error(self._complaint(done, document), max(done.returncode, PROBLEM), document)
        return document

    def _complaint(self, done: subprocess.CompletedProcess[bytes], document: Any) -> str:
        if isinstance(document, dict) and "_errors" in document:
            return "; ".join(document["_errors"])
        stderr = done.stderr.decode(errors="replace").strip().removeprefix("error: ")
        return stderr or f"{self.binary} ended with status {done.returncode} and no answer"


def flags(**options: object) -> list[str]:
    """Options as `--name=value`, the one form in which no value can pass for another option."""
    return [
        "--" + name.replace("_", "-") + ("" if value is True else f"={value}")
        for name, value in options.items()
        if value is not None and value is not False
    ]


def _encode(document: Any) -> bytes:
    return json.dumps(_plain(document), ensure_ascii=False).encode(errors="replace")


def _plain(value: Any) -> Any:
    """Grains and pillar may hold what JSON cannot. Salt matches such values as text too."""
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, str | int):
        return value
    return value if isinstance(value, float) and math.isfinite(value) else str(value)
