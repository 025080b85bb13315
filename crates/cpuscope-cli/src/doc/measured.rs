//! The text of a whole measurement: of `run`, of `watch`, and of one target in a report.

use cpuscope::{Quantities, Quantity};

use super::blocks::{Block, Phrase};
use super::runs;
use super::style::Style;
use super::{job, tables, why};
use crate::facts::{Figure, Mark, Memory, MemoryKind, Rates, ThreadStates, wall_time};
use crate::record::Summary;
use crate::summary::{Commands, Summarizer, mean_of_runs};
use crate::text;

const SPARKLINE_COLUMNS: usize = 60;
/// Fewer readings than this have no shape to speak of.
const SHORTEST_SPARKLINE: usize = 4;
/// The answer names a peak that is this many times the mean, and at least this percent of a core.
const NOTABLE_PEAK_RATIO: f64 = 1.25;
const NOTABLE_PEAK_PERCENT: f64 = 5.0;

/// A summary, with all that is told beside it.
#[derive(Clone, Debug)]
pub struct Measured<'a> {
    pub title: String,
    /// For repeated runs, it is the mean of one run.
    pub summary: Summary,
    /// The summary of each run if there were several, and otherwise empty.
    pub runs: &'a [Summary],
    /// The logical CPUs of the machine.
    pub cpus: Option<u32>,
    /// [`Summarizer::outline`], or empty for no sparkline.
    pub outline: &'a [Option<f64>],
    pub commands: Option<&'a Commands>,
    /// Sentences without which the answer would mislead.
    pub remarks: Vec<Phrase>,
    /// More labelled values for `--verbose`.
    pub facts: Vec<(&'static str, Phrase)>,
}

