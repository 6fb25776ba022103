//! `reconcile` against `cache.grains` of a large fleet, beside Python's `json.load` of that file.

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use serde_json::{Value, json};

use crate::stores;
use crate::timing::{command, idalloc, medians, peak, time, verdict};

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/data/salt-3008/cache.grains.json");

/// Writes the inventory and a store in which every machine holds an ID. Returns the size in MB.
fn prepare(size: usize) -> f64 {
    let sample: Value = serde_json::from_slice(&fs::read(SAMPLE).unwrap()).unwrap();
    let mut file = BufWriter::new(File::create(format!("grains{size}")).unwrap());
    let mut grains = sample["minion1"].clone();
    for n in 0..size {
        // One holder in a hundred is absent, and a newcomer is there in its place.
        let name = stores::minion(if n % 100 == 99 { size + n } else { n });
        let role = if n % 1000 == 999 { "kafka" } else { "web" };
        (grains["id"], grains["fqdn"], grains["roles"]) = (json!(name), json!(name), json!([role]));
        write!(file, "{}\n{name:?}: {grains:#}", if n == 0 { "{" } else { "," }).unwrap();
    }
    write!(file, "}}").unwrap();
    drop(file);
    stores::store(&format!("store{size}"), stores::rows(size), 0);
    time(idalloc(&format!("--store store{size} group set kafka --target G@roles:kafka")));
    fs::metadata(format!("grains{size}")).unwrap().len() as f64 / 1e6
}

/// Writes a store with groups of ten that all have a target, and an inventory of their members.
fn prepare_targets(name: &str, groups: usize, target: &str) -> String {
    let (mut settings, mut machines) = (json!({}), Vec::new());
    for group in (0..groups).map(|number| format!("g{number}")) {
        settings[&group] = json!({"target": target.replace("GROUP", &group)});
        let grains = json!({"env": "prod", "roles": ["base", group]});
        let machine = |n| json!({"minion": format!("{group}-{n}.example.com"), "grains": grains});
        machines.extend((0..10).map(machine));
    }
    let store = format!("by-{name}{groups}");
    fs::write("groups.json", json!({"groups": settings}).to_string()).unwrap();
    fs::write(format!("{store}.json"), json!(machines).to_string()).unwrap();
    let mut init = idalloc(&format!("--store {store} init"));
    init.stderr(std::process::Stdio::null());
    time(init);
    time(idalloc(&format!("--store {store} group apply groups.json")));
    let line = format!("--store {store} reconcile --inventory {store}.json --json");
    time(idalloc(&line));
    line
}

fn many_targets() {
    for (name, target) in [("names", "GROUP-*"), ("grains", "G@env:prod and G@roles:GROUP")] {
        let [few, many] = [1000, 10_000].map(|groups| prepare_targets(name, groups, target));
        let [few, many] = medians(9, [&|_| idalloc(&few), &|_| idalloc(&many)]);
        println!("targets on {name}: 1,000 groups of ten {few:.0} ms, 10,000 groups {many:.0} ms");
        verdict("ten times the groups and machines", many / few, 12.0);
    }
}

pub fn run() {
    many_targets();
    let [_, megabytes] = [10_000, 100_000].map(prepare);
    let line = |size| format!("--store store{size} reconcile --inventory grains{size} --json");
    // The first pass marks and assigns. The others find the steady state that a timer mostly sees.
    let (memory, first) = peak(&line(100_000));
    let [small, large, python] = medians(
        5,
        [&|_| idalloc(&line(10_000)), &|_| idalloc(&line(100_000)), &|_| {
            command("python3", &["-c", "import json; json.load(open('grains100000'))"])
        }],
    );
    println!(
        "{megabytes:.0} MB; first pass {first:.0} ms, later ones {large:.0} ms, json.load {python:.0} ms"
    );
    verdict("100,000 machines / 10,000", large / small, 12.0);
    verdict("the slower pass / json.load", large.max(first) / python, 2.0);
    verdict("peak memory / input size", memory / megabytes, 3.0);
}
