#cloud-config
# User data for an image that has curl, jq, show-disk, and ZooKeeper with its service disabled. The
# machine gets its ID from `idalloc serve`, waits until its ensemble has a server list, and joins it.
write_files:
  - path: /etc/idalloc-boot.header
    permissions: "0600"
    content: |
      Authorization: Bearer TOKEN

  - path: /usr/local/sbin/join-zookeeper
    permissions: "0755"
    content: |
      #!/bin/sh
      set -eu
      data=/var/lib/zookeeper config=/etc/zookeeper/conf/zoo.cfg
      name=$(cloud-init query v1.local_hostname | jq --raw-input --raw-output @uri)
      # Mount the data's volume before this. A voter is told its ID only with its own disk.
      [ -d "$data/version-2" ] || { mkdir "$data/version-2" && chown --reference="$data" "$data/version-2"; }
      disk=$(show-disk "$data/myid")
      machine=$(jq --null-input '$ARGS.named' --argjson disk "$disk" \
        --arg address "$(cloud-init query ds.meta_data.local_ipv4)" \
        --arg instance "$(cloud-init query v1.instance_id)" \
        --arg zone "$(cloud-init query v1.availability_zone)")

      # There is no server list until the last founder has asked too.
      while
        answer=$(curl --fail-with-body --silent --show-error --retry 20 --retry-connrefused \
          --request PUT --header @/etc/idalloc-boot.header --data "$machine" \
          "https://idalloc.example.com:7255/v1/groups/zk/holders/$name") ||
          { echo "$answer" >&2 && exit 1; }
        answer=$(printf %s "$answer" | jq --slurp last)
        [ "$(printf %s "$answer" | jq .ready)" != true ]
      do sleep 3; done
      value() { printf %s "$answer" | jq --raw-output "$1"; }

      value .id >"$data/myid"
      grep -q '^server\.' "$config" || value '.zookeeper.servers[]' >>"$config"
      grep -qx 'db.autocreate=false' "$config" || echo 'db.autocreate=false' >>"$config"
      if [ "$(value .founder)" = true ] && [ -z "$(find "$data/version-2" -name 'snapshot.*')" ]; then
        touch "$data/initialize"
      fi
      systemctl enable --now zookeeper

runcmd:
  - /usr/local/sbin/join-zookeeper
