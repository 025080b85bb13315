//! A summary for people, fit to paste into a bug report.

use super::summary_tables::{self, Table};
use crate::args::Rows;
use crate::record::{Row, Summary, is_pid};
use crate::summary::Commands;
use crate::text::{self, Bound, Memory, MemoryKind, Why, printable};

const SPARKLINE_COLUMNS: usize = 60;
/// A peak is shown even if its uncertainty is most of it, as long as that is under this many
/// points. It then tells that the target was idle.
const SMALL_UNCERTAINTY: f64 = 5.0;

impl Summary {
    /// The target as people know it, not yet made printable. A PID alone means nothing later, so
    /// it gets its process's `name`.
    pub fn title(&self, name: Option<&str>) -> String {
        match name {
            Some(name) if is_pid(&self.target) => format!("{} ({name})", self.target),
            _ => self.target.clone(),
        }
    }

    /// Whether the CPU figures are lower bounds.
    pub fn bound(&self) -> Bound {
        Bound::of(self.complete)
    }

    /// What goes before a CPU figure in a sentence.
    pub fn at_least(&self) -> &'static str {
        self.bound().words()
    }

    /// Whether the peak is mostly uncertainty, and so must not be a headline.
    pub fn is_peak_unclear(&self) -> bool {
        let limit = SMALL_UNCERTAINTY.max(self.peak_percent_of_core / 2.0);
        self.peak_uncertainty_percent_of_core.is_some_and(|points| points > limit)
    }

    /// Among few readings the 95th percentile is the peak itself, and so just as uncertain.
    pub fn p95_uncertainty(&self) -> Option<f64> {
        let is_peak = self.p95_percent_of_core >= self.peak_percent_of_core;
        self.peak_uncertainty_percent_of_core.filter(|_| is_peak)
    }

    /// The 95th percentile in percent, if it tells anything that the peak does not.
    pub fn p95_to_show(&self) -> Option<f64> {
        if self.is_peak_unclear() || self.p95_uncertainty().is_some() {
            return None;
        }
        Some(self.p95_percent_of_core)
    }
}

/// A summary with all that is shown beside it, as [`text`](SummaryView::text) or as
/// [`markdown`](SummaryView::markdown).
#[derive(Clone, Debug)]
pub struct SummaryView<'a> {
    pub summary: &'a Summary,
    /// More facts, as labels and printable values.
    pub notes: Vec<(&'static str, String)>,
    /// [`crate::summary::Summarizer::outline`], or empty for no sparkline.
    pub outline: &'a [Option<f64>],
    pub commands: Option<&'a Commands>,
    pub rows: Rows,
    /// [`text::unicode_ok`].
    pub unicode: bool,
}

impl<'a> SummaryView<'a> {
    pub fn new(summary: &'a Summary) -> SummaryView<'a> {
        let rows = Rows::default();
        SummaryView {
            summary,
            notes: Vec::new(),
            outline: &[],
            commands: None,
            rows,
            unicode: true,
        }
    }

    pub fn text(&self) -> String {
        text_block(&self.summary.target, &self.exit_status(), &self.facts(), &self.tables())
    }

    /// For a pull request or the summary of a CI job.
    pub fn markdown(&self) -> String {
        markdown_block(&self.summary.target, &self.exit_status(), &self.facts(), &self.tables())
    }

    fn exit_status(&self) -> String {
        self.summary.exit_code.map(|code| format!(" (exit status {code})")).unwrap_or_default()
    }

    fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = facts(self.summary);
        facts.extend(self.notes.iter().cloned());
        if self.outline.len() >= 4 {
            // The top of the graph is at least one core, so that an idle target does not look busy.
            let shape = text::sparkline(self.outline, SPARKLINE_COLUMNS, 100.0, self.unicode);
            facts.push(("shape", shape));
        }
        facts
    }

