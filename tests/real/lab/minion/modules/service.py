"""Stands in for a minion's init system, which has one service: its ZooKeeper."""

from pathlib import Path

from lab.zookeeper import Server


def _server(name):
    return Server(Path(__opts__["root_dir"], name))


def available(name):
    return _server(name).config.exists()


def status(name, sig=None):
    return _server(name).is_running()


def start(name):
    _server(name).start()
    return True


def stop(name):
    _server(name).kill()
    return True


def restart(name):
    return stop(name) and start(name)


def enabled(name):
    return (_server(name).root / "enabled").exists()


def enable(name, **_):
    (_server(name).root / "enabled").touch()
    return True


def disable(name, **_):
    (_server(name).root / "enabled").unlink(missing_ok=True)
    return True
