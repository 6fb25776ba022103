//! A million audit records must not slow down daily work, or fill the memory.

use crate::stores;
use crate::timing::{IDALLOC, command, idalloc, medians, peak, verdict};

pub fn run() {
    stores::store("short", stores::rows(98), 0);
    stores::store("long", stores::rows(100_000), 900_000);
    let member = stores::minion(0);
    let pillar = |store| idalloc(&format!("--store {store} pillar {member}"));
    let assign = |store, round| idalloc(&format!("--store {store} assign --group zk new{round}"));
    let [short, long] = medians(600, [&|_| pillar("short"), &|_| pillar("long")]);
    verdict("pillar, 1,000,000 records / 100", long / short, 1.2);
    let [short, long] =
        medians(300, [&|round| assign("short", round), &|round| assign("long", round)]);
    verdict("assign, 1,000,000 records / 100", long / short, 1.2);

    let piped = || command("sh", &["-c", r#""$0" --store long audit | /usr/bin/head"#, IDALLOC]);
    let [limited, piped] =
        medians(20, [&|_| idalloc("--store long audit --limit 20"), &|_| piped()]);
    println!("audit --limit 20: {limited:.1} ms; audit | head: {piped:.1} ms");
    for line in ["audit --format jsonl", "audit --format html", "check", "backup backup.txt"] {
        let (memory, elapsed) = peak(&format!("--store long {line}"));
        verdict(&format!("{line} ({:.1} s), MB", elapsed / 1000.0), memory, 100.0);
    }
}
