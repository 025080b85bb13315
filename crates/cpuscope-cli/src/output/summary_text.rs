//! A summary for people, fit to paste into a bug report.

use crate::record::{Row, Summary, is_pid};
use crate::text::{self, Bound, Why, pad_left, pad_right, printable};

const TOP_ROWS: usize = 10;
const NAME_COLUMNS: usize = 36;
const SPARKLINE_COLUMNS: usize = 60;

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
}

/// The summary as lines of text. `outline` is [`crate::summary::Summarizer::outline`], or empty for
/// no sparkline; `unicode` is [`text::unicode_ok`].
pub fn render(summary: &Summary, outline: &[Option<f64>], unicode: bool) -> String {
    render_with(summary, Vec::new(), outline, unicode)
}

/// [`render`] with more facts, as labels and printable values.
pub fn render_with(
    summary: &Summary,
    notes: Vec<(&'static str, String)>,
    outline: &[Option<f64>],
    unicode: bool,
) -> String {
    let mut out = printable(&summary.target).into_owned();
    if let Some(code) = summary.exit_code {
        out += &format!(" (exit status {code})");
    }
    out.push('\n');
    let mut facts = facts(summary);
    facts.extend(notes);
    if outline.len() >= 4 {
        // The top of the graph is at least one core, so that an idle target does not look busy.
        facts.push(("shape", text::sparkline(outline, SPARKLINE_COLUMNS, 100.0, unicode)));
    }
    for (label, value) in facts {
        out += &format!("  {label:<11} {value}\n");
    }
    if let Some(rows) = summary.by.as_deref().filter(|rows| !rows.is_empty()) {
        out.push('\n');
        out += &table(rows, summary.cpu_s);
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
    let plural = if s.readings == 1 { "" } else { "s" };
    let wall =
        format!("{} ({} reading{plural})", text::seconds(s.duration_s), text::count(s.readings));
    let mut facts =
        vec![("wall time", wall), ("CPU time", cpu), ("mean", rate(s.mean_percent_of_core))];
    if s.readings > 1 {
        let when = s.peak_time.map(|time| time.strftime(" at %F %T UTC").to_string());
        facts.push(("median", rate(s.p50_percent_of_core)));
        facts.push(("p95", rate(s.p95_percent_of_core)));
        let cores = bound.cores(s.peak_percent_of_core / 100.0);
        let percent = peak_percent(s);
        facts.push((
            "peak",
            format!("{at_least}{cores} cores ({percent}){}", when.unwrap_or_default()),
        ));
    }
    if let Some(bytes) = s.peak_rss_bytes {
        facts.push(("peak memory", text::bytes(bytes)));
    }
    if let Some(why) = Why::of_summary(s).sentence() {
        facts.push(("why", why));
    }
    if !s.complete {
        let reason = s.incomplete_reason.as_deref().unwrap_or("some CPU time was not seen");
        facts.push(("incomplete", printable(reason).into_owned()));
    }
    facts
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

/// What the rows are: "thread", "process" or "program".
pub fn row_kind(rows: &[Row]) -> &'static str {
    if rows.iter().any(|row| row.tid.is_some()) {
        "thread"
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

fn table(rows: &[Row], total_s: f64) -> String {
    let kind = row_kind(rows);
    let cells = |name: String, cpu_s: f64, count: Option<u32>| {
        let share =
            if total_s > 0.0 { text::percent(100.0 * cpu_s / total_s) } else { String::new() };
        let count = match count {
            Some(count) if kind == "program" => text::count(count.into()),
            _ => String::new(),
        };
        [name, text::seconds(cpu_s), share, count]
    };
    let count_heading = if kind == "program" { "count" } else { "" };
    let mut lines = vec![[kind, "CPU time", "share", count_heading].map(str::to_owned)];
    let mut hidden = 0;
    let mut hidden_s = 0.0;
    let mut hides_others = false;
    for (index, row) in rows.iter().enumerate() {
        // The unattributed row is always shown, and "(1 more)" would save no line.
        if index < TOP_ROWS || row.name.is_none() || rows.len() == TOP_ROWS + 1 {
            lines.push(cells(row_name(row, NAME_COLUMNS), row.cpu_s, row.count));
        } else {
            hidden += 1;
            hidden_s += row.cpu_s;
            hides_others |= row.is_others();
        }
    }
    if hidden > 0 {
        let or_more = if hides_others { "+" } else { "" };
        lines.push(cells(format!("({hidden}{or_more} more)"), hidden_s, None));
    }
    let columns = lines.iter().map(|line| text::width(&line[0])).max().unwrap_or(0);
    let layout = |[name, cpu, share, count]: &[String; 4]| {
        let (name, cpu) = (pad_right(name, columns), pad_left(cpu, 9));
        format!("  {name} {cpu} {share:>7} {count:>7}").trim_end().to_owned() + "\n"
    };
    lines.iter().map(layout).collect()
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
            "waiting_s": 5.0, "exit_code": 2,
            "by": [{"name": "cc1", "cpu_s": 12.0, "count": 1200}, {"name": null, "cpu_s": 3.0}],
        }))
        .unwrap();
        let expected = r"make\x1b (exit status 2)
  wall time   10.0 s (100 readings)
  CPU time    at least 15.0 s (user 12.0 s, system 3.00 s)
  mean        at least 1.50 cores (150.0%)
  median      at least 1.60 cores (160.0%)
  p95         at least 1.98 cores (198.9%)
  peak        at least 2.00 cores (200.0%) at 2026-01-02 03:04:05 UTC
  peak memory 256 MiB
  why         waiting for a CPU 25% of the time
  incomplete  a child was lost
  shape       _##_

  program         CPU time   share   count
  cc1               12.0 s   80.0%   1,200
  (unattributed)    3.00 s   20.0%
";
        assert_eq!(render(&summary, &[0.0, 200.0, 200.0, 0.0].map(Some), false), expected);
    }
}
