//! The ways in which one simulated site differs from another.

use super::fleet::{Cloud, Naming};
use crate::table::{Duration, Enroll, Range, Reuse, Settings};

pub const GRACE: Duration = Duration::minutes(30);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Policy {
    Plain,
    NeverReuse,
    Ensemble,
}

#[derive(Clone, Copy, Debug)]
pub struct Site {
    pub policy: Policy,
    /// Whether machines give `--instance`, and the group has `instance_from`.
    pub shows_instances: bool,
    pub cloud: Cloud,
    pub naming: Naming,
    /// Whether its inventories say which account or master they are from.
    pub states_scope: bool,
}

impl Site {
    pub fn settings(self) -> Settings {
        Settings {
            range: Some(Range::up_to(1000)),
            grace: Some(GRACE),
            target: Some("m*".to_owned()),
            enroll: Some(Enroll::Pillar),
            instance_from: self.shows_instances.then(|| "instance".parse().unwrap()),
            reuse: (self.policy == Policy::NeverReuse).then_some(Reuse::Never),
            voters: (self.policy == Policy::Ensemble).then(|| 3.try_into().unwrap()),
            ..Settings::default()
        }
    }
}
