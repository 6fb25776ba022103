//! Agreement with the verdicts of Salt 3008 and 3006 on 400 targets and 30 minions.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};

use crate::sandbox::{ROOT, Ran, Sandbox};

#[test]
fn every_recorded_case_agrees_with_salt() {
    let sandbox = Sandbox::new();
    let data = format!("{ROOT}/tests/data/targeting");
    let fleet: Value =
        serde_json::from_slice(&fs::read(format!("{data}/fleet.json")).unwrap()).unwrap();
    let machine = |(name, facts): (&String, &Value)| json!({"minion": name, "grains": facts["grains"], "pillar": facts["pillar"]});
    let machines: Vec<_> = fleet["minions"].as_object().unwrap().iter().map(machine).collect();
    sandbox.write("inventory", json!({"machines": machines}).to_string());
    let mut nodegroups = fleet["nodegroups"].clone();

    let cases = fs::read_to_string(format!("{data}/cases.jsonl")).unwrap();
    let mut disagreements = Vec::new();
    for case in cases.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let kind = case["type"].as_str().unwrap();
        let delimiter = case["delimiter"].as_str().unwrap_or(":");
        let target = match &case["target"] {
            Value::Array(words) => {
                let words: Vec<_> = words.iter().map(|word| word.as_str().unwrap()).collect();
                if words.iter().any(|word| word.contains(' ')) {
                    // Only a nodegroup can hold a word with a space in it.
                    nodegroups["spaced"] = json!(words);
                    "N@spaced".to_owned()
                } else {
                    words.join(if kind == "list" { "," } else { " " })
                }
            }
            text => text.as_str().unwrap().to_owned(),
        };
        sandbox.write("master", json!({"nodegroups": nodegroups}).to_string());
        let mut command = sandbox.command("match --json --inventory inventory --nodegroups master");
        let ran = Ran::from(
            command
                .args(["--type", kind, "--delimiter", delimiter, "--", &target])
                .output()
                .unwrap(),
        );
        let agrees = if case["invalid"] == true {
            ran.status == Some(2)
        } else {
            serde_json::from_str::<BTreeSet<String>>(&ran.stdout).ok()
                == serde_json::from_value(case["matches"].clone()).ok()
        };
        disagreements.extend((!agrees).then(|| format!("{case}\n{ran:?}")));
    }
    assert_eq!(cases.lines().count(), 400);
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}