    fn tables(&self) -> Vec<Table> {
        let mut tables = vec![summary_tables::of_rows(self.summary, self.rows)];
        if let Some(commands) = self.commands {
            tables.extend(summary_tables::of_commands(commands, self.rows, self.unicode));
        }
        tables.retain(|table| !table.is_empty());
        tables
    }
}

/// A heading of the untrusted `target` and a `remark`, then labelled facts, then tables.
pub fn text_block(
    target: &str,
    remark: &str,
    facts: &[(&str, String)],
    tables: &[Table],
) -> String {
    let mut out = format!("{}{remark}\n", printable(target));
    for (label, value) in facts {
        out += &format!("  {label:<11} {value}\n");
    }
    for table in tables {
        out.push('\n');
        out += &table.text();
    }
    out
}

/// [`text_block`] as Markdown.
pub fn markdown_block(
    target: &str,
    remark: &str,
    facts: &[(&str, String)],
    tables: &[Table],
) -> String {
    let mut out = format!("### {}{remark}\n\n", text::markdown_code(target));
    for (label, value) in facts {
        out += &format!("- **{label}:** {}\n", text::markdown_text(value));
    }
    for table in tables {
        out.push('\n');
        out += &table.markdown();
    }
    out
}

/// Labels and printable values for everything but the rows. What is unknown is left out.
pub fn facts(s: &Summary) -> Vec<(&'static str, String)> {
    let bound = s.bound();
    let at_least = bound.words();
    let rate = |percent: f64| {
        format!("{at_least}{} cores ({})", bound.cores(percent / 100.0), bound.percent(percent))
    };
    let mut cpu = format!("{at_least}{}", bound.seconds(s.cpu_s));
    if let Some((user, system)) = s.user_s.zip(s.system_s) {
        cpu += &format!(" (user {}, system {})", bound.seconds(user), bound.seconds(system));
    }
    let mut readings = match s.readings {
        1 => "1 reading".to_owned(),
        count => format!("{} readings", text::count(count)),
    };
    if let Some(interval_s) = s.interval_s
        && s.readings > 1
    {
        readings += &format!(" of {}", text::seconds(interval_s));
    }
    let wall = format!("{} ({readings})", text::seconds(s.duration_s));
    let mut facts =
        vec![("wall time", wall), ("CPU time", cpu), ("mean", rate(s.mean_percent_of_core))];
    if s.readings > 1 {
        facts.push(("median", rate(s.p50_percent_of_core)));
        if let Some(p95) = s.p95_to_show() {
            facts.push(("p95", rate(p95)));
        }
        facts.push(("peak", peak(s)));
    }
    if let Some(memory) = peak_memory(s) {
        facts.push(("peak memory", memory));
    }
    if let Some(why) = Why::of_summary(s).sentence() {
        facts.push(("why", why));
    }
    if !s.complete {
        let reason = s.incomplete_reason.as_deref().unwrap_or("some CPU time was not seen");
        facts.push(("incomplete", printable(reason).into_owned()));
    }
    if let Some(exceeded) = &s.over_budget {
        facts.push(("budget", budget_verdict(exceeded, s.complete)));
    }
    facts
}

/// `exceeded` is the `over_budget` of a line.
pub fn budget_verdict(exceeded: &[String], is_complete: bool) -> String {
    if !exceeded.is_empty() {
        let options: Vec<String> = exceeded.iter().map(|name| format!("--{name}")).collect();
        format!("over {}", printable(&options.join(" and ")))
    } else if is_complete {
        "kept".to_owned()
    } else {
        "kept, as far as was seen".to_owned()
    }
}

fn peak(s: &Summary) -> String {
    if s.is_peak_unclear() {
        return "unclear, as readings this short are mostly uncertainty".to_owned();
    }
    let when = s.peak_time.map(|time| time.strftime(" at %F %T UTC").to_string());
    let cores = s.bound().cores(s.peak_percent_of_core / 100.0);
    format!("{}{cores} cores ({}){}", s.at_least(), peak_percent(s), when.unwrap_or_default())
}

