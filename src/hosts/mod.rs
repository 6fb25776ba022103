//! Configuring, starting and stopping a member's server on its host.

mod salt;

pub use salt::SaltRunner;

use crate::table::Minion;

/// The error says what went wrong on the host.
pub type HostResult<T = ()> = Result<T, String>;

/// A way to reach the members' hosts. It carries actions out, and decides nothing.
pub trait Hosts {
    /// The name of this way, for messages such as "zk-a does not answer Salt".
    fn name(&self) -> &'static str;

    /// Those of `minions` whose hosts answer.
    fn answering(&self, minions: &[&Minion]) -> HostResult<Vec<Minion>>;

    /// Checks that `configure` would work on each of `minions`, and changes nothing.
    fn rehearse(&self, minions: &[&Minion]) -> HostResult;

    /// Writes a member's files from the table as it is now. It restarts nothing.
    fn configure(&self, minion: &Minion) -> HostResult;

    fn is_running(&self, minion: &Minion) -> HostResult<bool>;

    fn start(&self, minion: &Minion) -> HostResult;

    fn restart(&self, minion: &Minion) -> HostResult;

    /// Stops a server, and keeps it from starting when its host boots.
    fn stop(&self, minion: &Minion) -> HostResult;
}
