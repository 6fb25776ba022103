//! Where a Salt master keeps its minions' keys.
//!
//! When the keys move, Salt leaves `minions/` behind as it was. Read as an inventory, that
//! directory would free the ID of every minion that has been accepted since.

use std::path::{Path, PathBuf};

use super::master::{Master, USUAL_CONFIG};
use crate::error::{Error, Result, error};
use crate::input::{absolute, is_same_path, resolved};

const USUAL_PKI: &str = "/etc/salt/pki/master";
const FILE_DRIVER: &str = "localfs_key";
/// The migration writes the first of these, and a master that starts with `mmap_key` the second.
const MMAP_FILES: [&str; 2] = [".mmap_keys.idx", ".mmap_master.idx"];

/// Refuses a pki directory whose `minions` are not the master's accepted keys. Returns warnings.
pub fn check_key_directory(pki: &Path) -> Result<Vec<String>> {
    // The parent of a bare `minions` is the empty path.
    let pki = &absolute(&Path::new(".").join(pki));
    let (master, unread) = find_master(pki).unzip();
    let cause = master.as_ref().and_then(|master| configured_elsewhere(master, pki));
    if let Some(cause) = cause.or_else(|| mmap_files(pki)) {
        let message = "may not hold the accepted keys";
        return Err(error!(Refused, "{} {message}: {cause}", pki.join("minions").display())
            .with_hint(ask_salt_key(master.as_ref())));
    }
    let warning =
        |error: Error| format!("cannot tell whether Salt still keeps its keys here: {error}");
    Ok(unread.into_iter().flatten().map(warning).collect())
}

/// Whether `pki` belongs to a syndic or to a master of syndics.
pub fn is_of_a_syndic(pki: &Path) -> bool {
    let master = find_master(&absolute(&Path::new(".").join(pki)));
    master.is_some_and(|(master, _)| master.syndic_setting().is_some())
}

/// Says why `--salt-keys` refuses this master's own pki directory, if it does.
pub fn key_directory_refusal(master: &Master) -> Option<Error> {
    let pki = pki_dir(master);
    let cause = configured_elsewhere(master, &pki).or_else(|| mmap_files(&pki))?;
    let error = error!(Refused, "--salt-keys refuses {}: {cause}", pki.display());
    Some(error.with_hint(ask_salt_key(Some(master))))
}

/// The configuration that `pki` belongs to, with the errors of the files that could not be read.
fn find_master(pki: &Path) -> Option<(Master, Vec<Error>)> {
    let real = resolved(pki);
    let nearby = [pki, &real].into_iter().flat_map(|pki| pki.ancestors().skip(1).take(2));
    nearby
        .flat_map(|above| [above.to_owned(), above.join("etc")])
        .chain([PathBuf::from(USUAL_CONFIG)])
        // In /etc/salt/pki, `master` is the directory of keys and not a configuration.
        .filter(|directory| {
            directory.join("master").is_file() || directory.join("master.d").is_dir()
        })
        .filter_map(|directory| Master::read_what_is_readable(&directory))
        .find(|(master, _)| {
            let own = [master.directory.join("pki/master"), pki_dir(master)];
            own.into_iter().chain(cluster_dir(master)).any(|own| is_same_path(&own, pki))
        })
}

fn configured_elsewhere(master: &Master, pki: &Path) -> Option<String> {
    let setting = |text: String| {
        Some(format!("the master's configuration in {} has {text}", master.directory.display()))
    };
    if let Some(driver) = master.get("keys.cache_driver").as_str()
        && driver != FILE_DRIVER
    {
        return setting(format!("`keys.cache_driver: {driver}`"));
    }
    if let Some(shared) = cluster_dir(master) {
        if is_same_path(&shared, pki) {
            return None;
        }
        return setting(format!("`cluster_pki_dir: {}`", shared.display()));
    }
    // A directory that does not exist here is the path that a container's master knows `pki` by.
    let own = pki_dir(master);
    if !is_same_path(&own, pki) && own.join("minions").is_dir() {
        return setting(format!("`pki_dir: {}`", own.display()));
    }
    None
}

fn mmap_files(pki: &Path) -> Option<String> {
    let file = MMAP_FILES.into_iter().find(|file| pki.join(file).exists())?;
    Some(format!("the file {file} there belongs to Salt's mmap_key store"))
}

fn ask_salt_key(master: Option<&Master>) -> String {
    let mut words = vec!["salt-key".to_owned()];
    if let Some(master) = master
        && master.directory != Path::new(USUAL_CONFIG)
    {
        words.extend(["-c".to_owned(), master.directory.display().to_string()]);
    }
    let command = format!("{} -F --out=json", shell_words::join(words));
    format!("let Salt list its keys, with --inventory-cmd {}", shell_words::quote(&command))
}

fn pki_dir(master: &Master) -> PathBuf {
    let pki = master.path_setting("pki_dir", USUAL_PKI);
    // This is the same directory on a master, and the right one in a mounted /etc/salt.
    if pki == Path::new(USUAL_PKI) { master.directory.join("pki/master") } else { pki }
}

/// Salt ignores `cluster_pki_dir` without `cluster_id`, and puts no `root_dir` in front of it.
fn cluster_dir(master: &Master) -> Option<PathBuf> {
    if master.get("cluster_id").is_null() {
        return None;
    }
    master.get("cluster_pki_dir").as_str().filter(|path| !path.is_empty()).map(PathBuf::from)
}
