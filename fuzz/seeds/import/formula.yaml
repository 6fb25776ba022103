z: {customservers: {a: {hostname: h, zookeeper_myid: 1, zookeeper_peerPorts: "1:2:observer;3"}}}
