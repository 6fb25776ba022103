//! The audit as one self-contained page: a timeline per group, above the records.

use askama::Template;
use jiff::Timestamp;

use super::audit::{Filter, Record};
use super::status::Status;
use super::timeline::{Bar, Period, Timeline};
use crate::ledger::Tip;
use crate::table::{GroupName, Id, Reason, Revision};

/// The most records on a page unless `--limit` says otherwise; more make browsers crawl.
pub const DEFAULT_LIMIT: u64 = 10_000;
/// The most holders that get a row in the timelines. Any one group fits.
pub const MAX_ROWS: usize = 10_000;
/// A group with more IDs than this is set in columns of thin rows. `audit.js` agrees.
const ROOMY_ROWS: usize = 32;

pub struct Page {
    /// Only the service shows this.
    pub status: Status,
    pub timeline: Timeline,
    /// How many groups have records here and no timeline.
    undrawn: usize,
    records: Vec<RecordRow>,
    first: Option<Timestamp>,
}

struct RecordRow {
    revision: Revision,
    cells: [String; 5],
}

/// What `audit.html` shows. The template escapes every value that it does not mark as `safe`.
#[derive(Template)]
#[template(path = "audit.html", config = "src/view/askama.toml")]
struct Html<'a> {
    sections: Vec<Section<'a>>,
    page: &'a Page,
    axis: Axis,
    tip: Tip,
    now: Timestamp,
    is_cut: bool,
}

impl Html<'_> {
    fn title(&self) -> &'static str {
        if self.page.status.groups.is_empty() { "idalloc audit" } else { "idalloc" }
    }

    const STYLE: &'static str = include_str!("audit.css");
    const SCRIPT: &'static str = include_str!("audit.js");
}

/// The timeline of one group. It has at least one row.
struct Section<'a> {
    group: &'a GroupName,
    rows: Vec<Row<'a>>,
}

type Row<'a> = (Id, Vec<&'a Bar>);

/// The stretch of time that the bars are drawn on.
#[derive(Clone, Copy)]
struct Axis {
    start: Timestamp,
    end: Timestamp,
}

impl Page {
    pub fn new(drawn: &[&GroupName], undrawn: usize) -> Self {
        let timeline = Timeline::new(drawn);
        Self { status: Status::default(), timeline, undrawn, records: Vec::new(), first: None }
    }

    pub fn add(&mut self, record: Record) {
        let (commit, event) = (&record.sealed.commit, record.event);
        self.first.get_or_insert(commit.time);
        let cells = [
            commit.time.strftime("%F %T").to_string(),
            event.group.to_string(),
            record.description(),
            commit.actor.clone(),
            commit.reason.as_ref().map_or("", Reason::as_str).to_owned(),
        ];
        self.records.push(RecordRow { revision: commit.revision, cells });
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    /// `is_cut` says that older records were left out.
    pub fn render(&self, filter: &Filter, tip: Tip, now: Timestamp, is_cut: bool) -> String {
        let end = filter.until.map_or(now, |until| until.min(now));
        let start = if is_cut { self.first } else { filter.since.or(self.first) };
        let axis = Axis { start: start.unwrap_or(end).min(end), end };
        let is_wanted = |bar: &&Bar| filter.minion.as_ref().is_none_or(|name| *name == bar.minion);
        let mut sections = Vec::new();
        for (group, ids) in &self.timeline.groups {
            let rows = ids.iter().map(|(&id, bars)| (id, axis.visible(bars)));
            let rows: Vec<_> = rows.filter(|(_, bars)| bars.iter().any(is_wanted)).collect();
            if !rows.is_empty() {
                sections.push(Section { group, rows });
            }
        }
        // The template engine drops the template's last newline.
        format!("{}\n", Html { page: self, sections, axis, tip, now, is_cut })
    }
}

impl Section<'_> {
    fn is_dense(&self) -> bool {
        self.rows.len() > ROOMY_ROWS
    }

    fn columns(&self) -> impl Iterator<Item = &[Row<'_>]> {
        let count = if self.is_dense() { 3 } else { 1 };
        self.rows.chunks(self.rows.len().div_ceil(count))
    }

    /// The width of the highest ID.
    fn digits(&self) -> usize {
        self.rows.last().map_or(0, |(id, _)| id.to_string().len())
    }
}

impl Axis {
    fn visible(self, bars: &[Bar]) -> Vec<&Bar> {
        let overlaps =
            |bar: &&Bar| bar.start <= self.end && bar.end.is_none_or(|end| end >= self.start);
        bars.iter().filter(overlaps).collect()
    }

    fn percent(self, time: Timestamp) -> f64 {
        let whole = self.end.duration_since(self.start).as_secs_f64().max(0.001);
        (100.0 * time.duration_since(self.start).as_secs_f64() / whole).clamp(0.0, 100.0)
    }

    fn left(self, bar: &Bar) -> f64 {
        self.percent(bar.start)
    }

    fn width(self, bar: &Bar) -> f64 {
        (bar.end.map_or(100.0, |end| self.percent(end)) - self.left(bar)).max(0.0)
    }

    /// The times that are written above a column.
    fn labels(self, is_dense: bool) -> Vec<String> {
        let steps = if is_dense { 1 } else { 4 };
        let whole = self.end.duration_since(self.start);
        let format = if whole.as_hours() >= 1 { "%F %H:%M" } else { "%F %T" };
        let time = |step| self.start.checked_add(whole / steps * step).unwrap_or(self.end);
        (0..=steps).map(|step| time(step).strftime(format).to_string()).collect()
    }
}
