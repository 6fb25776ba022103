//! The same table as an idalloc store, an SQLite database and a JSON file.

use std::fs::{self, File};
use std::io::{BufWriter, Write};

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::timing::{command, idalloc, time};

pub struct Row {
    pub group: String,
    pub id: usize,
    pub minion: String,
}

pub fn minion(n: usize) -> String {
    format!("node-{n}.prod.example.com")
}

/// Five minions in `zk`, and the rest in full groups of 255.
pub fn rows(count: usize) -> Vec<Row> {
    let row = |n: usize| match n.checked_sub(5) {
        None => Row { group: "zk".to_owned(), id: n + 1, minion: minion(n) },
        Some(rest) => {
            Row { group: format!("group-{}", rest / 255), id: rest % 255 + 1, minion: minion(n) }
        }
    };
    (0..count).map(row).collect()
}

/// Writes a backup with one commit per change, and restores it. `churn` more records hand IDs of
/// the last groups from one minion to the next.
pub fn store(name: &str, mut rows: Vec<Row>, churn: usize) {
    let mut backup = BufWriter::new(File::create("generated").unwrap());
    let (mut revision, mut parent) = (0, "0".repeat(64));
    let mut commit = |event: Value| {
        revision += 1;
        let commit = json!({
            "revision": revision, "time": "2026-01-01T00:00:00Z", "actor": "salt@master",
            "reason": null, "parent": parent, "events": [event],
        });
        let commit = commit.to_string();
        parent = hex::encode(Sha256::digest(&commit));
        format!("{parent} {commit}")
    };
    let assign = |Row { group, id, minion }: &Row| json!({"group": group, "action": "assign", "minion": minion, "id": id, "address": minion, "address_source": "fact"});
    let mut write = |line: String| writeln!(backup, "{line}").unwrap();
    write("idalloc backup 3".to_owned());
    for row in &rows {
        if row.id == 1 {
            write(commit(
                json!({"group": row.group, "action": "group-set", "settings": {"range": "1-1000"}}),
            ));
        }
        write(commit(assign(row)));
    }
    let count = rows.len();
    for n in 0..churn / 2 {
        let row = &mut rows[count - 1 - n % (count - 5)];
        write(commit(
            json!({"group": row.group, "action": "release", "minion": row.minion, "id": row.id, "retired": n % 4 == 0}),
        ));
        row.minion = minion(count + n);
        write(commit(assign(row)));
    }
    write(format!("end {revision}:{parent}"));
    drop(backup);
    let mut restore = idalloc(&format!("restore generated --current --store {name}"));
    restore.stderr(std::process::Stdio::null());
    time(restore);
}

pub fn database(name: &str, rows: &[Row]) {
    let insert = |Row { group, id, minion }: &Row| {
        format!("INSERT INTO held VALUES ('{group}', {id}, '{minion}', '{minion}');\n")
    };
    let script = format!(
        "CREATE TABLE held (grp, id, minion, address, PRIMARY KEY (grp, id), UNIQUE (minion, grp)) WITHOUT ROWID;
         CREATE TABLE audit (time, actor, action, grp, id, minion);
         BEGIN; {} INSERT INTO audit SELECT datetime(), 'salt@master', 'assign', grp, id, minion FROM held; COMMIT;",
        rows.iter().map(insert).collect::<String>()
    );
    fs::write("script.sql", script).unwrap();
    time(command("sqlite3", &[name, ".read script.sql"]));
}

pub fn json_file(name: &str, rows: &[Row]) {
    let mut table = json!({});
    rows.iter().for_each(|row| table[&row.group][&row.minion] = row.id.into());
    fs::write(name, table.to_string()).unwrap();
}
