use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::path::Path;

use jiff::Timestamp;

use crate::cli::output::Output;
use crate::cli::progress::Progress;
use crate::cli::{Context, arguments};
use crate::clock;
use crate::error::Result;
use crate::ledger::{History, Reader, Sealed};
use crate::table::{GroupName, Id, Minion, Revision};
use crate::view::audit::{CSV_HEADER, Filter, Record};
use crate::view::html::{self, Page};

#[derive(clap::Args)]
#[command(after_help = "\
Records come oldest first. A time is RFC 3339, a date (its start, in UTC) or '2h ago'.

Examples:
  idalloc audit --group zk --id 3 --since '7d ago'
  idalloc audit --format html > audit.html")]
pub struct Args {
    /// Only this group
    #[arg(long)]
    group: Option<GroupName>,
    /// Only this minion
    #[arg(long)]
    minion: Option<Minion>,
    /// Only this ID
    #[arg(long, value_name = "N")]
    id: Option<Id>,
    /// Only from this time on
    #[arg(long, value_name = "TIME", value_parser = arguments::time)]
    since: Option<Timestamp>,
    /// Only up to this time
    #[arg(long, value_name = "TIME", value_parser = arguments::time)]
    until: Option<Timestamp>,
    /// Only the newest N records [default for html: 10000]
    #[arg(long, value_name = "N")]
    limit: Option<u64>,
    /// How to print them [default: text]
    #[arg(long)]
    format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Jsonl,
    Csv,
    Html,
}

/// The records that pass a filter, from some point on.
struct Selection {
    filter: Filter,
    first: Revision,
    /// How many records of the first commit lie before the limit.
    skip: usize,
    /// Under a limit: the groups with a record, and the revision of their latest.
    latest: BTreeMap<GroupName, Revision>,
}

impl Args {
    pub fn run(self, context: &Context) -> Result<()> {
        let format =
            self.format.unwrap_or(if context.json() { Format::Json } else { Format::Text });
        let filter = Filter {
            group: self.group,
            minion: self.minion,
            id: self.id,
            since: self.since,
            until: self.until,
        };
        let allocator = context.allocator()?;
        if let Some(name) = &filter.group {
            // A deleted group has a history; a mistyped one must not look uneventful.
            let known = allocator
                .read(|reader| reader.catalog())
                .map_or(true, |catalog| catalog.contains_key(name));
            if !known {
                crate::table::Group::blank(name.clone()).must_exist()?;
            }
        }
        let mut history = allocator.history()?;
        let progress = Progress::following(&mut history, "reading");
        let limit = self.limit.or((format == Format::Html).then_some(html::DEFAULT_LIMIT));
        let selection = Selection::new(filter, limit, &history)?;
        if format == Format::Html {
            let blank = allocator.read(|reader| Ok(blank_page(reader, &selection)))?;
            let page = fill(blank, &history, &selection)?;
            drop(progress);
            context.out.bytes(page.as_bytes());
            return Ok(());
        }
        stream(&history, &selection, format, &context.out, progress)
    }
}

impl Selection {
    /// Walks back from the tip to the start of the newest `limit` records, keeping none of them.
    fn new(filter: Filter, limit: Option<u64>, history: &History) -> Result<Self> {
        let (mut first, mut skip, mut latest) = (1, 0, BTreeMap::new());
        if let Some(limit) = limit {
            let mut wanted = usize::try_from(limit).unwrap_or(usize::MAX);
            history.backward(|sealed| {
                let mut count = 0;
                for record in Record::all_in(&sealed).filter(|record| filter.admits(record)) {
                    latest.entry(record.event.group.clone()).or_insert(sealed.commit.revision);
                    count += 1;
                }
                if count < wanted {
                    wanted -= count;
                    return ControlFlow::Continue(());
                }
                (first, skip) = (sealed.commit.revision, count - wanted);
                ControlFlow::Break(())
            })?;
        }
        Ok(Self { filter, first, skip, latest })
    }

    fn records<'a>(&'a self, sealed: &'a Sealed) -> impl Iterator<Item = Record<'a>> {
        let revision = sealed.commit.revision;
        let admitted = Record::all_in(sealed)
            .filter(move |record| revision >= self.first && self.filter.admits(record));
        admitted.skip(if revision == self.first { self.skip } else { 0 })
    }
}

fn stream(
    history: &History,
    selection: &Selection,
    format: Format,
    out: &Output,
    progress: Progress,
) -> Result<()> {
    let mut progress = Some(progress);
    // A bar would draw over records on the terminal, or over a pager.
    let to_file = Path::new("/dev/stdout").is_file();
    let mut separator = "";
    match format {
        Format::Json => out.bytes(b"["),
        Format::Csv => out.bytes(&csv_row(CSV_HEADER)),
        _ => {}
    }
    history.forward(selection.first, |sealed| {
        for record in selection.records(&sealed) {
            progress.take_if(|_| !to_file);
            match format {
                Format::Text | Format::Html => out.line(&text(record)),
                Format::Csv => out.bytes(&csv_row(record.to_csv())),
                Format::Jsonl => out.json(&record.to_json()),
                Format::Json => {
                    out.bytes(std::mem::replace(&mut separator, ",").as_bytes());
                    out.json(&record.to_json());
                }
            }
        }
        Ok(if out.is_open() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
    })?;
    if format == Format::Json {
        out.verbatim("]");
    }
    Ok(())
}

/// A page with room for the timelines of the groups that changed last.
fn blank_page(reader: &mut Reader, selection: &Selection) -> Page {
    let mut names = Vec::from_iter(selection.latest.keys());
    names.sort_by_key(|name| Reverse(selection.latest[*name]));
    if names.is_empty() {
        names.extend(&selection.filter.group);
    }
    let (mut drawn, mut rows) = (0, 0);
    for name in &names {
        // A damaged record must not keep anyone from the history.
        rows += reader.group(name).map_or(0, |group| group.holders.len());
        if rows > html::MAX_ROWS {
            break;
        }
        drawn += 1;
    }
    Page::new(&names[..drawn], names.len() - drawn)
}

/// The timeline needs all of history, to know who held an ID when the page begins.
fn fill(mut page: Page, history: &History, selection: &Selection) -> Result<String> {
    let filter = &selection.filter;
    history.forward(1, |sealed| {
        if filter.until.is_some_and(|until| sealed.commit.time > until) {
            return Ok(ControlFlow::Break(()));
        }
        selection.records(&sealed).for_each(|record| page.add(record));
        let before_page = page.is_empty();
        page.timeline.add(&sealed, filter, before_page).map(ControlFlow::Continue)
    })?;
    Ok(page.render(filter, history.tip, clock::now(), selection.first > 1 || selection.skip > 0))
}

fn text(record: Record) -> String {
    let commit = &record.sealed.commit;
    let reason = commit.reason.as_ref().map(|reason| format!("  # {reason}")).unwrap_or_default();
    let raise = commit.format.map(|format| format!("  [raises the store to format {format}]"));
    let reason = raise.unwrap_or_default() + &reason;
    let (revision, time, actor) = (commit.revision, commit.time.strftime("%FT%TZ"), &commit.actor);
    format!("{revision}  {time}  {actor}  {}: {}{reason}", record.event.group, record.description())
}

fn csv_row(cells: [impl AsRef<[u8]>; CSV_HEADER.len()]) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().buffer_capacity(512).from_writer(Vec::new());
    writer.write_record(cells).ok().and_then(|()| writer.into_inner().ok()).unwrap_or_default()
}
