//! One finding of `doctor`.

use serde::Serialize;

use crate::error::Error;

#[derive(Debug, Serialize)]
pub struct Diagnosis {
    pub ok: bool,
    pub message: String,
    pub hint: Option<String>,
}

impl Diagnosis {
    pub fn fine(message: impl Into<String>) -> Self {
        Self { ok: true, message: message.into(), hint: None }
    }

    pub fn problem(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { ok: false, message: message.into(), hint: Some(hint.into()) }
    }
}

impl From<Error> for Diagnosis {
    fn from(error: Error) -> Self {
        Self { ok: false, message: error.to_string(), hint: error.hint().map(String::from) }
    }
}