fn peak_memory(s: &Summary) -> Option<String> {
    let peak = Memory::of_summary(s)?;
    let mut words = peak.labelled();
    // Summed RSS is too high, so with a PSS that is too low it encloses the truth.
    if peak.kind == MemoryKind::Pss
        && peak.bound == Bound::Lower
        && let Some(rss) = Memory::peak_rss(s)
        && rss.kind == MemoryKind::SummedRss
    {
        words += &format!("; {}", rss.labelled());
    }
    Some(words)
}

/// The peak with its uncertainty: `211.0% +/- 28.0`. Without that, a peak could claim more than
/// the machine has.
pub fn peak_percent(s: &Summary) -> String {
    let peak = s.bound().percent(s.peak_percent_of_core);
    match s.peak_uncertainty_percent_of_core {
        Some(points) => format!("{peak} +/- {}", text::uncertainty(points, 1)),
        None => peak,
    }
}

/// The same in cores, without the unit: `2.11 +/- 0.28`.
pub fn peak_cores(s: &Summary, sign: &str) -> String {
    let peak = s.bound().cores(s.peak_percent_of_core / 100.0);
    match s.peak_uncertainty_percent_of_core {
        Some(points) => format!("{peak} {sign} {}", text::uncertainty(points / 100.0, 2)),
        None => peak,
    }
}

/// What the rows are: "thread", "pool", "process" or "program".
pub fn row_kind(rows: &[Row]) -> &'static str {
    if rows.iter().any(|row| row.tid.is_some()) {
        "thread"
    } else if rows.iter().any(|row| row.pool) {
        "pool"
    } else if rows.iter().any(|row| row.pid.is_some()) {
        "process"
    } else {
        "program"
    }
}

/// A row's printable name in at most `columns`, then its thread or process id if it has one.
pub fn row_name(row: &Row, columns: usize) -> String {
    let name = text::truncate(&printable(row.label()), columns).into_owned();
    match row.id() {
        Some(id) => format!("{name} [{id}]"),
        None => name,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_build_reads_well() {
        let summary: Summary = serde_json::from_value(serde_json::json!({
            "target": "make\u{1b}", "duration_s": 10.0, "readings": 100, "cpu_s": 15.0, "user_s": 12.09,
            "system_s": 3.0, "mean_percent_of_core": 150.0, "p50_percent_of_core": 160.09,
            "p95_percent_of_core": 198.9, "peak_percent_of_core": 200.0, "peak_time": "2026-01-02T03:04:05Z",
            "peak_rss_bytes": 1 << 28, "complete": false, "incomplete_reason": "a child was lost",
            "waiting_s": 5.0, "interval_s": 0.1, "exit_code": 2,
            "by": [{"name": "cc1", "cpu_s": 12.0, "estimated_s": 1.0, "count": 1200, "count_complete": false}, {"name": null, "cpu_s": 3.0}],
        }))
        .unwrap();
        let expected = r"make\x1b (exit status 2)
  wall time   10.0 s (100 readings of 100 ms)
  CPU time    at least 15.0 s (user 12.0 s, system 3.00 s)
  mean        at least 1.50 cores (150.0%)
  median      at least 1.60 cores (160.0%)
  p95         at least 1.98 cores (198.9%)
  peak        at least 2.00 cores (200.0%) at 2026-01-02 03:04:05 UTC
  peak memory 256 MiB
  why         on average 0.50 threads were waiting for a CPU
  incomplete  a child was lost
  shape       _##_

  program         CPU time   share   count
  cc1              ~12.0 s  ~80.0%  >1,200
  (unattributed)    3.00 s   20.0%
  ~ partly estimated; > some processes were too brief to be counted
";
        let outline = &[0.0, 200.0, 200.0, 0.0].map(Some);
        let view = SummaryView { outline, unicode: false, ..SummaryView::new(&summary) };
        assert_eq!(view.text(), expected);
    }
}
