//! A scratch directory with its own store, and a clean environment.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_idalloc");
pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

pub struct Sandbox {
    directory: TempDir,
    pub store: String,
}

/// What a finished process did.
#[derive(Debug)]
pub struct Ran {
    /// `None` if a signal ended it.
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Self {
        Self { directory: TempDir::new().unwrap(), store: "store".to_owned() }
    }

    /// With minions `a`, `b` and `c` as 1, 2 and 3 of group `zk`.
    pub fn with_three() -> Self {
        let sandbox = Self::new();
        for minion in ["a", "b", "c"] {
            sandbox.ok(&format!("assign --group zk {minion}"));
        }
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn table(&self) -> PathBuf {
        self.path("store/table.redb")
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), content).unwrap();
    }

    /// Any program, with `idalloc` on its PATH.
    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let binaries = Path::new(BINARY).parent().unwrap().display();
        let mut command = Command::new(program);
        command
            .current_dir(self.directory.path())
            .env_clear()
            .env("PATH", format!("{binaries}:{ROOT}/tests/data/bin:/usr/bin:/bin:/usr/sbin:/sbin"))
            .env("DATA", format!("{ROOT}/tests/data"))
            .env("IDALLOC_STORE", &self.store)
            .env("IDALLOC_BACKUP_DIR", self.path("backups"))
            .env("IDALLOC_ACTOR", "ops@master")
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.program(BINARY);
        command.args(shell_words::split(arguments).unwrap());
        command
    }

    pub fn run(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub fn shell(&self, script: &str) -> Ran {
        self.program("bash").args(["-c", script]).output().unwrap().into()
    }

    /// The output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, arguments: &str) -> String {
        let ran = self.run(arguments);
        assert_eq!(ran.status, Some(0), "idalloc {arguments}: {ran:?}");
        ran.stdout
    }

    #[track_caller]
    pub fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {arguments}"))).unwrap()
    }
}

impl Ran {
    /// Checks the status, and that the message has `words`.
    #[track_caller]
    pub fn assert_fails(&self, status: i32, words: &str) {
        assert_eq!(self.status, Some(status), "{self:?}");
        assert!(
            self.stderr.contains(words) || self.stdout.contains(words),
            "no {words:?} in {self:?}"
        );
    }
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).expect("output is UTF-8");
        Self {
            status: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }
}

/// A file under `tests/data`.
pub fn sample(name: &str) -> String {
    std::fs::read_to_string(format!("{ROOT}/tests/data/{name}")).unwrap()
}

pub fn markdown_in(directory: &str) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(Path::new(ROOT).join(directory)).unwrap().flatten();
    let mut files = Vec::from_iter(entries.map(|entry| entry.path()));
    files.retain(|path| path.extension() == Some("md".as_ref()));
    assert!(!files.is_empty());
    files
}

/// The README, the pages beside it, and all of `docs`.
pub fn manual() -> Vec<PathBuf> {
    ["", "docs", "docs/guides", "docs/reference"].map(markdown_in).concat()
}

/// A count that is small by default, and `full` when `IDALLOC_TEST_FULL` is set.
pub fn count(quick: usize, full: usize) -> usize {
    if std::env::var_os("IDALLOC_TEST_FULL").is_some() { full } else { quick }
}
