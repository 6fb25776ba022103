"""A throwaway copy of this machine, on which packages can be installed. It takes root."""

from pathlib import Path

from lab.support import Daemon, run, write

# Changes go to memory, in a mount namespace that nothing else sees and that ends with its process.
_BOOT = """
mount -t tmpfs tmpfs "$1"; cd "$1"; mkdir changes work root
mount -t overlay overlay -o lowerdir=/,upperdir=changes,workdir=work root
mount -t tmpfs tmpfs root/run
mount -t proc proc root/proc
mount --rbind /dev root/dev
touch ready
exec sleep 3600
"""
_PATH = "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


class Machine:
    def __init__(self, directory):
        self._mounts = directory / "machine"
        self._mounts.mkdir()
        unshare = ["unshare", "--mount", "--propagation", "private"]
        command = [*unshare, "sh", "-ec", _BOOT, "boot", self._mounts]
        self._daemon = Daemon(command, directory / "machine.log")
        self._inside = Path(f"/proc/{self._daemon.pid}/root{self._mounts}")

    def __enter__(self):
        self._daemon.wait_for((self._inside / "ready").exists, "the overlay")
        return self

    def __exit__(self, *_):
        self._daemon.kill()

    def __call__(self, script, user="root", status=0):
        """Runs a shell script with a clean environment, and returns its standard output."""
        enter = ["nsenter", f"--target={self._daemon.pid}", "--mount"]
        chroot = ["chroot", f"--userspec={user}", self._mounts / "root"]
        return run([*enter, *chroot, "env", "-i", _PATH, "bash", "-ec", script], status).stdout

    def path(self, name):
        """The machine's file `name`, as this process can reach it."""
        return self._inside / "root" / name.lstrip("/")

    def add_command(self, name, script):
        write(self.path(f"/usr/local/bin/{name}"), f"#!/bin/sh\n{script}\n").chmod(0o755)
