"""How the Salt extension treats an idalloc command that hangs."""

from pathlib import Path

import pytest


def test_a_command_that_falls_silent_has_an_unknown_outcome(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "salt" / "src")
    from saltext.idalloc.command import OUTCOME_UNKNOWN, Command, Error

    binary = tmp_path / "idalloc"
    binary.write_text("#!/bin/sh\nexec sleep 60\n")
    binary.chmod(0o755)
    command = Command(binary=str(binary), timeout=1)
    with pytest.raises(Error, match="gave no answer") as raised:
        command.serve("heal", carry_out=None, actor="", patience=0)
    assert raised.value.status == OUTCOME_UNKNOWN
