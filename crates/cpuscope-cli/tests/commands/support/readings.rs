//! Parsing what `cpuscope` prints, and checking it against the truth.

use serde_json::Value;
use std::collections::HashMap;
use std::time::Duration;
use workload::Load;

use super::{Truth, ms};

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

pub fn csv_rows(text: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[track_caller]
pub fn number(line: &Value, key: &str) -> f64 {
    line[key].as_f64().unwrap_or_else(|| panic!("no {key} in {line}"))
}

#[track_caller]
pub fn seconds(line: &Value, key: &str) -> Duration {
    Duration::from_secs_f64(number(line, key))
}

/// The time of the rows called `name`, after checking that all the rows add up.
#[track_caller]
pub fn time_of(line: &Value, name: impl Into<Value>) -> Duration {
    let (rows, name) = (line["by"].as_array().unwrap(), name.into());
    let sum: f64 = rows.iter().map(|row| number(row, "cpu_s")).sum();
    assert!((sum - number(line, "cpu_s")).abs() <= 1e-6 * (rows.len() + 1) as f64, "{line}");
    rows.iter().filter(|row| row["name"] == name).map(|row| seconds(row, "cpu_s")).sum()
}

/// How far the OS's own account of a process with `spinners` can be from the truth, at the two ends
/// of a window. It does not depend on the uncertainty that a reading claims.
pub fn tolerance_of(source: &str, spinners: u32) -> Duration {
    let staleness = ms(if cfg!(windows) { 32 } else { 10 }) * spinners.max(1);
    let rounding = ms(if source == "procfs" { 20 } else { 0 });
    2 * (staleness + rounding)
}

/// Checks a reading of a load with `spinners`, which `get` takes.
#[track_caller]
pub fn true_reading(load: &mut Load, spinners: u32, get: impl FnOnce() -> Value) -> Value {
    let before = load.report();
    let reading = get();
    let truth = Truth::of_spinners(before, load.report(), seconds(&reading, "window_s"), spinners);
    let tolerance = tolerance_of(reading["source"].as_str().unwrap(), spinners);
    truth.check_time(seconds(&reading, "cpu_s"), tolerance, &reading);
    truth.check_time(seconds(&reading, "cpu_s"), seconds(&reading, "uncertainty_s"), &reading);
    assert!(spinners == 0 || number(&reading, "cpu_s") > 0.0, "{reading}");
    reading
}

/// Checks that no reading is more than the CPUs can give, and that together they are the truth.
#[track_caller]
pub fn check_total(readings: &[Value], truth: Truth) {
    let mut total = Duration::ZERO;
    for reading in readings {
        let (cpu, doubt) = (seconds(reading, "cpu_s"), seconds(reading, "uncertainty_s"));
        let most = seconds(reading, "window_s") * cpuscope::cpu_count() + doubt;
        assert!(cpu <= most + Duration::from_micros(10), "{reading}");
        total += cpu;
    }
    // What one reading gains, its neighbour loses. So the total is off only at its two ends, each
    // by a tick or by the rounding of reaped time.
    truth.check_time(total, 2 * ms(25), readings.last().expect("a reading"));
}
