//! A tokio runtime for network work. The rest of the library is synchronous and starts none.

use std::time::Duration;

use crate::error::{Result, error};

pub struct Runtime(Option<tokio::runtime::Runtime>);

impl Runtime {
    pub fn new() -> Result<Self> {
        let built = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = built.map_err(|error| error!(Busy, "cannot start network work: {error}"))?;
        Ok(Self(Some(runtime)))
    }

    pub fn run<T>(&self, work: impl Future<Output = T>) -> T {
        self.0.as_ref().expect("only `drop` takes the runtime").block_on(work)
    }

    /// Runs `work`, and abandons it after `limit`.
    pub fn within<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Option<T> {
        self.run(async { tokio::time::timeout(limit, work).await.ok() })
    }
}

impl Drop for Runtime {
    /// An ordinary drop would wait for name look-ups that hang, long past every deadline.
    fn drop(&mut self) {
        if let Some(runtime) = self.0.take() {
            runtime.shutdown_background();
        }
    }
}
