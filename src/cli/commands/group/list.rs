use super::show::summary;
use crate::cli::Context;
use crate::error::Result;
use crate::view::audit::setting_text;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  idalloc group list")]
pub struct Args {}

const COLUMNS: [&str; 8] = ["GROUP", "KIND", "RANGE", "USED", "FREE", "MISSING", "COOLING", "HOLD"];

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let groups = context.allocator()?.read(|reader| reader.all_groups())?;
        let summaries: Vec<_> = groups.iter().map(summary).collect();
        if context.json() {
            context.out.json(&summaries);
        } else {
            let rows = summaries.iter().map(|summary| {
                COLUMNS.map(|column| setting_text(&summary[&column.to_lowercase()]))
            });
            context.out.table(Some(COLUMNS), rows);
        }
        Ok(())
    }
}
