//! The CPU request and limit, found by replaying a recording under many quotas at once.

use jiff::Timestamp;

use super::replay::{PERIOD_S, Replay};
use crate::facts::Figure;
use crate::record::{Reading, Summary, Throttling, seconds_between, window_start};

/// The limit is the least quota that throttles at most this part of the periods, plus headroom.
const THROTTLED_SHARE: f64 = 0.005;
/// The periods of a real quota begin at other moments than the readings did, and work varies.
const HEADROOM: f64 = 1.25;
/// The request is the least rate at which no work would be put off for longer than this.
const LONGEST_DELAY_S: f64 = 1.0;
/// A longer reading averages away the bursts that a quota throttles.
const LONGEST_FINE_WINDOW_S: f64 = 1.5 * PERIOD_S;
/// A reading is busy from this many cores on, and it takes this many busy periods to size a target.
const BUSY_CORES: f64 = 0.01;
const FEWEST_BUSY_PERIODS: f64 = 10.0;

#[derive(Clone, Debug)]
pub struct CpuNeeds {
    /// Why some of a run's work is not in the readings, if that is so.
    pub unfinished: Option<&'static str>,
    busy_s: f64,
    /// A replay for each quota that may be advised, lowest first.
    ladder: Vec<Replay>,
    asked: Option<Replay>,
    /// Readings that are together still shorter than a period.
    open_window_s: f64,
    open_cpu_s: f64,
    latest: Option<Timestamp>,
    /// The time for which it used nearly all that its quota, or else its CPUs, allowed.
    at_quota_s: f64,
    at_all_cpus_s: f64,
    quota_cores: Option<f64>,
}

pub struct CpuAdvice {
    /// Whether it did enough work for the request and the limit to mean anything.
    pub was_busy: bool,
    pub request_cores: f64,
    /// What the advised limit would have done, and the quota that was asked about.
    pub limit: Throttling,
    pub asked: Option<Throttling>,
    /// Why the target may need more than the recording shows, each with its remedy.
    pub doubts: Vec<String>,
    /// Whether the recording tells if it waited for a CPU.
    pub knows_waiting: bool,
}

impl CpuNeeds {
    pub fn new(asked_cores: Option<f64>) -> CpuNeeds {
        // The quotas from 0.01 to 9,900 cores that have two digits.
        let mut hundredths: Vec<u32> = (1..10).collect();
        for scale in [1, 10, 100, 1000, 10_000] {
            hundredths.extend((10..100).map(|digits| digits * scale));
        }
        CpuNeeds {
            unfinished: None,
            busy_s: 0.0,
            ladder: hundredths.iter().map(|&it| Replay::new(f64::from(it) / 100.0)).collect(),
            asked: asked_cores.map(Replay::new),
            open_window_s: 0.0,
            open_cpu_s: 0.0,
            latest: None,
            at_quota_s: 0.0,
            at_all_cpus_s: 0.0,
            quota_cores: None,
        }
    }

    pub fn add(&mut self, reading: &Reading) {
        let start = window_start(reading.time, reading.window_s);
        if self.latest.is_some_and(|latest| seconds_between(latest, start) > reading.window_s) {
            self.finish_work();
        }
        self.latest = Some(reading.time);
        self.open_window_s += reading.window_s;
        self.open_cpu_s += reading.cpu_s;
        if self.open_window_s > 0.95 * PERIOD_S {
            self.play_open_window();
        }
        if reading.cpu_s >= BUSY_CORES * reading.window_s {
            self.busy_s += reading.window_s;
        }
        let is_at = |cores: f64| reading.cpu_s > 0.9 * cores * reading.window_s;
        if reading.quota_cores.is_some_and(is_at) {
            self.at_quota_s += reading.window_s;
            self.quota_cores = reading.quota_cores;
        } else if reading.limit_cores.is_some_and(is_at) {
            self.at_all_cpus_s += reading.window_s;
        }
    }

