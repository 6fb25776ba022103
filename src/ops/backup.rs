//! Writing a store's history to a backup.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;

use nix::fcntl::{AT_FDCWD, AtFlags};
use nix::unistd::linkat;

use crate::allocator::{Allocator, OnProgress};
use crate::config::Location;
use crate::error::{Result, error};
use crate::ledger::{self, Tip};

/// Hands the bytes of a backup to `write`. Returns the backup's head.
pub fn stream(
    allocator: &Allocator,
    progress: OnProgress,
    write: impl FnMut(&[u8]) -> Result<()>,
) -> Result<Tip> {
    let history = allocator.history(progress)?;
    ledger::write_backup(&history, write)?;
    Ok(history.tip)
}

/// The file appears whole or not at all.
pub fn to_file(
    allocator: &Allocator,
    location: &Location,
    file: &Path,
    progress: OnProgress,
) -> Result<Tip> {
    let failed = |error: io::Error| {
        error!(Store, "cannot write {}: {error}", file.display()).with_hint(
            "any earlier backup there is untouched; check the directory and its free space",
        )
    };
    let path = file.canonicalize().or_else(|_| std::path::absolute(file)).map_err(failed)?;
    let is_table = match location {
        Location::Local(directory) => directory.table().canonicalize().is_ok_and(|own| own == path),
        Location::Etcd(_) => false,
    };
    // The new file takes the old one's place, which must not happen to a device or the table.
    if is_table || (path.exists() && !path.is_file()) {
        return Err(error!(Invalid, "{} cannot be replaced by a backup", file.display())
            .with_hint("name a regular file, or - for standard output"));
    }
    let directory = path.parent().unwrap_or(&path);
    // While it is written it has no name, so an interrupted backup leaves nothing behind.
    let nameless = tempfile::tempfile_in(directory).map_err(failed)?;
    nameless.set_permissions(Permissions::from_mode(0o600)).map_err(failed)?;
    let mut writer = BufWriter::new(&nameless);
    let head = stream(allocator, progress, |bytes| writer.write_all(bytes).map_err(failed))?;
    writer.into_inner().map_err(|error| failed(error.into_error()))?.sync_all().map_err(failed)?;
    let named = tempfile::Builder::new().make_in(directory, |name| give_name(&nameless, name));
    named.map_err(failed)?.persist(&path).map_err(|error| failed(error.error))?;
    File::open(directory).and_then(|directory| directory.sync_all()).map_err(failed)?;
    Ok(head)
}

fn give_name(mut file: &File, name: &Path) -> io::Result<()> {
    let own = format!("/proc/self/fd/{}", file.as_raw_fd());
    if linkat(AT_FDCWD, own.as_str(), AT_FDCWD, name, AtFlags::AT_SYMLINK_FOLLOW).is_ok() {
        return Ok(());
    }
    // Some file systems, such as NFS, cannot link a file that has no name.
    let mut copy = File::options().write(true).create_new(true).mode(0o600).open(name)?;
    file.rewind()?;
    let copied = io::copy(&mut file, &mut copy).and_then(|_| copy.sync_all());
    copied.inspect_err(|_| drop(std::fs::remove_file(name)))
}
