//! Whatever a release stored opens whole in every later one.
//!
//! Each directory under `tests/data/formats` holds a store, its backup, and what the release that
//! wrote them printed. They are never regenerated.

use std::fs;

use serde_json::Value;

use crate::sandbox::{ROOT, Sandbox};

/// Whether `now` has all that `then` had. Later releases may add keys.
fn keeps(now: &Value, then: &Value) -> bool {
    match (now, then) {
        (Value::Object(now), Value::Object(then)) => {
            then.iter().all(|(key, then)| now.get(key).is_some_and(|now| keeps(now, then)))
        }
        (Value::Array(now), Value::Array(then)) => {
            now.len() == then.len() && now.iter().zip(then).all(|(now, then)| keeps(now, then))
        }
        _ => now == then,
    }
}

#[test]
fn every_released_store_and_backup_opens_whole() {
    for fixture in fs::read_dir(format!("{ROOT}/tests/data/formats")).unwrap() {
        let fixture = fixture.unwrap().path();
        let printed: Value =
            serde_json::from_slice(&fs::read(fixture.join("printed.json")).unwrap()).unwrap();
        for unpack in [
            r#"tar xzf "$0/store.tar.gz" --no-same-owner"#,
            r#"idalloc restore --current "$0/backup.txt""#,
        ] {
            let sandbox = Sandbox::new();
            assert!(
                sandbox
                    .program("sh")
                    .args(["-c", unpack])
                    .arg(&fixture)
                    .output()
                    .unwrap()
                    .status
                    .success()
            );
            for (command, then) in printed.as_object().unwrap() {
                let now = sandbox.json(command);
                assert!(keeps(&now, then), "{unpack}, {command}: {now}");
            }
            // 1 is held and 2 is barred.
            assert_eq!(sandbox.ok("assign --group keeper newcomer"), "3\n");
            sandbox.ok("check");
        }
    }
}

#[test]
fn a_store_of_a_newer_format_is_refused_untouched() {
    let sandbox = Sandbox::with_three();
    sandbox.ok("backup backup.txt");
    sandbox.write("store/format", "idalloc store format 2\n");
    let before = fs::read(sandbox.table()).unwrap();
    for command in ["pillar a", "assign --group zk d", "restore backup.txt --replace"] {
        sandbox.run(command).assert_fails(8, "too new");
    }
    assert!(before == fs::read(sandbox.table()).unwrap());
}