    fn replays(&mut self) -> impl Iterator<Item = &mut Replay> {
        self.ladder.iter_mut().chain(&mut self.asked)
    }

    fn play_open_window(&mut self) {
        let window_s = std::mem::take(&mut self.open_window_s).max(0.95 * PERIOD_S);
        let cpu_s = std::mem::take(&mut self.open_cpu_s);
        self.replays().for_each(|replay| replay.play(window_s, cpu_s));
    }

    /// Says that no more work follows at once, as at a gap or the end of a run.
    pub fn finish_work(&mut self) {
        if self.open_window_s > 0.0 {
            self.play_open_window();
        }
        self.replays().for_each(Replay::drain);
    }

    /// `None` if there was no reading.
    pub fn advise(mut self, summary: &Summary) -> Option<CpuAdvice> {
        self.latest?;
        self.finish_work();
        let lowest = |is_enough: &dyn Fn(&Throttling) -> bool| {
            let mut outcomes = self.ladder.iter().map(|replay| replay.outcome);
            outcomes.find(is_enough).unwrap_or(self.ladder[self.ladder.len() - 1].outcome)
        };
        let tight =
            lowest(&|it| it.throttled_periods as f64 <= THROTTLED_SHARE * it.periods as f64);
        let limit = lowest(&|it| it.quota_cores >= HEADROOM * tight.quota_cores);
        let mean_cores = summary.cpu_s / summary.duration_s;
        let request =
            lowest(&|it| it.quota_cores >= mean_cores && it.longest_delay_s <= LONGEST_DELAY_S);
        Some(CpuAdvice {
            was_busy: self.was_busy(),
            request_cores: request.quota_cores,
            limit: if request.quota_cores > limit.quota_cores { request } else { limit },
            asked: self.asked.map(|replay| replay.outcome),
            doubts: self.doubts(summary),
            knows_waiting: waiting_s(summary).is_some(),
        })
    }

    fn was_busy(&self) -> bool {
        (self.busy_s / PERIOD_S).round() >= FEWEST_BUSY_PERIODS
    }

    fn doubts(&self, summary: &Summary) -> Vec<String> {
        let mut doubts = Vec::from_iter(self.unfinished.map(String::from));
        if !self.was_busy() {
            doubts.push("it was busy for under a second; record it under its real load".into());
            return doubts;
        }
        if !summary.complete {
            let reason = summary.incomplete_reason.as_deref();
            doubts.push(reason.unwrap_or("some CPU time was not seen").to_owned());
        }
        let window_s = summary.duration_s / summary.readings.max(1) as f64;
        if window_s > LONGEST_FINE_WINDOW_S {
            let window = Figure::seconds(window_s);
            doubts.push(format!(
                "readings of {window} are too coarse to show bursts; record with --interval 100ms"
            ));
        }
        let was_throttled = match summary.throttled_s {
            Some(throttled_s) => throttled_s > 0.01 * summary.cpu_s,
            None => self.at_quota_s > 0.01 * summary.duration_s,
        };
        if was_throttled {
            let cores = self.quota_cores.or(summary.quota_cores).map(Figure::mean);
            let size = cores.map(|cores| format!(" of {cores} cores")).unwrap_or_default();
            doubts.push(format!("it was itself throttled by a quota{size}; record it without one"));
        }
        if self.at_all_cpus_s > 0.05 * summary.duration_s {
            doubts.push("it used all the CPUs that it had, and may use more if it has more".into());
        } else if waiting_s(summary).is_some_and(|waiting_s| waiting_s > 0.25 * summary.cpu_s) {
            doubts.push("it often waited for a CPU; record it on a quieter machine".into());
        }
        doubts
    }
}

/// `--why` measures it, and `--commands` estimates it for processes with one thread.
fn waiting_s(summary: &Summary) -> Option<f64> {
    let of_steps = summary.steps.iter().flatten().filter_map(|step| step.waiting_s);
    summary.waiting_s.or(of_steps.reduce(|sum, waiting_s| sum + waiting_s))
}
