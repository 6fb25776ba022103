"""What every lab needs: ports, patience and processes that are sure to end."""

import atexit
import contextlib
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[3]
TOOLS = Path(os.environ.get("IDALLOC_TOOLS", "/var/tmp/idalloc-tools"))
# The periodic job must not write into this machine's own directory for backups.
BACKUPS = Path(tempfile.mkdtemp(prefix="idalloc-backups-"))
os.environ["IDALLOC_BACKUP_DIR"] = str(BACKUPS)
atexit.register(shutil.rmtree, BACKUPS, ignore_errors=True)

# Below the ephemeral range, where no outgoing connection takes a port before its server does.
# Each of pytest's workers has a share of its own.
_worker = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_share = range(20000 + _worker, 32000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_ports = iter(random.sample(_share, len(_share)))


def free_port():
    for port in _ports:
        with socket.socket() as probe, contextlib.suppress(OSError):
            probe.bind(("127.0.0.1", port))
            return port
    raise AssertionError("no port is free")


def is_listening(port, host="127.0.0.1"):
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


def wait_for(condition, what, seconds=180):
    """Returns the first true value of `condition()`."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {seconds}s for {what}"
        time.sleep(0.2)
    return value


def run(command, status=0, stdin="", env=None, seconds=600):
    """Runs a command to its end and checks its status, unless `status` is None."""
    words = [str(word) for word in command]
    done = subprocess.run(
        words, input=stdin, env=env, capture_output=True, text=True, timeout=seconds
    )
    assert status in (None, done.returncode), (
        f"status {done.returncode}, not {status}, from {words}\n{done.stdout}\n{done.stderr}"
    )
    return done


def shell_blocks(markdown):
    return re.findall(r"```sh\n(.*?)```", markdown, re.DOTALL)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


class Daemon:
    """A process in a group of its own, so that a signal reaches its workers and nothing else."""

    def __init__(self, command, log, env=None):
        self.log = log
        with log.open("a") as output:
            self._process = subprocess.Popen(
                [str(word) for word in command],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self.pid = self._process.pid

    def wait_for(self, condition, what):
        """Like `wait_for`, but fails at once, with the log, if the process ends first."""

        def holds():
            running = not self.has_ended()
            value = condition()
            assert value or running, f"ended before {what}:\n{self.log.read_text()[-3000:]}"
            return value

        return wait_for(holds, what)

    def has_ended(self):
        return self._process.poll() is not None

    def status(self):
        return self._process.poll()

    def signal(self, number):
        if self._process.returncode is None:
            os.killpg(self.pid, number)

    def kill(self):
        self.signal(signal.SIGKILL)
        self._process.wait()
