use clap::CommandFactory;
use clap_complete::Shell;

use crate::cli::{Cli, Context};
use crate::error::Result;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(idalloc completions bash)")]
pub struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "idalloc", &mut script);
        context.out.bytes(&script);
        Ok(())
    }
}
