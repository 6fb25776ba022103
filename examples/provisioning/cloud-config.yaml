#cloud-config
# User data for an image that has the idalloc package, and ZooKeeper with its service disabled.
write_files:
  - path: /etc/idalloc/config.yaml
    content: |
      store: etcd://etcd1:2379,etcd2:2379,etcd3:2379/idalloc
      implicit_groups: false

runcmd:
  # cloud-init goes on after a failed command, so the && matters.
  - >-
    /usr/share/idalloc/examples/provisioning/write-myid /var/lib/zookeeper/myid
    --group zk "$(cloud-init query v1.local_hostname)"
    --instance "$(cloud-init query v1.instance_id)"
    --reason "first boot"
    && systemctl enable --now zookeeper
