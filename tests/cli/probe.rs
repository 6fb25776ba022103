//! Judging answers that were captured from ZooKeeper 3.8. `tests/real` probes live servers.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpListener;
use std::thread;

use crate::sandbox::{ROOT, Sandbox};

pub fn captured(name: &str) -> String {
    fs::read_to_string(format!("{ROOT}/tests/data/zookeeper/4lw-{name}.txt")).unwrap()
}

/// The answers to `conf` and `mntr` of a healthy member of three, where 3 leads.
pub fn healthy(id: u32) -> [String; 2] {
    let leader =
        captured("mntr-leader-duplicate-id-excerpt").replace("followers\t3", "followers\t2");
    let follower = "zk_server_state\tfollower\nzk_peer_state\tfollowing - broadcast\n".to_owned();
    [
        captured("conf-static").replace("serverId=1", &format!("serverId={id}")),
        if id == 3 { leader } else { follower },
    ]
}

/// A founded group whose members at 127.0.0.1 to 127.0.0.3 give these answers; `None` hangs.
pub fn ensemble(answers: [Option<[String; 2]>; 3]) -> Sandbox {
    let bind_all = || {
        let first = TcpListener::bind("127.0.0.1:0").ok()?;
        let port = first.local_addr().ok()?.port();
        Some((
            port,
            [
                first,
                TcpListener::bind(("127.0.0.2", port)).ok()?,
                TcpListener::bind(("127.0.0.3", port)).ok()?,
            ],
        ))
    };
    let (port, listeners) = (0..20).find_map(|_| bind_all()).unwrap();
    let sandbox = Sandbox::new();
    let ports = format!("client={port},quorum=22302,election=22303");
    sandbox.ok(&format!("group set zk --kind zookeeper --voters 3 --ports {ports}"));
    for (n, (listener, answers)) in (1..).zip(listeners.into_iter().zip(answers)) {
        sandbox.ok(&format!("assign --group zk zk{n} --address 127.0.0.{n}"));
        thread::spawn(move || {
            let Some([conf, mntr]) = answers else {
                loop {
                    thread::park()
                }
            };
            for mut stream in listener.incoming().flatten().take(2000) {
                let mut word = [0; 4];
                stream.read_exact(&mut word).unwrap();
                stream.write_all(if &word == b"conf" { &conf } else { &mntr }.as_bytes()).unwrap();
            }
        });
    }
    sandbox
}

#[test]
fn a_healthy_ensemble_settles_but_an_observer_that_does_not_serve_is_not_promoted() {
    let sandbox = ensemble([1, 2, 3].map(|id| Some(healthy(id))));
    sandbox.ok("drift --group zk --probe");
    sandbox.ok("roster settle --group zk");
    assert_eq!(sandbox.json("roster show --group zk")["settled"], true);

    sandbox.ok("group set zk --voters 5");
    sandbox.ok("assign --group zk zk4 --address 127.0.0.4");
    sandbox.run("roster step --group zk --probe").assert_fails(6, "zk4: no answer");
}

#[test]
fn a_serving_voter_is_not_removed_while_no_observer_can_follow_it() {
    let sandbox = ensemble([1, 2, 3].map(|id| Some(healthy(id))));
    sandbox.ok("roster settle --group zk");
    for (command, status) in [("roster step --probe", 6), ("heal --wait 1s", 1)] {
        let ran = sandbox.run(&format!("{command} --group zk --remove zk2"));
        ran.assert_fails(status, "no observer can follow zk2");
    }
    assert_eq!(sandbox.json("roster show --group zk")["voters"], serde_json::json!([1, 2, 3]));
}

#[test]
fn every_kind_of_bad_answer_is_named_and_blocks_settling() {
    let both = |name| Some([captured(name), captured(name)]);
    let [conf, follower] = healthy(1);
    let with_conf = |conf: String| Some([conf, follower.clone()]);
    for (first, status, detail) in [
        (None, "unknown", "waited 1s"),
        (both("conf-no-quorum"), "unknown", "without a quorum"),
        (both("not-whitelisted"), "unknown", "4lw.commands.whitelist"),
        (with_conf("HTTP/1.1 400".to_owned()), "unknown", "check the client port"),
        (
            Some([captured("conf-standalone"), "zk_server_state\tstandalone".to_owned()]),
            "drift",
            "standalone",
        ),
        (with_conf(conf.replace("serverId=1", "serverId=2")), "drift", "the table says 1"),
        (with_conf(captured("conf-dynamic")), "drift", "servers 1, 2, 3, 4, not 1, 2, 3"),
        (with_conf(conf.replace("=127.0.0.2", "=127.0.0.9")), "drift", "server 2 at 127.0.0.9"),
    ] {
        let sandbox = ensemble([first, Some(healthy(2)), Some(healthy(3))]);
        let ran = sandbox.run("drift --group zk --probe --probe-timeout 1s --json");
        ran.assert_fails(1, detail);
        assert_eq!(
            serde_json::from_str::<serde_json::Value>(&ran.stdout).unwrap()["members"][0]["status"],
            status
        );
        sandbox.run("roster settle --group zk --probe-timeout 1s").assert_fails(6, detail);
    }
}

#[test]
fn two_leaders_and_an_unlisted_duplicate_are_found() {
    let [leader_conf, leader] = healthy(3);
    let second_leader = Some([healthy(1)[0].clone(), leader]);
    let sandbox = ensemble([second_leader, Some(healthy(2)), Some(healthy(3))]);
    sandbox.run("drift --group zk --probe").assert_fails(1, "several leaders: zk1, zk3");

    let crowded = Some([leader_conf, captured("mntr-leader-duplicate-id-excerpt")]);
    let sandbox = ensemble([Some(healthy(1)), Some(healthy(2)), crowded]);
    sandbox.run("roster settle --group zk").assert_fails(6, "an ID runs twice");
}
