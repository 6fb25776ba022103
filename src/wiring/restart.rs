//! Whether a running master has read its present files.

use std::fs;
use std::path::Path;

use jiff::Timestamp;

use super::bundle::Bundle;
use crate::source::salt::Master;

fn modified(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}

/// A master writes its pid file when it starts. `None` if it does not run.
pub fn running_since(master: &Master) -> Option<Timestamp> {
    let pid: u32 = fs::read_to_string(master.pid_file()).ok()?.trim().parse().ok()?;
    modified(&master.pid_file()).filter(|_| Path::new(&format!("/proc/{pid}")).exists())
}

/// A master reads its settings and extensions only when it starts.
pub fn awaits_restart(master: &Master) -> bool {
    let Some(started) = running_since(master) else { return false };
    let is_ours =
        |path: &&Path| fs::read_to_string(path).is_ok_and(|text| text.contains("idalloc"));
    let extension = Bundle::of(master).extension();
    let settings = master.files.iter().map(|file| file.path.as_path()).filter(is_ours);
    let mut files = settings.chain(extension.iter().map(|(path, _)| path.as_path()));
    files.any(|path| modified(path) > Some(started))
}
