"""Throw-away Salt, ZooKeeper and etcd servers on loopback, each under one directory."""
