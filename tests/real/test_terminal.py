"""What is shown only on a terminal."""

import os
import pty
import subprocess


def test_slow_work_shows_progress_and_clears_it(idalloc):
    slow = ["match", "*", "--inventory-cmd", "sh -c 'sleep 2.5; echo zk-a'"]
    assert idalloc(*slow).stderr == ""

    screen, terminal = pty.openpty()
    done = subprocess.run([idalloc.binary, *slow], stdout=subprocess.PIPE, stderr=terminal)
    os.close(terminal)
    with os.fdopen(screen, "rb") as file:
        shown = file.read1().decode()
    assert done.stdout == b"zk-a\n"
    assert ": 1s" in shown
    assert shown.endswith("\r\x1b[K")
