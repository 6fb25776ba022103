use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::allocator::{Allocator, Edit};
use crate::cli::Context;
use crate::error::{Result, error};
use crate::input;
use crate::ledger::Listing;
use crate::table::{Group, GroupName, Minion};
use crate::target::Facts;
use crate::view::pillar::Pillar;

#[derive(clap::Args)]
#[command(
    after_help = r#"Always prints exactly one JSON object, and nothing on standard error. A failure prints
{"_errors": [...]}, which stops a state run.

Example, in the Salt master's configuration:
  ext_pillar:
    - cmd_json: idalloc pillar -- '%s' "%s""#
)]
pub struct Args {
    /// The minion's own {"grains": {}, "pillar": {}}, or - for standard input. With them, it is
    /// enrolled in groups that have `enroll: pillar`
    #[arg(long, value_name = "FILE")]
    facts: Option<PathBuf>,
    /// The minion
    minion: OsString,
    /// The same name again, to show that Salt's quoting has not changed it
    #[arg(value_name = "MINION")]
    again: Option<OsString>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        #[cfg(debug_assertions)]
        assert!(std::env::var_os("IDALLOC_TEST_PANIC").is_none(), "a test asked for a panic");

        if self.again.as_ref().is_some_and(|again| {
            *again != self.minion || again.to_string_lossy().contains(['\'', '"'])
        }) {
            return Err(error!(
                Invalid,
                "this minion's name has quotes, which cmd_json cannot pass on unchanged"
            )
            .with_hint("rename the minion, or use the Salt extension"));
        }
        let facts = self.facts.as_deref().map(read_facts).transpose()?;
        let allocator = context.allocator()?;
        let Some(minion) = self.minion.to_str().and_then(|name| name.parse::<Minion>().ok()) else {
            return allocator.verified().map(|_| context.out.verbatim("{}"));
        };
        let groups = match facts {
            Some(facts) => enroll(&allocator, &minion, &facts)?,
            None => allocator.read(|reader| reader.groups_of(&minion))?,
        };
        context.out.json(&Pillar::new(&groups, &minion));
        Ok(())
    }
}

fn read_facts(file: &Path) -> Result<Facts> {
    // serde's own message would quote a value, and pillar holds secrets.
    serde_json::from_str(&input::read_file(file, input::MAX_SETTINGS_BYTES)?).map_err(|error| {
        let (line, column) = (error.line(), error.column());
        error!(Invalid, "the facts cannot be read at line {line}, column {column}")
            .with_hint(r#"they must be JSON of the form {"grains": {}, "pillar": {}}, nested less than 128 deep"#)
    })
}

/// Returns the minion's groups as they are afterwards.
fn enroll(allocator: &Allocator, minion: &Minion, facts: &Facts) -> Result<Vec<Group>> {
    allocator.change(|edit| {
        for name in concerned(edit, minion, facts)? {
            edit.draft(&name)?.enroll(minion, facts)?;
        }
        Ok(())
    })?;
    allocator.read(|reader| reader.groups_of(minion))
}

/// The enrolling groups that the minion is in, or matches.
fn concerned(edit: &mut Edit, minion: &Minion, facts: &Facts) -> Result<Vec<GroupName>> {
    let held = edit.reader.memberships(minion)?;
    let mut names = Vec::new();
    for (name, listing) in edit.reader.catalog()? {
        let Listing::Enrolling(settings) = listing else { continue };
        if held.contains(&name)
            || settings
                .target()?
                .map_or(Ok(false), |target| target.matches(minion.as_str(), facts))?
        {
            names.push(name);
        }
    }
    Ok(names)
}
