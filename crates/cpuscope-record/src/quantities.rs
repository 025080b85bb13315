//! The quantities that have a field of their own in a reading, a summary or a row.
//!
//! This table drives both kinds of CSV, the reader's checks and the totals of a summary. The counts
//! and sizes in the library's table need no entry here, and their columns follow the first
//! of these. A new entry must be marked `after_amounts`, so that no column moves.

use super::Summary;
use super::quantity::Quantity;
use super::quantity::Rule::{Sum, SumOfKnown, Unchanging};
use super::quantity::Unit::{Bytes, Cores, Percent, Plain, Seconds};

/// Declares one member of `blocked_s`, such as `blocked_disk_s`.
macro_rules! blocked {
    ($cause:ident) => {{
        let key = concat!("blocked_", stringify!($cause), "_s");
        Quantity::new(Seconds)
            .in_reading(key, |r| r.blocked_s.map(|it| it.$cause).into())
            .in_summary(key, |s| s.blocked_s.map(|it| it.$cause).into())
            .in_row(key, |row| row.blocked_s.map(|it| it.$cause).into())
            .totalled(SumOfKnown(mark_waiting_incomplete), |s, total| {
                s.blocked_s.get_or_insert_default().$cause = total;
            })
    }};
}

/// Declares one member of `idle_s`.
macro_rules! idle {
    ($cause:ident) => {{
        let key = concat!("idle_", stringify!($cause), "_s");
        Quantity::new(Seconds)
            .in_reading(key, |r| r.idle_s.map(|it| it.$cause).into())
            .in_summary(key, |s| s.idle_s.map(|it| it.$cause).into())
            .totalled(SumOfKnown(mark_waiting_incomplete), |s, total| {
                s.idle_s.get_or_insert_default().$cause = total;
            })
    }};
}

