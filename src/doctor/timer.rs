//! Whether the packaged systemd timer reads a key directory that `reconcile` refuses.

use std::fs;
use std::path::{Path, PathBuf};

use super::diagnosis::Diagnosis;
use crate::source::salt::{check_key_directory, matching_files};

pub fn examine(salt_config: &Path) -> Vec<Diagnosis> {
    // This is /etc/systemd/system for /etc/salt.
    let units = salt_config.with_file_name("systemd").join("system");
    if !units.join("timers.target.wants/idalloc-reconcile.timer").is_symlink() {
        return Vec::new();
    }
    let directories = match edited_command(&units) {
        Some(command) => key_directories(&command),
        None => vec![salt_config.join("pki/master")],
    };
    let mut found = Vec::new();
    for directory in directories {
        let pki = if directory.ends_with("minions") { directory.parent() } else { None };
        if let Err(error) = check_key_directory(pki.unwrap_or(&directory)) {
            found.push(Diagnosis::problem(
                format!("every pass of idalloc-reconcile.timer fails, since {error}"),
                format!(
                    "run `systemctl edit idalloc-reconcile`, and {}",
                    error.hint().unwrap_or_default()
                ),
            ));
        }
    }
    found
}

/// The last `ExecStart` that the operator wrote in place of the package's.
fn edited_command(units: &Path) -> Option<String> {
    let mut files = vec![units.join("idalloc-reconcile.service")];
    files.extend(matching_files(&units.join("idalloc-reconcile.service.d/*.conf")));
    let texts: Vec<_> = files.iter().filter_map(|file| fs::read_to_string(file).ok()).collect();
    let text = texts.join("\n").replace("\\\n", " ");
    text.lines().rev().find_map(|line| line.trim().strip_prefix("ExecStart=")).map(String::from)
}

fn key_directories(command: &str) -> Vec<PathBuf> {
    let words =
        shell_words::split(&command.replace("--salt-keys=", "--salt-keys ")).unwrap_or_default();
    let pairs = words.iter().zip(words.iter().skip(1));
    pairs.filter(|(flag, _)| *flag == "--salt-keys").map(|(_, value)| value.into()).collect()
}
