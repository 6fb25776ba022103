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
        // One holder in a hundred is absent, and a stranger is there in its place.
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

pub fn run() {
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
