//! Round numbers for the axes of a still picture.

use super::chart::Clock;

/// An axis from zero to `top`, with labelled ticks.
#[derive(Debug, PartialEq)]
pub struct Axis {
    pub top: f64,
    pub ticks: Vec<(f64, String)>,
}

impl Axis {
    pub fn percent(highest: f64) -> Axis {
        Axis::covering(highest.max(1.0), 6.0, 1.0, "%")
    }

    pub fn threads(highest: f64) -> Axis {
        Axis::covering(highest.max(1.0), 4.0, 1.0, "")
    }

    pub fn memory(highest_kib: f64) -> Axis {
        let units = [(" GiB", 1024.0 * 1024.0), (" MiB", 1024.0)];
        let (unit, kib) =
            units.into_iter().find(|unit| highest_kib >= unit.1).unwrap_or((" KiB", 1.0));
        Axis::covering(highest_kib.max(1.0) / kib, 4.0, kib, unit)
    }

    pub fn time(span_s: f64) -> Axis {
        let step = time_step(span_s);
        let label = |at_s: f64| {
            if span_s < 120.0 { format!("{} s", plain(at_s)) } else { elapsed(at_s as u64) }
        };
        let ticks = (0..=(span_s / step + 1e-9) as u32).map(|n| f64::from(n) * step);
        Axis { top: span_s, ticks: ticks.map(|at_s| (at_s, label(at_s))).collect() }
    }

    /// Its ticks are at round times of day in UTC, and midnight is named by its date.
    pub fn time_of_day(span_s: f64, clock: Clock) -> Axis {
        let step = time_step(span_s).max(1.0);
        let mut ticks = Vec::new();
        let first_s = (-clock.unix_s()).rem_euclid(step);
        for at_s in (0..).map(|n| first_s + f64::from(n) * step).take_while(|&at_s| at_s <= span_s)
        {
            // Half a second more keeps a rounding error from naming the second before.
            let time = clock.time_at(at_s + 0.5);
            let format = if time.as_second() % 86400 == 0 {
                "%F"
            } else if step >= 60.0 {
                "%R"
            } else {
                "%T"
            };
            ticks.push((at_s, time.strftime(format).to_string()));
        }
        Axis { top: span_s, ticks }
    }

    /// Ends a little above `highest`, so that a reading of 201% does not double the axis.
    fn covering(highest: f64, most_ticks: f64, factor: f64, unit: &str) -> Axis {
        let top = highest * 1.06;
        let step = round_step(highest / most_ticks);
        let ticks = (0..=(top / step) as u32).map(|n| f64::from(n) * step);
        Axis {
            top: top * factor,
            ticks: ticks.map(|at| (at * factor, format!("{}{unit}", plain(at)))).collect(),
        }
    }
}

/// The seconds between the ticks of a time axis, of which there are at most ten.
fn time_step(span_s: f64) -> f64 {
    const CLOCK_STEPS: [u32; 15] =
        [5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
    let least = span_s / 10.0;
    if least <= 2.0 {
        return round_step(least);
    }
    let whole_days = round_step(least / 86400.0).ceil() * 86400.0;
    CLOCK_STEPS.into_iter().map(f64::from).find(|&step| step >= least).unwrap_or(whole_days)
}

/// The first of 1, 2, 5, 10, 20 and so on, or their tenths, that reaches `least`.
fn round_step(least: f64) -> f64 {
    let power = 10f64.powf(least.log10().floor());
    [1.0, 2.0, 5.0]
        .into_iter()
        .map(|n| n * power)
        .find(|&step| step >= least)
        .unwrap_or(10.0 * power)
}

/// Without the error that multiplying floats leaves, so that 0.15 is printed as that.
fn plain(value: f64) -> f64 {
    (value * 1e6).round() / 1e6
}

/// `0`, `2m 30s`, `1h`, `2d 12h`.
fn elapsed(seconds: u64) -> String {
    let parts = [
        (seconds / 86400, 'd'),
        (seconds / 3600 % 24, 'h'),
        (seconds / 60 % 60, 'm'),
        (seconds % 60, 's'),
    ];
    let parts: Vec<String> =
        parts.iter().filter(|part| part.0 > 0).map(|(n, unit)| format!("{n}{unit}")).collect();
    if parts.is_empty() { "0".to_owned() } else { parts.join(" ") }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(axis: Axis) -> String {
        axis.ticks.into_iter().map(|tick| tick.1).collect::<Vec<_>>().join(", ")
    }

    #[test]
    fn ticks_are_round() {
        assert_eq!(labels(Axis::percent(201.0)), "0%, 50%, 100%, 150%, 200%");
        assert_eq!(labels(Axis::percent(0.0)), "0%, 0.2%, 0.4%, 0.6%, 0.8%, 1%");
        assert_eq!(labels(Axis::memory(1.2 * 1024.0 * 1024.0)), "0 GiB, 0.5 GiB, 1 GiB");
        assert_eq!(labels(Axis::time(0.25)), "0 s, 0.05 s, 0.1 s, 0.15 s, 0.2 s, 0.25 s");
        assert_eq!(labels(Axis::time(160.0)), "0, 30s, 1m, 1m 30s, 2m, 2m 30s");
        assert_eq!(labels(Axis::time(5.5 * 86400.0)), "0, 1d, 2d, 3d, 4d, 5d");
    }
}
