//! Many readings of one target become one summary, in bounded memory.

mod commands;
mod limits;
mod memory;
mod outline;
mod percentiles;
mod rates;
mod repeated;
mod rows;
mod totals;

pub use commands::{Commands, Parallelism, mean_steps};
pub use limits::Limits;
pub use memory::keep_highest;
pub use repeated::{mean_of_runs, statistics_of};
pub use totals::QuantityTotals;

use cpuscope::Evidence;

use crate::record::{Line, Process, Reading, Summary, findings_of};
use memory::MemoryPeaks;
use rates::Rates;
use rows::RowTotals;

/// Sums up the readings of one target.
///
/// Percentiles are weighted by time. They are exact up to 4,096 readings, and after that at most
/// 0.2% of their value (or 0.001 points) too high.
#[derive(Clone, Debug, Default)]
pub struct Summarizer {
    interval_s: Option<f64>,
    /// The interval of the first reading, and whether a later one had another.
    first_interval_s: Option<f64>,
    has_mixed_intervals: bool,
    target: String,
    readings: u64,
    down_s: f64,
    totals: QuantityTotals,
    limits: Limits,
    /// The rates of the full readings and of the [partial](Summarizer::is_partial) ones.
    full: Rates,
    partial: Rates,
    waiting_incomplete: bool,
    incomplete: bool,
    incomplete_reason: Option<String>,
    rows: RowTotals,
    memory: MemoryPeaks,
    commands: Commands,
    evidence: Option<Box<Evidence>>,
    latest_busiest_thread_s: Option<f64>,
}

impl Summarizer {
    /// `interval_s` is the interval that was asked for, if it is known.
    pub fn new(interval_s: Option<f64>) -> Summarizer {
        Summarizer { interval_s, ..Summarizer::default() }
    }

    /// Changes the interval for the readings still to come.
    pub fn set_interval(&mut self, interval_s: Option<f64>) {
        self.interval_s = interval_s;
    }

    /// Whether the window is under half the interval, as the last one often is. Its rate is mostly
    /// timing noise, so it counts in the totals, but in the peak and percentiles only if no full
    /// reading exists.
    pub fn is_partial(&self, reading: &Reading) -> bool {
        self.interval_s.is_some_and(|interval| reading.window_s < interval / 2.0)
    }

    pub fn add(&mut self, reading: &Reading) {
        if self.readings == 0 {
            self.target.clone_from(&reading.target);
            self.first_interval_s = self.interval_s;
        }
        self.has_mixed_intervals |= self.interval_s != self.first_interval_s;
        self.readings += 1;
        self.totals.add(reading);
        self.limits.add(reading);
        self.waiting_incomplete |= !reading.waiting_complete;
        if self.is_partial(reading) {
            self.partial.add(reading);
        } else {
            self.full.add(reading);
        }
        if !reading.complete {
            self.incomplete = true;
            if self.incomplete_reason.is_none() {
                self.incomplete_reason.clone_from(&reading.incomplete_reason);
            }
        }
        self.latest_busiest_thread_s = reading.busiest_thread_s;
        if let Some(evidence) = &reading.evidence {
            self.evidence.get_or_insert_default().add_later(evidence);
        }
        self.rows.add(reading);
        self.memory.add(reading);
        self.commands.add_reading(reading);
    }

    /// Takes in time for which a followed target had no reading, because it was not running.
    pub fn add_downtime(&mut self, seconds: f64) {
        if seconds > 0.0 {
            self.down_s += seconds;
            self.full.percentiles.add(0.0, seconds);
            self.partial.percentiles.add(0.0, seconds);
        }
    }

    /// Takes a reading or a process, and ignores any other line.
    pub fn add_line(&mut self, line: &Line) {
        match line {
            Line::Reading(reading) => self.add(reading),
            Line::Process(process) => self.add_process(process),
            _ => {}
        }
    }

    pub fn add_process(&mut self, process: &Process) {
        self.commands.add_process(process);
    }

    /// Says that any further lines are those of another run of the same command.
    pub fn end_run(&mut self) {
        self.commands.end_run();
    }

    pub fn commands(&self) -> &Commands {
        &self.commands
    }

    /// `None` until some time has been measured.
    pub fn summary(&self) -> Option<Summary> {
        let rates = self.rates();
        let peak = rates.peak?;
        let mut summary = Summary {
            target: self.target.clone(),
            readings: self.readings,
            down_s: (self.down_s > 0.0).then_some(self.down_s),
            p50_percent_of_core: rates.percentiles.at(0.50)?,
            p95_percent_of_core: rates.percentiles.at(0.95)?,
            complete: !self.incomplete,
            incomplete_reason: self.incomplete_reason.clone(),
            waiting_complete: !self.waiting_incomplete,
            findings: self.evidence.as_deref().map(findings_of),
            evidence: self.evidence.clone(),
            by: self.rows.rows(),
            steps: self.commands.steps(),
            ..Summary::default()
        };
        self.totals.write_to(&mut summary);
        if summary.duration_s <= 0.0 {
            return None;
        }
        self.memory.write_to(&mut summary);
        if !self.has_mixed_intervals {
            summary.interval_s = self.first_interval_s;
        }
        summary.busiest_thread_s = self.busiest_thread_s(&summary);
        let mean = 100.0 * summary.cpu_s / (summary.duration_s + self.down_s);
        summary.mean_percent_of_core = mean;
        summary.peak_percent_of_core = peak.percent.max(mean);
        // A busy partial reading can lift the mean over every full one. The peak was then at least
        // the mean, at no known moment.
        if mean <= peak.percent + 0.001 {
            summary.peak_uncertainty_percent_of_core = peak.uncertainty;
            summary.peak_time = Some(peak.time);
        }
        Some(summary)
    }

    /// The busiest thread of one reading need not be that of the next, so their times do not add up.
    fn busiest_thread_s(&self, summary: &Summary) -> Option<f64> {
        if self.readings == 1 {
            return self.latest_busiest_thread_s;
        }
        summary.blocked_s?;
        let busiest = summary.by.iter().flatten().find(|row| row.tid.is_some())?;
        Some(busiest.cpu_s)
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    /// Percent of core from start to end in at most 512 steps, each the highest of its readings:
    /// what `text::sparkline` takes.
    pub fn outline(&self) -> &[Option<f64>] {
        self.rates().outline.steps()
    }

    fn rates(&self) -> &Rates {
        if self.full.peak.is_some() { &self.full } else { &self.partial }
    }
}

#[cfg(test)]
mod tests;
