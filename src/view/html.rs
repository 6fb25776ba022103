//! The audit as one self-contained page: a timeline per group, above the records.

use html_escape::encode_double_quoted_attribute as escape;
use jiff::Timestamp;

use super::audit::{Filter, Record};
use super::timeline::{Bar, Period, Timeline};
use crate::ledger::Tip;
use crate::table::{GroupName, Id, Reason};

/// The most records on a page unless `--limit` says otherwise; more make browsers crawl.
pub const DEFAULT_LIMIT: u64 = 10_000;
/// The most holders that get a row in the timelines. Any one group fits.
pub const MAX_ROWS: usize = 10_000;
/// A group with more IDs than this is set in columns of thin rows. `audit.js` agrees.
const ROOMY_ROWS: usize = 32;

pub struct Page {
    pub timeline: Timeline,
    /// How many groups have records here and no timeline.
    undrawn: usize,
    rows: Vec<String>,
    first: Option<Timestamp>,
}

/// The stretch of time that the bars are drawn on.
#[derive(Clone, Copy)]
struct Axis {
    start: Timestamp,
    end: Timestamp,
}

impl Page {
    pub fn new(drawn: &[&GroupName], undrawn: usize) -> Self {
        Self { timeline: Timeline::new(drawn), undrawn, rows: Vec::new(), first: None }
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
        let cells = cells.map(|cell| format!("<td>{}</td>", escape(&cell))).concat();
        self.rows
            .push(format!("<tr data-revision=\"{0}\"><td>{0}</td>{cells}</tr>\n", commit.revision));
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// `cut` says that older records were left out.
    pub fn render(&self, filter: &Filter, tip: Tip, now: Timestamp, cut: bool) -> String {
        let end = filter.until.map_or(now, |until| until.min(now));
        let start = filter.since.filter(|_| !cut).or(self.first).unwrap_or(end).min(end);
        let axis = Axis { start, end };
        let mut timelines = String::new();
        for (name, ids) in &self.timeline.groups {
            let shown = |bars: &[Bar]| {
                let mut visible = bars.iter().filter(|bar| axis.shows(bar));
                visible.any(|bar| filter.minion.as_ref().is_none_or(|minion| *minion == bar.minion))
            };
            let rows: Vec<_> = ids.iter().filter(|(_, bars)| shown(bars)).collect();
            if !rows.is_empty() {
                timelines += &axis.section(name, &rows);
            }
        }
        if self.undrawn > 0 {
            timelines += &format!(
                "<p class=\"summary\">Groups with no room for a timeline: {}. Pick one with <code>--group</code>.</p>\n",
                self.undrawn
            );
        }
        let newest = if cut { "The newest " } else { "" };
        let summary = format!(
            "{newest}{} records, as of {} UTC. Head: <code>{tip}</code>",
            self.rows.len(),
            now.strftime("%F %T")
        );
        format!(
            include_str!("audit.html"),
            style = include_str!("audit.css"),
            script = include_str!("audit.js"),
            summary = summary,
            timelines = timelines,
            records = self.rows.concat(),
        )
    }
}

impl Axis {
    fn shows(self, bar: &Bar) -> bool {
        bar.start <= self.end && bar.end.is_none_or(|end| end >= self.start)
    }

    fn percent(self, time: Timestamp) -> f64 {
        let whole = self.end.duration_since(self.start).as_secs_f64().max(0.001);
        (100.0 * time.duration_since(self.start).as_secs_f64() / whole).clamp(0.0, 100.0)
    }

    fn section(self, name: &GroupName, rows: &[(&Id, &Vec<Bar>)]) -> String {
        let dense = rows.len() > ROOMY_ROWS;
        let (columns, ticks) = if dense { (3, 1) } else { (1, 4) };
        let whole = self.end.duration_since(self.start);
        let format = if whole.as_hours() >= 1 { "%F %H:%M" } else { "%F %T" };
        let tick = |index| {
            let time = self.start.checked_add(whole / ticks * index).unwrap_or(self.end);
            format!("<span>{}</span>", time.strftime(format))
        };
        let scale: String = (0..=ticks).map(tick).collect();
        let column = |rows: &[(&Id, &Vec<Bar>)]| {
            let rows: String = rows.iter().map(|(id, bars)| self.row(**id, bars)).collect();
            format!("<div><div class=\"scale\">{scale}</div>\n{rows}</div>")
        };
        let columns: String = rows.chunks(rows.len().div_ceil(columns)).map(column).collect();
        let class = if dense { "columns dense" } else { "columns" };
        let digits = rows.last().map_or(0, |(id, _)| id.to_string().len());
        format!(
            "<section data-group=\"{name}\"><h2>{name}</h2><div class=\"{class}\" style=\"--digits:{digits}\">{columns}</div></section>\n"
        )
    }

    fn row(self, id: Id, bars: &[Bar]) -> String {
        let bar = |bar: &Bar| {
            let (left, right) =
                (self.percent(bar.start), bar.end.map_or(100.0, |end| self.percent(end)));
            let (class, label) = match bar.period {
                Period::Held => ("held", bar.minion.as_str()),
                Period::Missing => ("missing", ""),
                Period::Cooling => ("cooling", ""),
                Period::Barred => ("barred", ""),
            };
            format!(
                "<button class=\"{class}\" style=\"left:min({left:.3}%,100% - 4px);width:{:.3}%\" data-revision=\"{}\" title=\"{}\"><span>{}</span></button>",
                (right - left).max(0.0),
                bar.revision,
                escape(&bar.tooltip),
                escape(label),
            )
        };
        let bars: String = bars.iter().filter(|bar| self.shows(bar)).map(bar).collect();
        format!("<div class=\"row\"><b>{id}</b><div class=\"track\">{bars}</div></div>\n")
    }
}
