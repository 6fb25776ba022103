//! `pillar` on a single etcd on loopback, beside `etcdctl get`.

use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::time::Duration;

use crate::stores;
use crate::timing::{command, idalloc, medians, verdict};

struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

pub fn run() {
    let listeners = [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap());
    let [client, peer] = listeners.map(|listener| listener.local_addr().unwrap());
    let flags = [
        format!("--listen-client-urls=http://{client}"),
        format!("--advertise-client-urls=http://{client}"),
        format!("--listen-peer-urls=http://{peer}"),
    ];
    let _server = Server(command("etcd", &[]).args(flags).stderr(Stdio::null()).spawn().unwrap());
    std::thread::sleep(Duration::from_secs(2));
    let store = format!("etcd://{client}/bench");
    stores::store(&store, stores::rows(10_000), 0);

    let (endpoint, member) = (format!("--endpoints={client}"), stores::minion(0));
    let [stranger, member, etcdctl] = medians(
        300,
        [
            &|_| idalloc(&format!("--store {store} pillar stranger")),
            &|_| idalloc(&format!("--store {store} pillar {member}")),
            &|_| command("etcdctl", &[&endpoint, "get", "/bench/:group/zk"]),
        ],
    );
    println!(
        "median ms: non-member {stranger:.2}, member of 5 {member:.2}, etcdctl get {etcdctl:.2}"
    );
    verdict("pillar of a non-member / etcdctl get", stranger / etcdctl, 0.333);
    verdict("pillar of a member / etcdctl get", member / etcdctl, 0.333);
}
