//! What a run of the healer costs as a group grows, when none of its servers comes up.

use std::fs;

use crate::timing::{IDALLOC, command, idalloc, time, verdict};

/// The seconds of CPU for one run, with those of its host commands.
fn cpu_seconds(members: u32) -> f64 {
    let store = format!("--store store-{members}");
    time(idalloc(&format!("init {store}")));
    time(idalloc(&format!("group set zk {store} --kind zookeeper --voters 3 --ports client=1")));
    for id in 1..=members {
        time(idalloc(&format!("assign --group zk zk{id} {store} --address 127.0.0.{id}")));
    }
    let mut measured = command("time", &["-f", "%U %S", "-o", "cpu", IDALLOC]);
    measured.args(format!("heal --group zk {store} --config config.yaml --wait 6s").split(' '));
    assert_eq!(measured.status().unwrap().code(), Some(6));
    let times = fs::read_to_string("cpu").unwrap();
    times.lines().last().unwrap().split(' ').map(|time| time.parse::<f64>().unwrap()).sum()
}

pub fn run() {
    let hosts = "{start: /bin/true, restart: /bin/true}";
    fs::write("config.yaml", format!("groups: {{zk: {{hosts: {hosts}}}}}")).unwrap();
    let (few, many) = (cpu_seconds(25), cpu_seconds(250));
    println!("25 stopped members take {few:.2} s of CPU, and 250 take {many:.2} s");
    verdict("heal: ten times the members", many / few, 12.0);
}
