//! One finding of `doctor`.

use serde::Serialize;

use crate::error::{Error, listed};
use crate::table::Group;

pub const RUN_SETUP: &str = "run `idalloc setup`, and do what it says";

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub ok: bool,
    pub message: String,
    pub hint: Option<String>,
    /// The check could not be made, which is no problem in itself.
    pub skipped: bool,
    /// It is worth knowing, and may be as the operator wants it.
    pub note: bool,
}

impl Diagnosis {
    pub fn fine(message: impl Into<String>) -> Self {
        Self { ok: true, message: message.into(), hint: None, skipped: false, note: false }
    }

    pub fn problem(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { ok: false, hint: Some(hint.into()), ..Self::fine(message) }
    }

    pub fn skipped(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { skipped: true, hint: Some(hint.into()), ..Self::fine(message) }
    }

    pub fn note(message: impl Into<String>) -> Self {
        Self { note: true, ..Self::fine(message) }
    }

    pub fn label(&self) -> &'static str {
        if self.skipped {
            "skipped"
        } else if self.note {
            "note"
        } else if self.ok {
            "ok"
        } else {
            "problem"
        }
    }
}

impl From<Error> for Diagnosis {
    fn from(error: Error) -> Self {
        Self { ok: false, hint: error.hint().map(String::from), ..Self::fine(error.to_string()) }
    }
}

/// The groups that pass `test`, for a message. `None` if there are none.
pub fn names_of(groups: &[Group], test: impl Fn(&Group) -> bool) -> Option<String> {
    let names = listed(groups.iter().filter(|group| test(group)).map(|group| &group.name));
    (!names.is_empty()).then_some(names)
}
