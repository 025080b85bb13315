use jiff::Timestamp;

use super::*;
use crate::record::{Causes, RowKind};
use crate::record::{MAX_ROWS, Row};

fn reading(second: i64, window_s: f64, percent: f64) -> Reading {
    let time = Timestamp::from_second(second).unwrap();
    Reading {
        percent_of_core: percent,
        ..Reading::new(time, "t", window_s, window_s * percent / 100.0)
    }
}

fn summarize(readings: impl IntoIterator<Item = Reading>) -> Summary {
    let mut summarizer = Summarizer::new(Some(1.0));
    readings.into_iter().for_each(|reading| summarizer.add(&reading));
    summarizer.summary().unwrap()
}

fn row(name: &str, cpu_s: f64, count: u32, started: Option<u32>) -> Row {
    Row { name: Some(name.into()), cpu_s, count: Some(count), started, ..Row::default() }
}

#[test]
fn nothing_measured_is_no_summary() {
    assert_eq!(Summarizer::new(None).summary(), None);
}

#[test]
fn mean_and_percentiles_are_weighted_by_time() {
    let s = summarize([reading(1, 1.0, 100.0), reading(2, 1.0, 200.0), reading(10, 8.0, 10.0)]);
    assert!((s.mean_percent_of_core - 38.0).abs() < 1e-9);
    assert_eq!((s.p50_percent_of_core, s.p95_percent_of_core), (10.0, 200.0));
    assert_eq!((s.peak_percent_of_core, s.peak_time.unwrap().as_second()), (200.0, 2));
    assert_eq!((s.readings, s.duration_s, s.user_s, s.by), (3, 10.0, None, None));
}

#[test]
fn mean_and_percentiles_cover_downtime() {
    let mut summarizer = Summarizer::new(Some(1.0));
    summarizer.add(&reading(1, 1.0, 100.0));
    summarizer.add_downtime(3.0);
    let s = summarizer.summary().unwrap();
    assert_eq!((s.duration_s, s.down_s, s.mean_percent_of_core), (1.0, Some(3.0), 25.0));
    assert_eq!((s.p50_percent_of_core, s.p95_percent_of_core), (0.0, 100.0));
}

#[test]
fn long_recordings_stay_within_the_stated_error() {
    let s = summarize(
        (1..=100_000).map(|n| reading(n, 1.0, ((n * 7919) % 100_000 + 1) as f64 / 100.0)),
    );
    assert!((500.0..=501.0).contains(&s.p50_percent_of_core), "{s:?}");
    assert!((950.0..=951.9).contains(&s.p95_percent_of_core), "{s:?}");
    assert_eq!(s.peak_percent_of_core, 1000.0);
}

#[test]
fn a_partial_reading_sets_the_peak_only_alone() {
    let s = summarize([reading(1, 1.0, 50.0), reading(2, 1.0, 10.0), reading(3, 0.01, 400.0)]);
    assert_eq!((s.peak_percent_of_core, s.p95_percent_of_core), (50.0, 50.0));
    assert!((s.cpu_s - 0.64).abs() < 1e-9);
    assert_eq!(summarize([reading(1, 0.01, 400.0)]).peak_percent_of_core, 400.0);
}

#[test]
fn the_peak_is_never_below_the_mean() {
    let s = summarize([reading(1, 1.0, 0.0), reading(2, 0.25, 100.0)]);
    assert_eq!((s.mean_percent_of_core, s.peak_percent_of_core, s.peak_time), (20.0, 20.0, None));
}

#[test]
fn a_value_missing_from_some_readings_is_not_passed_off_as_a_total() {
    let known = Reading { user_s: Some(0.5), waiting_s: Some(0.25), ..reading(1, 1.0, 50.0) };
    let unknown =
        Reading { complete: false, incomplete_reason: Some("why".into()), ..reading(2, 1.0, 50.0) };
    let s = summarize([known, unknown]);
    assert_eq!((s.user_s, s.waiting_s, s.waiting_complete), (None, Some(0.25), false));
    assert_eq!((s.complete, s.incomplete_reason.as_deref()), (false, Some("why")));
}

#[test]
fn a_limit_that_changes_has_a_mean_but_no_constant_value() {
    let mut summarizer = Summarizer::new(None);
    let mut limits_after = |window_s, limit_cores| {
        summarizer.add(&Reading { limit_cores, ..reading(1, window_s, 50.0) });
        let limits = summarizer.limits();
        [limits.latest_cores(), limits.mean_cores(), limits.constant_cores()]
    };
    assert_eq!(limits_after(1.0, Some(4.0)), [Some(4.0); 3]);
    assert_eq!(limits_after(3.0, Some(2.0)), [Some(2.0), Some(2.5), None]);
    assert_eq!(limits_after(1.0, None), [Some(2.0), None, None]);
}

#[test]
fn counts_add_starts_or_take_the_largest() {
    let with = |rows| Reading { by: Some(rows), ..reading(1, 1.0, 100.0) };
    let s = summarize([
        with(vec![row("cc", 0.75, 3, Some(3)), row("ld", 0.25, 2, None)]),
        with(vec![row("cc", 0.75, 4, Some(2)), row("ld", 0.25, 1, None)]),
        reading(3, 1.0, 25.0),
    ]);
    let unattributed = Row { cpu_s: 0.25, ..Row::default() };
    assert_eq!(s.by.unwrap(), [row("cc", 1.5, 5, None), row("ld", 0.5, 2, None), unattributed]);
}

#[test]
fn endless_distinct_rows_still_sum_to_the_total() {
    let s = summarize((0..20_000).map(|n| {
        let brief = Row { pid: Some(n), ..row("sh", 0.75, 1, None) };
        Reading { by: Some(vec![brief, row("make", 0.25, 1, None)]), ..reading(1, 1.0, 100.0) }
    }));
    let rows = s.by.unwrap();
    assert_eq!(rows.len(), MAX_ROWS);
    assert_eq!(rows.iter().map(|row| row.cpu_s).sum::<f64>(), s.cpu_s);
    assert_eq!(rows.iter().filter_map(|row| row.count).sum::<u32>(), 20_001);
    assert_eq!(rows[1], row("make", 5000.0, 1, None));
}

#[test]
fn the_outline_is_bounded_and_keeps_a_spike() {
    let mut summarizer = Summarizer::new(None);
    (0..5000).for_each(|n| summarizer.add(&reading(n, 1.0, if n == 1234 { 99.0 } else { 1.0 })));
    assert_eq!(summarizer.outline().len(), 313);
    assert_eq!(summarizer.outline()[1234 / 16], Some(99.0));
}

#[test]
fn the_busiest_thread_is_that_of_the_whole_and_not_a_sum_of_several() {
    let busiest = |has_rows: bool| {
        let mut summarizer = Summarizer::new(None);
        for tid in [1, 2, 3, 1] {
            let row = Row { cpu_s: 1.0, tid: Some(tid), ..Row::new(RowKind::Named, "worker") };
            summarizer.add(&Reading {
                busiest_thread_s: Some(1.0),
                blocked_s: Some(Causes { lock: 2.0, ..Causes::default() }),
                by: has_rows.then(|| vec![row]),
                ..Reading::new(jiff::Timestamp::UNIX_EPOCH, "pool", 1.0, 1.0)
            });
        }
        summarizer.summary().unwrap().busiest_thread_s
    };
    assert_eq!([busiest(true), busiest(false)], [Some(2.0), None]);
}