impl<'a> Measured<'a> {
    pub fn new(summary: &Summary, cpus: Option<u32>) -> Measured<'a> {
        Measured {
            title: summary.target.clone(),
            summary: summary.clone(),
            runs: &[],
            cpus,
            outline: &[],
            commands: None,
            remarks: Vec::new(),
            facts: Vec::new(),
        }
    }

    /// A measurement on this machine, with the shape and the commands that `summarizer` holds.
    pub fn just_now(summary: &Summary, summarizer: &'a Summarizer) -> Measured<'a> {
        Measured {
            outline: summarizer.outline(),
            commands: Some(summarizer.commands()),
            ..Measured::new(summary, Some(cpuscope::cpu_count()))
        }
    }

    /// `runs` must not be empty.
    pub fn of_runs(runs: &'a [Summary], cpus: Option<u32>) -> Measured<'a> {
        Measured { runs, ..Measured::new(&mean_of_runs(runs), cpus) }
    }

    pub fn blocks(&self, style: Style) -> Vec<Block> {
        [self.answer(), self.details(style)].concat()
    }

    /// The line that answers "how much?", and the few sentences that must go with it.
    pub fn answer(&self) -> Vec<Block> {
        let summary = &self.summary;
        let mut sentences = Vec::new();
        if !summary.complete {
            sentences.push(incomplete(summary.incomplete_reason.as_deref()));
        }
        if let Some(code) = summary.exit_code.filter(|&code| code != 0) {
            sentences.push(format!("Its exit status was {code}.").into());
        }
        sentences.extend(runs::sentences(self.runs));
        sentences.extend(self.notable_peak());
        sentences.extend(cgroup_memory("At its peak, its cgroup held ", &summary.amounts.0));
        let states = ThreadStates::of_summary(summary);
        sentences.extend(why::sentences(summary.evidence.as_deref(), states));
        sentences.extend(job::sentences(summary, self.runs, self.commands));
        sentences.extend(self.budget());
        if let Some(count) = summary.left_running {
            let what = if count == 1 { "1 process".into() } else { format!("{count} processes") };
            let remedy = "whose later work is not counted; --wait-all waits for that";
            sentences.push(format!("It left {what} running, {remedy}.").into());
        }
        sentences.extend(self.remarks.iter().cloned());
        let mut blocks = vec![Block::Answer(self.headline())];
        blocks.extend(sentences.into_iter().map(Block::Sentence));
        blocks
    }

    /// All that follows the answer.
    pub fn details(&self, style: Style) -> Vec<Block> {
        let mut blocks = Vec::new();
        if self.outline.len() >= SHORTEST_SPARKLINE {
            // The top of the graph is at least one core, so that an idle target does not look busy.
            let shape = text::sparkline(self.outline, SPARKLINE_COLUMNS, 100.0, style.unicode);
            blocks.push(Block::Sparkline(shape));
        }
        if style.is_verbose {
            blocks.push(Block::Facts(self.all_facts()));
        }
        blocks.extend(job::tables(&self.summary, self.runs, self.commands, style));
        let rows = self.summary.by.as_deref().unwrap_or_default();
        blocks.extend(tables::of_rows(rows, self.summary.cpu_s, style));
        if style.is_verbose && self.runs.len() > 1 {
            blocks.extend(tables::of_spreads(self.runs, style));
        }
        blocks.extend(why::details(
            self.summary.evidence.as_deref(),
            &self.summary.amounts.0,
            style,
        ));
        blocks
    }

    /// `make: 3.03 s of CPU in 1.65 s (1.84 cores), peak memory 46.0 MiB`
    pub fn headline(&self) -> Phrase {
        let summary = &self.summary;
        let mut line = Phrase::name(&self.title).then(": ").then(self.cpu_time(summary.cpu_s));
        line = line.then(" of CPU in ").then(wall_time(summary));
        if self.runs.len() > 1 {
            line.push(" per run");
        }
        // The mean of a command's beginning is no bound on that of the whole.
        if !summary.cut_short {
            line = line.then(" (").then(rate(Rates::of(summary, self.cpus).mean)).then(")");
        }
        if let Some(peak) = Memory::of_summary(summary) {
            line = line.then(", peak memory ").then(memory(peak));
        }
        line
    }

    fn cpu_time(&self, seconds: f64) -> Figure {
        Figure::seconds(seconds).at_least_unless(self.summary.complete)
    }

    /// Names a peak that is well above the mean, since a service must be given room for it. A
    /// command that has exited is judged by its total, so it gets no such sentence.
    fn notable_peak(&self) -> Option<Phrase> {
        let rates = Rates::of(&self.summary, self.cpus);
        let least = NOTABLE_PEAK_PERCENT.max(NOTABLE_PEAK_RATIO * rates.mean.value);
        let peak = rates.peak.filter(|peak| peak.value >= least)?;
        if self.summary.exit_code.is_some() {
            return None;
        }
        Some(Phrase::from("Its peak was ").then(rate(peak)).then("."))
    }

    fn budget(&self) -> Option<Phrase> {
        let exceeded = self.summary.over_budget.as_ref()?;
        if !exceeded.is_empty() {
            let options: Vec<String> = exceeded.iter().map(|name| format!("--{name}")).collect();
            return Some(format!("It went over {}.", options.join(" and ")).into());
        }
        let doubt = if self.summary.complete { "" } else { ", as far as was seen" };
        Some(format!("It kept to its budget{doubt}.").into())
    }

    /// What is unknown or unclear is left out.
    fn all_facts(&self) -> Vec<(&'static str, Phrase)> {
        let summary = &self.summary;
        let mut facts =
            vec![("wall time", self.wall_time_and_readings()), ("CPU time", self.cpu_by_mode())];
        let rates = Rates::of(summary, self.cpus);
        facts.push(("mean", rate(rates.mean)));
        facts.extend(rates.median.map(|median| ("median", rate(median))));
        facts.extend(rates.p95.map(|p95| ("p95", rate(p95))));
        if let Some(peak) = rates.peak {
            let when = summary.peak_time.map(|time| time.strftime(" at %F %T UTC").to_string());
            facts.push(("peak", rate(peak).then(when)));
        }
        facts.extend(self.peak_memory().map(|peak| ("peak memory", peak)));
        let charged = summary.amounts.get(Quantity::CgroupMemory).map(Figure::bytes);
        facts.extend(charged.map(|bytes| ("cgroup peak", bytes.into())));
        facts.extend(summary.exit_code.map(|code| ("exit status", code.to_string().into())));
        facts.extend(self.facts.iter().cloned());
        facts
    }

    fn wall_time_and_readings(&self) -> Phrase {
        let summary = &self.summary;
        let time = Phrase::from(wall_time(summary));
        match summary.interval_s {
            Some(interval_s) if summary.readings > 1 => {
                let readings = Phrase::from(Figure::count(summary.readings)).then(" readings of ");
                time.then(" (").then(readings).then(Figure::seconds(interval_s)).then(")")
            }
            _ => time,
        }
    }

    fn cpu_by_mode(&self) -> Phrase {
        let total = Phrase::from(self.cpu_time(self.summary.cpu_s));
        let Some((user_s, system_s)) = self.summary.user_s.zip(self.summary.system_s) else {
            return total;
        };
        let [user, system] = [user_s, system_s].map(|seconds| self.cpu_time(seconds));
        total.then(" (user ").then(user).then(", system ").then(system).then(")")
    }

    fn peak_memory(&self) -> Option<Phrase> {
        let peak = Memory::of_summary(&self.summary)?;
        let mut words = labelled_memory(peak);
        // Summed RSS is too high, so with a PSS that may be too low it encloses the truth.
        if peak.kind == MemoryKind::Pss
            && peak.figure.mark() == Mark::AtLeast
            && let Some(rss) = Memory::peak_rss(&self.summary)
            && rss.kind == MemoryKind::SummedRss
        {
            words = words.then("; ").then(labelled_memory(rss));
        }
        Some(words)
    }
}

/// `37.5% of a core`, or `1.84 cores`. The figure is in percent of core.
pub(super) fn rate(percent: Figure) -> Phrase {
    if percent.value < 100.0 {
        Phrase::from(percent).then(" of a core")
    } else {
        Phrase::from(percent.in_cores()).then(" cores")
    }
}

/// Only a sum of RSS is labelled, since it is the one figure that is more than the target needs.
pub(super) fn memory(memory: Memory) -> Phrase {
    if memory.kind == MemoryKind::SummedRss {
        labelled_memory(memory)
    } else {
        memory.figure.into()
    }
}

pub(super) fn labelled_memory(memory: Memory) -> Phrase {
    Phrase::from(memory.figure).then(format!(" ({})", memory.kind.label()))
}

/// A cgroup's own account matters if it has a limit, since that is what the limit applies to.
pub(super) fn cgroup_memory(lead: &str, amounts: &Quantities) -> Option<Phrase> {
    let held = Figure::bytes(amounts.get(Quantity::CgroupMemory)?);
    let limit = Figure::bytes(amounts.get(Quantity::MemoryLimit)?);
    Some(
        Phrase::from(lead)
            .then(held)
            .then(" of the ")
            .then(limit)
            .then(" allowed, page cache included."),
    )
}

/// The library's reason ends in its one remedy.
pub(super) fn incomplete(reason: Option<&str>) -> Phrase {
    format!("Incomplete: {}.", reason.unwrap_or("some CPU time was not seen")).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::doc::text::write;

    fn build() -> Summary {
        let row = |name, cpu_s: f64, estimated_s: f64, count| {
            json!({"name": name, "cpu_s": cpu_s, "estimated_s": estimated_s, "count": count,
                   "count_complete": false})
        };
        serde_json::from_value(json!({
            "target": "make\u{1b}", "duration_s": 1.65, "readings": 17, "cpu_s": 3.03,
            "user_s": 2.509, "system_s": 0.521, "mean_percent_of_core": 183.6,
            "p50_percent_of_core": 190.0, "p95_percent_of_core": 198.9, "peak_percent_of_core": 207.0,
            "peak_uncertainty_percent_of_core": 8.0, "peak_time": "2026-01-02T03:04:05Z",
            "peak_rss_bytes": 46 << 20, "complete": true, "interval_s": 0.1, "exit_code": 0,
            "by": [row("cc1", 2.63, 0.11, 100), row("as", 0.243, 0.1, 70),
                   {"name": "(children of make)", "cpu_s": 0.155},
                   row("make", 0.002, 0.0, 1), row("sh", 0.000033, 0.000033, 1)],
        }))
        .unwrap()
    }

    #[test]
    fn a_build_is_answered_first_and_tiny_rows_are_left_out() {
        let outline = &[0.0, 200.0, 200.0, 0.0].map(Some);
        let measured = Measured { outline, ..Measured::new(&build(), Some(2)) };
        let expected = r"make\x1b: 3.03 s of CPU in 1.65 s (1.84 cores), peak memory 46.0 MiB
_##_

  program             CPU time  share  seen
  cc1                    2.6 s    87%   100
  as                   ~240 ms     8%    70
  (children of make)    155 ms     5%
";
        assert_eq!(write(&measured.blocks(Style::default())), expected);
        let verbose = write(&measured.blocks(Style { is_verbose: true, ..Style::default() }));
        for line in ["peak         2.00 cores at 2026-01-02 03:04:05 UTC", "  sh  ", "user 2.51 s"]
        {
            assert!(verbose.contains(line), "no {line:?} in\n{verbose}");
        }
    }

    #[test]
    fn a_brief_table_has_two_estimates_at_most_and_no_trace_of_unattributed_time() {
        let row = |name, cpu_s: f64| json!({"name": name, "cpu_s": cpu_s, "estimated_s": cpu_s});
        let tiny = json!({"name": null, "cpu_s": 0.000195});
        let text = |rows, most| {
            let summary = Summary { by: serde_json::from_value(rows).unwrap(), ..build() };
            let style = Style { rows: crate::args::Rows { most }, ..Style::default() };
            write(&Measured::new(&summary, None).details(style))
        };
        let brief = text(json!([row("a", 1.0), row("b", 0.9), row("c", 0.6), row("d", 0.5)]), 10);
        assert_eq!((brief.matches('~').count(), brief.matches('%').count()), (2, 4), "{brief}");
        let rows = json!([row("a", 2.0), row("b", 1.0), tiny]);
        assert!(!text(rows.clone(), 2).contains("unattributed"));
        assert!(text(rows, usize::MAX).contains("unattributed"));
    }

    #[test]
    fn an_incomplete_total_says_so_at_once() {
        let incomplete_reason = Some("a child was lost; use `run`".to_owned());
        let summary = Summary { complete: false, incomplete_reason, exit_code: Some(2), ..build() };
        let expected = r"make\x1b: at least 3.03 s of CPU in 1.65 s (at least 1.83 cores), peak memory 46.0 MiB
Incomplete: a child was lost; use `run`.
Its exit status was 2.
";
        assert_eq!(write(&Measured::new(&summary, Some(2)).answer()), expected);
    }
}
