//! Who is making a change.

use std::env;

use nix::unistd::{User, gethostname, getuid};

/// `IDALLOC_ACTOR`, or else user@host, seen through `sudo`. It is a record, not a proof.
pub fn current() -> String {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let actor = variable("IDALLOC_ACTOR").unwrap_or_else(|| {
        let user = variable("SUDO_USER").or_else(|| Some(User::from_uid(getuid()).ok()??.name));
        let host = gethostname().unwrap_or_default();
        format!("{}@{}", user.unwrap_or_else(|| getuid().to_string()), host.to_string_lossy())
    });
    actor.chars().take(255).collect()
}
