//! How the Salt master calls idalloc.

use std::path::Path;

use serde_json::Value;

use super::diagnosis::Diagnosis;
use crate::config::{Config, Location};
use crate::error::listed;
use crate::source::salt::Master;
use crate::table::{Enroll, Group};

const SAFE_ENDING: &str = r#"-- '%s' "%s""#;

pub fn examine(master: &Master, location: &Location, groups: &[Group]) -> Vec<Diagnosis> {
    let entries = master.list("ext_pillar").iter().filter_map(Value::as_object).flatten();
    let ours: Vec<_> = entries
        .filter(|(module, options)| *module == "idalloc" || calls_idalloc(options))
        .collect();
    let mut found = Vec::new();
    if ours.is_empty() {
        let hint = format!(
            "add `- idalloc: {{}}` or `- cmd_json: idalloc pillar {SAFE_ENDING}` under ext_pillar"
        );
        found.push(Diagnosis::problem("the master has no ext_pillar that calls idalloc", hint));
    }
    for (module, options) in &ours {
        found.push(examine_call(module, options, location));
        if master.list("on_demand_ext_pillar").contains(&module.as_str().into()) {
            found.push(Diagnosis::problem(
                format!(
                    "on_demand_ext_pillar lets every minion call {module} with arguments of its own"
                ),
                "take it out of that list",
            ));
        }
    }
    let names = |test: &dyn Fn(&Group) -> bool| {
        listed(groups.iter().filter(|group| test(group)).map(|group| &group.name))
    };
    if !ours.is_empty() && ours.iter().all(|(module, _)| *module != "idalloc") {
        for (setting, names) in [
            ("enroll: pillar", names(&|group| group.settings.enroll() == Enroll::Pillar)),
            ("instance_from", names(&|group| group.settings.instance_from.is_some())),
        ] {
            if !names.is_empty() {
                found.push(Diagnosis::problem(
                    format!("`{setting}` has no effect in {names}, since cmd_json passes no facts"),
                    "use the Salt extension",
                ));
            }
        }
    }
    if master.is_on("pillar_cache") {
        let seconds = master.get("pillar_cache_ttl").as_u64().unwrap_or(3600);
        let reuses_early = |group: &Group| {
            group.settings.reuse() == crate::table::Reuse::Lowest
                && group.settings.cooldown().to_std().as_secs() < seconds
        };
        let names = names(&reuses_early);
        if names.is_empty() {
            let message = format!("no cooldown is shorter than pillar_cache's {seconds}s");
            found.push(Diagnosis::fine(message));
        } else {
            let message = format!(
                "pillar_cache keeps an ID for {seconds}s, longer than the cooldown of {names}: two minions could have it"
            );
            found
                .push(Diagnosis::problem(message, "raise the cooldown, or lower pillar_cache_ttl"));
        }
    }
    found
}

fn calls_idalloc(options: &Value) -> bool {
    options
        .as_str()
        .is_some_and(|command| command.contains("idalloc") && command.contains("pillar"))
}

fn examine_call(module: &str, options: &Value, location: &Location) -> Diagnosis {
    let command = options.as_str().unwrap_or_default();
    if module != "idalloc" && module != "cmd_json" {
        let message =
            format!("idalloc is called through {module}, which hands minion names to a shell");
        return Diagnosis::problem(message, "use cmd_json or the Salt extension");
    }
    if module == "cmd_json" && !command.trim_end().ends_with(SAFE_ENDING) {
        let message =
            "a minion with quotes or spaces in its name could get another's ID through cmd_json";
        return Diagnosis::problem(message, format!("end the command with {SAFE_ENDING}"));
    }
    let fits = |(key, value): &(&String, &Value)| match key.as_str() {
        "binary" | "store" | "config" => value.is_string(),
        "environments" => value.as_array().is_some_and(|names| names.iter().all(Value::is_string)),
        key => key == "timeout" && value.is_u64(),
    };
    if let Some((key, _)) = options.as_object().into_iter().flatten().find(|option| !fits(option)) {
        return Diagnosis::problem(
            format!("the idalloc ext_pillar cannot use its option {key}"),
            "it takes binary, store and config as text, timeout in whole seconds, and environments as a list of names",
        );
    }
    let words = shell_words::split(&command.replace('=', " ")).unwrap_or_default();
    let option = |name: &str| {
        let after_flag = words.iter().skip_while(|word| **word != format!("--{name}")).nth(1);
        options[name].as_str().or(after_flag.map(String::as_str)).map(Path::new)
    };
    let binary = option("binary").or(words.first().map(Path::new)).unwrap_or(Path::new("idalloc"));
    if !is_installed(binary) {
        let message = format!("the master calls {}, which is not there", binary.display());
        return Diagnosis::problem(message, "install it, or give its full path");
    }
    match Config::load(option("config")).and_then(|config| config.location(option("store"))) {
        Err(error) => error.at("the master's call").into(),
        Ok(used) if is_same(&used, location) => {
            Diagnosis::fine(format!("the master reads this store through {module}"))
        }
        Ok(used) => Diagnosis::problem(
            format!("the master reads the store {used}, and this command {location}"),
            "name one store in /etc/idalloc/config.yaml: two tables mean duplicate IDs",
        ),
    }
}

/// This process's `PATH` stands in for the master's.
fn is_installed(binary: &Path) -> bool {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).any(|directory| directory.join(binary).is_file())
}

fn is_same(a: &Location, b: &Location) -> bool {
    match (a, b) {
        (Location::Local(a), Location::Local(b)) => {
            a.path() == b.path()
                || a.path()
                    .canonicalize()
                    .is_ok_and(|a| b.path().canonicalize().is_ok_and(|b| a == b))
        }
        (Location::Etcd(a), Location::Etcd(b)) => {
            a.prefix == b.prefix && a.endpoints.iter().any(|own| b.endpoints.contains(own))
        }
        _ => false,
    }
}