/// The order is that of the CSV columns, which scripts rely on, so new entries go at the end.
pub static QUANTITIES: &[Quantity] = &[
    Quantity::new(Plain).in_reading("time", |r| r.time.into()).repeated_on_rows(),
    Quantity::new(Plain)
        .in_reading("target", |r| r.target.as_str().into())
        .in_summary("target", |s| s.target.as_str().into())
        .repeated_on_rows(),
    Quantity::new(Plain).in_reading("pid", |r| r.pid.into()),
    Quantity::new(Plain).in_reading("name", |r| r.name.as_deref().into()),
    Quantity::new(Plain).in_reading("processes", |r| r.processes.into()),
    Quantity::new(Seconds)
        .in_reading("window_s", |r| r.window_s.into())
        .in_summary("duration_s", |s| s.duration_s.into())
        .totalled(Sum, |s, total| s.duration_s = total),
    Quantity::new(Seconds)
        .in_reading("cpu_s", |r| r.cpu_s.into())
        .in_summary("cpu_s", |s| s.cpu_s.into())
        .totalled(Sum, |s, total| s.cpu_s = total),
    Quantity::new(Seconds)
        .in_reading("user_s", |r| r.user_s.into())
        .in_summary("user_s", |s| s.user_s.into())
        .totalled(Sum, |s, total| s.user_s = Some(total)),
    Quantity::new(Seconds)
        .in_reading("system_s", |r| r.system_s.into())
        .in_summary("system_s", |s| s.system_s.into())
        .totalled(Sum, |s, total| s.system_s = Some(total)),
    Quantity::new(Percent).in_reading("percent_of_core", |r| r.percent_of_core.into()),
    Quantity::new(Percent).in_summary("mean_percent_of_core", |s| s.mean_percent_of_core.into()),
    Quantity::new(Percent).in_summary("p50_percent_of_core", |s| s.p50_percent_of_core.into()),
    Quantity::new(Percent).in_summary("p95_percent_of_core", |s| s.p95_percent_of_core.into()),
    Quantity::new(Percent).in_summary("peak_percent_of_core", |s| s.peak_percent_of_core.into()),
    Quantity::new(Percent).in_summary("peak_uncertainty_percent_of_core", |s| {
        s.peak_uncertainty_percent_of_core.into()
    }),
    Quantity::new(Percent).in_reading("percent_of_machine", |r| r.percent_of_machine.into()),
    Quantity::new(Percent).in_reading("percent_of_limit", |r| r.percent_of_limit.into()),
    Quantity::new(Cores).in_reading("limit_cores", |r| r.limit_cores.into()),
    Quantity::new(Cores)
        .in_reading("quota_cores", |r| r.quota_cores.into())
        .in_summary("quota_cores", |s| s.quota_cores.into())
        .totalled(Unchanging, |s, cores| s.quota_cores = Some(cores))
        .left_out_of_summary_csv(),
    Quantity::new(Seconds).in_reading("uncertainty_s", |r| r.uncertainty_s.into()),
    Quantity::new(Bytes)
        .in_reading("rss_bytes", |r| r.rss_bytes.into())
        .in_summary("peak_rss_bytes", |s| s.peak_rss_bytes.into()),
    Quantity::new(Plain).in_reading("source", |r| r.source.as_str().into()),
    Quantity::new(Plain)
        .in_reading("complete", |r| r.complete.into())
        .in_summary("complete", |s| s.complete.into()),
    Quantity::new(Plain)
        .in_reading("incomplete_reason", |r| r.incomplete_reason.as_deref().into())
        .in_summary("incomplete_reason", |s| s.incomplete_reason.as_deref().into()),
    Quantity::new(Seconds)
        .in_reading("waiting_s", |r| r.waiting_s.into())
        .in_summary("waiting_s", |s| s.waiting_s.into())
        .totalled(SumOfKnown(mark_waiting_incomplete), |s, total| s.waiting_s = Some(total)),
    // JSON leaves this out when it is true. In CSV it is empty only if the waiting time is.
    Quantity::new(Plain)
        .in_reading("waiting_complete", |r| r.waiting_s.and(Some(r.waiting_complete)).into())
        .in_summary("waiting_complete", |s| s.waiting_s.and(Some(s.waiting_complete)).into()),
    Quantity::new(Seconds)
        .in_reading("throttled_s", |r| r.throttled_s.into())
        .in_summary("throttled_s", |s| s.throttled_s.into())
        .totalled(SumOfKnown(mark_waiting_incomplete), |s, total| s.throttled_s = Some(total)),
    Quantity::new(Plain).in_summary("exit_code", |s| s.exit_code.into()),
    Quantity::new(Plain).in_row("name", |row| row.label().into()),
    Quantity::new(Seconds).in_row("cpu_s", |row| row.cpu_s.into()),
    Quantity::new(Plain).in_row("count", |row| row.count.into()),
    Quantity::new(Plain).in_row("pid", |row| row.pid.into()),
    Quantity::new(Plain).in_row("tid", |row| row.tid.into()),
    Quantity::new(Seconds).in_row("estimated_s", |row| row.estimated_s.into()),
    Quantity::new(Plain)
        .in_row("count_complete", |row| row.count.and(Some(row.count_complete)).into()),
    Quantity::new(Seconds).in_row("waiting_s", |row| row.waiting_s.into()),
    Quantity::new(Seconds).in_row("throttled_s", |row| row.throttled_s.into()),
    blocked!(disk),
    blocked!(lock),
    blocked!(input),
    blocked!(child),
    blocked!(timer),
    blocked!(stopped),
    blocked!(other),
    idle!(disk),
    idle!(lock),
    idle!(input),
    idle!(child),
    idle!(timer),
    idle!(stopped),
    idle!(other),
    Quantity::new(Seconds)
        .in_reading("unreadable_s", |r| r.unreadable_s.into())
        .in_summary("unreadable_s", |s| s.unreadable_s.into())
        .totalled(SumOfKnown(mark_waiting_incomplete), |s, total| s.unreadable_s = Some(total)),
    Quantity::new(Plain)
        .in_reading("state_samples", |r| r.state_samples.into())
        .in_summary("state_samples", |s| s.state_samples.into())
        .totalled(SumOfKnown(|_| ()), |s, total| s.state_samples = Some(total as u64)),
    Quantity::new(Seconds)
        .in_reading("busiest_thread_s", |r| r.busiest_thread_s.into())
        .in_summary("busiest_thread_s", |s| s.busiest_thread_s.into()),
    Quantity::new(Bytes)
        .in_reading("pss_bytes", |r| r.pss_bytes.into())
        .in_summary("peak_pss_bytes", |s| s.peak_pss_bytes.into()),
    Quantity::new(Plain).in_summary("peak_pss_complete", |s| {
        s.peak_pss_bytes.and(Some(s.peak_pss_complete)).into()
    }),
    Quantity::new(Bytes).in_reading("peak_rss_bytes", |r| r.peak_rss_bytes.into()),
    Quantity::new(Plain)
        .in_reading("peak_rss_complete", |r| r.peak_rss_bytes.and(Some(r.peak_rss_complete)).into())
        .in_summary("peak_rss_complete", |s| {
            s.peak_rss_bytes.and(Some(s.peak_rss_complete)).into()
        }),
    Quantity::new(Plain).in_summary("peak_rss_processes", |s| s.peak_rss_processes.into()),
    Quantity::new(Seconds).in_summary("interval_s", |s| s.interval_s.into()),
    Quantity::new(Seconds)
        .in_reading("exited_children_s", |r| r.exited_children_s.into())
        .in_summary("exited_children_s", |s| s.exited_children_s.into())
        .totalled(SumOfKnown(|_| ()), |s, total| s.exited_children_s = Some(total)),
    Quantity::new(Seconds).in_reading("left_out_s", |r| r.left_out_s.into()),
    Quantity::new(Plain)
        .in_reading("pss_estimated", |r| r.pss_bytes.and(Some(r.pss_estimated)).into())
        .in_summary("peak_pss_estimated", |s| {
            s.peak_pss_bytes.and(Some(s.peak_pss_estimated)).into()
        }),
    Quantity::new(Plain).in_reading("joint_peak_complete", |r| {
        r.peak_rss_bytes.and(Some(r.joint_peak_complete)).into()
    }),
    Quantity::new(Bytes).in_row("memory_bytes", |row| row.memory_bytes.into()),
    Quantity::new(Bytes).in_row("peak_rss_bytes", |row| row.peak_rss_bytes.into()),
    Quantity::new(Plain).in_row("peak_rss_complete", |row| {
        row.peak_rss_bytes.and(Some(row.peak_rss_complete)).into()
    }),
    blocked!(output),
    blocked!(memory),
    idle!(output),
    idle!(memory),
    Quantity::new(Plain).in_reading("unit", |r| r.unit.as_deref().into()).after_amounts(),
    Quantity::new(Seconds)
        .in_reading("pressure_s", |r| r.pressure_s.into())
        .in_row("pressure_s", |row| row.pressure_s.into())
        .after_amounts(),
    Quantity::new(Cores).in_row("quota_cores", |row| row.quota_cores.into()).after_amounts(),
    Quantity::new(Bytes)
        .in_row("memory_limit_bytes", |row| row.memory_limit_bytes.into())
        .after_amounts(),
];

