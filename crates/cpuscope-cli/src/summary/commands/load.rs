//! How many threads of a job were runnable over time: running, or waiting for a CPU.
//!
//! A busy machine gives a job fewer cores, but leaves this number much the same. Waiting is known
//! from readings with `--why`, and otherwise from the lines of processes with a single thread.

use jiff::Timestamp;

use crate::record::{Process, Reading, seconds_between, window_start};

/// Past this many slices, neighbours are merged.
const MOST_SLICES: usize = 2048;

#[derive(Clone, Debug, Default)]
pub struct Load {
    pub start: Option<Timestamp>,
    pub slices: Vec<Slice>,
    /// The last slice takes in readings until it is this long.
    slice_s: f64,
    /// The CPU time of the processes whose lines tell how long they waited, and of the others.
    told_cpu_s: f64,
    untold_cpu_s: f64,
    /// The same of the readings.
    told_by_readings_s: f64,
    cpu_s: f64,
}

/// One or more consecutive readings.
#[derive(Clone, Copy, Debug, Default)]
pub struct Slice {
    /// Seconds from the start of the first reading.
    pub start_s: f64,
    pub end_s: f64,
    /// The time that was measured, which leaves out gaps.
    pub duration_s: f64,
    pub cpu_s: f64,
    waiting_by_readings_s: f64,
    waiting_by_processes_s: f64,
}

impl Slice {
    /// Either source can miss some waiting, so the higher one is nearer the truth.
    pub fn waiting_s(&self) -> f64 {
        self.waiting_by_readings_s.max(self.waiting_by_processes_s)
    }

    /// The mean number of runnable threads.
    pub fn runnable(&self) -> f64 {
        (self.cpu_s + self.waiting_s()) / self.duration_s
    }

    pub fn extend(&mut self, later: &Slice) {
        self.end_s = later.end_s;
        self.duration_s += later.duration_s;
        self.cpu_s += later.cpu_s;
        self.waiting_by_readings_s += later.waiting_by_readings_s;
        self.waiting_by_processes_s += later.waiting_by_processes_s;
    }

    fn cpu_s_between(&self, from_s: f64, to_s: f64) -> f64 {
        let overlap_s = to_s.min(self.end_s) - from_s.max(self.start_s);
        if overlap_s > 0.0 { self.cpu_s * overlap_s / (self.end_s - self.start_s) } else { 0.0 }
    }
}

impl Load {
    pub fn add_reading(&mut self, reading: &Reading) {
        if reading.window_s <= 0.0 {
            return;
        }
        let start = *self.start.get_or_insert(window_start(reading.time, reading.window_s));
        let end_s = seconds_between(start, reading.time);
        let slice = Slice {
            start_s: end_s - reading.window_s,
            end_s,
            duration_s: reading.window_s,
            cpu_s: reading.cpu_s,
            waiting_by_readings_s: reading.waiting_s.unwrap_or(0.0)
                + reading.throttled_s.unwrap_or(0.0),
            waiting_by_processes_s: 0.0,
        };
        self.cpu_s += reading.cpu_s;
        if reading.waiting_s.is_some() {
            self.told_by_readings_s += reading.cpu_s;
        }
        match self.slices.last_mut() {
            Some(last) if last.duration_s < self.slice_s => last.extend(&slice),
            _ => self.slices.push(slice),
        }
        if self.slices.len() > MOST_SLICES {
            self.merge_neighbours();
        }
    }

    fn merge_neighbours(&mut self) {
        let merge = |pair: &[Slice]| {
            let mut merged = pair[0];
            pair[1..].iter().for_each(|later| merged.extend(later));
            merged
        };
        self.slices = self.slices.chunks(2).map(merge).collect();
        self.slice_s = self.duration_s() / self.slices.len() as f64;
    }

    /// A process does not tell when it waited. It is taken to have waited when the job ran.
    pub fn add_process(&mut self, process: &Process) {
        let Some((waiting_s, start)) = process.waiting_s.zip(self.start) else {
            self.untold_cpu_s += process.own_s;
            return;
        };
        self.told_cpu_s += process.own_s;
        let from_s = seconds_between(start, process.start);
        let to_s = process.end.map_or(f64::INFINITY, |end| seconds_between(start, end));
        let first = self.slices.partition_point(|slice| slice.end_s <= from_s);
        let length = self.slices[first..].partition_point(|slice| slice.start_s < to_s);
        let life = &mut self.slices[first..first + length];
        let cpu_s: f64 = life.iter().map(|slice| slice.cpu_s_between(from_s, to_s)).sum();
        if cpu_s > 0.0 {
            for slice in life {
                slice.waiting_by_processes_s +=
                    waiting_s * slice.cpu_s_between(from_s, to_s) / cpu_s;
            }
        }
    }

    pub fn duration_s(&self) -> f64 {
        self.slices.iter().map(|slice| slice.duration_s).sum()
    }

    /// Whether waiting is known of nearly all the work. If not, `runnable` may be too low.
    pub fn knows_waiting(&self) -> bool {
        let by_processes = self.told_cpu_s > 0.0 && self.untold_cpu_s <= 0.1 * self.told_cpu_s;
        by_processes || self.told_by_readings_s > 0.9 * self.cpu_s
    }
}
