//! Where the times of some runs lie, and which of them are unlike the rest.

/// The ticks in which systems count CPU time, longest first: that of Windows, and those of
/// `/proc` and of gVisor. A summary does not name its source, but its times show the tick.
const TICKS_S: [f64; 2] = [0.015_625, 0.01];

/// An odd run is this many times the median, or the median is this many times the run.
const ODD_RATIO: f64 = 1.5;
/// It is also this many times further from the median than half of the runs are.
const ODD_DISTANCE: f64 = 8.0;
/// Starting a process varies by this much, so a smaller difference is never odd.
const SMALLEST_ODD_S: f64 = 0.005;

#[derive(Clone, Debug, PartialEq)]
pub struct Scatter {
    pub median: f64,
    pub min: f64,
    pub max: f64,
    /// The places of the runs that are unlike the rest.
    pub odd_runs: Vec<usize>,
}

impl Scatter {
    /// `None` if there is no run.
    pub fn of(times: &[f64]) -> Option<Scatter> {
        let min = times.iter().copied().reduce(f64::min)?;
        let max = times.iter().copied().reduce(f64::max)?;
        let median = median_of(times.to_vec());
        let usual_distance = median_of(times.iter().map(|time| (time - median).abs()).collect());
        let least_distance =
            SMALLEST_ODD_S.max(ODD_DISTANCE * usual_distance).max(1.5 * tick_of(times));
        let is_odd = |time: f64| {
            time.max(median) > ODD_RATIO * time.min(median)
                && (time - median).abs() > least_distance
        };
        let odd_runs = (0..times.len()).filter(|&place| is_odd(times[place])).collect();
        Some(Scatter { median, min, max, odd_runs })
    }
}

fn median_of(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

/// Zero if the values are in no known tick, or are all zero, as for a program that never ran.
pub(super) fn tick_of(values: &[f64]) -> f64 {
    if values.iter().all(|&value| value == 0.0) {
        return 0.0;
    }
    let is_multiple = |value: f64, tick: f64| (value - tick * (value / tick).round()).abs() < 1e-7;
    let fits = |tick: &f64| values.iter().all(|&value| is_multiple(value, *tick));
    TICKS_S.into_iter().find(fits).unwrap_or(0.0)
}
