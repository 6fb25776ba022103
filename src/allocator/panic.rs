//! Turns a panic into an error, which blames the store only if the store is at fault.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, Result, error};
use crate::store::local::take_redb_blame;

pub(super) fn contain<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|payload| Err(explain_panic(&*payload)))
}

/// It must be called on the thread that panicked.
pub fn explain_panic(payload: &(dyn Any + Send)) -> Error {
    let formatted = payload.downcast_ref::<String>().map(String::as_str);
    let cause = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("no message");
    if take_redb_blame() {
        return Error::damaged(format!("redb cannot read it ({cause})"));
    }
    error!(Store, "internal error: {cause}").with_hint(
        "this is a bug in idalloc, so please report it; `idalloc audit` shows whether a change was made",
    )
}

#[test]
fn a_panic_outside_redb_is_not_damage() {
    let directory = tempfile::tempdir().unwrap();
    let allocator = super::Allocator::init(directory.path()).unwrap();
    let in_a_read = allocator.read::<()>(|reader| panic!("a bug at {}", reader.tip()?.revision));
    let caller = super::Caller::new(super::Actor::named("test"));
    let in_a_rule = allocator.change::<()>(&caller, |_| panic!("a bug")).map(drop);
    for error in [in_a_read.unwrap_err(), in_a_rule.unwrap_err()] {
        let text = error.sentence();
        assert!(text.starts_with("internal error: a bug"), "{text}");
        assert!(!text.contains("damaged") && !text.contains("restore"), "{text}");
    }
}
