use std::fs;
use std::path::PathBuf;

use clap::CommandFactory;

use crate::cli::{Cli, Context};
use crate::error::{Result, error};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  idalloc man ~/.local/share/man/man1")]
pub struct Args {
    /// Where to write them, one for each command
    directory: PathBuf,
}

impl Args {
    pub fn run(self, _: &Context) -> Result<()> {
        let written = fs::create_dir_all(&self.directory)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &self.directory));
        written.map_err(|error| {
            error!(Invalid, "cannot write to {}: {error}", self.directory.display())
                .with_hint("pick another directory")
        })
    }
}
