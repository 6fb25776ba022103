//! redb's file backend, made to give up: a stopped process may hold one of redb's locks for ever.

use std::fs::File;
use std::io;
use std::ops::Bound;
use std::time::{Duration, Instant};

use redb::backends::FileBackend;
use redb::{BackendError, StorageBackend};

type Result<T> = std::result::Result<T, BackendError>;

/// Healthy processes hold redb's locks this briefly, so waiting for them is never cut short.
const MIN_WAIT: Duration = Duration::from_millis(50);

/// Sleeps a little longer each time, until a deadline. The gaps between busy writers are short,
/// so a steeper rise would sleep through them.
pub struct Backoff {
    deadline: Instant,
    pause: Duration,
}

impl Backoff {
    pub fn until(deadline: Instant) -> Self {
        let deadline = deadline.max(Instant::now() + MIN_WAIT);
        Self { deadline, pause: Duration::from_micros(50) }
    }

    /// Returns false once the time is up.
    pub fn wait(&mut self) -> bool {
        std::thread::sleep(self.pause);
        self.pause = (self.pause * 17 / 16).min(Duration::from_millis(5));
        Instant::now() < self.deadline
    }
}

#[derive(Debug)]
pub struct TimedBackend {
    file: FileBackend,
    deadline: Instant,
}

impl TimedBackend {
    pub fn new(file: File, deadline: Instant) -> Self {
        Self { file: FileBackend::new(file), deadline }
    }

    fn poll(&self, try_lock: impl Fn() -> Result<bool>) -> Result<()> {
        let mut backoff = Backoff::until(self.deadline);
        while !try_lock()? {
            if !backoff.wait() {
                return Err(io::Error::from(io::ErrorKind::TimedOut).into());
            }
        }
        Ok(())
    }
}

impl StorageBackend for TimedBackend {
    fn lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<()> {
        self.poll(|| self.file.try_lock_range(start, end))
    }

    fn lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<()> {
        self.poll(|| self.file.try_lock_shared_range(start, end))
    }

    fn len(&self) -> Result<u64> {
        self.file.len()
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<()> {
        self.file.read(offset, out)
    }

    fn set_len(&self, len: u64) -> Result<()> {
        self.file.set_len(len)
    }

    fn sync_data(&self) -> Result<()> {
        self.file.sync_data()
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<()> {
        self.file.write(offset, data)
    }

    fn close(&self) -> Result<()> {
        self.file.close()
    }

    fn try_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<bool> {
        self.file.try_lock_range(start, end)
    }

    fn try_lock_shared_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<bool> {
        self.file.try_lock_shared_range(start, end)
    }

    fn unlock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<()> {
        self.file.unlock_range(start, end)
    }

    fn query_lock_range(&self, start: Bound<u64>, end: Bound<u64>) -> Result<bool> {
        self.file.query_lock_range(start, end)
    }
}