fn mark_waiting_incomplete(summary: &mut Summary) {
    summary.waiting_complete = false;
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::quantity::Field;
    use crate::{Reading, Row};

    /// The fields of `T` that no entry of the table declares.
    fn undeclared<T: Default + std::fmt::Debug>(
        field_of: fn(&Quantity) -> Option<Field<T>>,
    ) -> Vec<String> {
        let declared: Vec<&str> = QUANTITIES.iter().filter_map(field_of).map(|f| f.key).collect();
        let listing = format!("{:#?}", T::default());
        let fields = listing.lines().filter_map(|line| Some(line.trim().split_once(": ")?.0));
        fields.filter(|field| !declared.contains(field)).map(String::from).collect()
    }

    #[test]
    fn no_field_is_left_out_by_accident() {
        // The members of `blocked_s` and `idle_s` are declared one by one.
        assert_eq!(
            undeclared::<Reading>(|quantity| quantity.reading),
            ["blocked_s", "idle_s", "listed", "amounts", "findings", "evidence", "by"]
        );
        assert_eq!(
            undeclared::<Summary>(|quantity| quantity.summary),
            [
                "down_s",
                "readings",
                "peak_time",
                "blocked_s",
                "idle_s",
                "amounts",
                "findings",
                "evidence",
                "by",
                "steps",
                "over_budget",
                "left_running",
                "arguments_left_out",
                "more_runs",
                "cut_short"
            ]
        );
        assert_eq!(
            undeclared::<Row>(|quantity| quantity.row),
            [
                "kind",
                "started",
                "pool",
                "cgroup",
                "blocked_s",
                "user",
                "unit",
                "started_by",
                "command",
                "origin_cpu_s"
            ]
        );
    }
}
