//! From the library's `Usage` to lines.

use std::collections::HashMap;
use std::time::{Duration, SystemTime};

use cpuscope::{Blocked, By, ProgramRun, Quantity, Remedy, Usage};
use jiff::Timestamp;

use super::amounts::Amounts;
use super::{
    Causes, Event, EventKind, Line, Process, Reading, Row, RowKind, bounded_name, tidy_rows,
    window_start,
};

/// The reading that `usage` makes, with its events and processes, in the order in which they happened.
pub fn lines_of(label: &str, usage: &Usage, by: By) -> Vec<Line> {
    let events =
        Events { gap: usage.has_gap(), restart: usage.is_restart(), exit: usage.is_final() };
    let processes = usage.ended_runs().iter().map(|run| Process::from_run(label, run));
    events.around(Reading::from_usage(label, usage, by), processes.collect())
}

/// What happened within the window of a reading.
#[derive(Clone, Copy, Default)]
struct Events {
    gap: bool,
    restart: bool,
    exit: bool,
}

impl Events {
    /// A gap or a restart is dated to the start of the window, and an exit to its end.
    fn around(self, reading: Reading, processes: Vec<Process>) -> Vec<Line> {
        let event =
            |event, time| Line::Event(Event { time, target: reading.target.clone(), event });
        let start = window_start(reading.time, reading.window_s);
        let mut lines = Vec::with_capacity(1);
        if self.gap {
            lines.push(event(EventKind::Gap, start));
        }
        if self.restart {
            lines.push(event(EventKind::Restarted, start));
        }
        let place_of_reading = lines.len();
        lines.extend(processes.into_iter().map(Line::Process));
        if self.exit {
            lines.push(event(EventKind::Exited, reading.time));
        }
        lines.insert(place_of_reading, Line::Reading(reading));
        lines
    }
}

impl Reading {
    pub fn from_usage(label: &str, usage: &Usage, by: By) -> Reading {
        let blocked = usage.blocked();
        let rows = if by == By::None { None } else { Some(rows_of(usage, by)) };
        Reading {
            time: timestamp(usage.time()),
            target: label.to_owned(),
            pid: usage.pid(),
            name: usage.name().map(bounded_name),
            processes: Some(usage.processes()),
            window_s: seconds(usage.elapsed()),
            cpu_s: seconds(usage.cpu_time()),
            user_s: Some(seconds(usage.user_time())),
            system_s: Some(seconds(usage.system_time())),
            percent_of_core: usage.percent_of_core(),
            percent_of_machine: Some(usage.percent_of_machine()),
            percent_of_limit: usage.percent_of_limit(),
            limit_cores: usage.limit_cores(),
            quota_cores: usage.quota_cores(),
            uncertainty_s: Some(seconds(usage.uncertainty())),
            rss_bytes: usage.rss_bytes(),
            pss_bytes: usage.pss_bytes(),
            pss_estimated: usage.is_pss_estimate(),
            // If one process's peak was missed, `peak_rss_complete` already says so.
            joint_peak_complete: usage.is_joint_peak_complete() || !usage.is_peak_rss_complete(),
            peak_rss_bytes: usage.peak_rss_bytes(),
            peak_rss_complete: usage.is_peak_rss_complete(),
            source: usage.source().name().into(),
            complete: usage.is_complete(),
            incomplete_reason: incomplete_reason(usage),
            waiting_s: usage.waiting_time().map(seconds),
            waiting_complete: usage.is_waiting_complete(),
            throttled_s: usage.throttled_time().map(seconds),
            blocked_s: blocked.map(causes_of),
            idle_s: blocked.map(|it| Causes::from_fn(|cause| seconds(it.idle_time(cause)))),
            unreadable_s: blocked.map(|blocked| seconds(blocked.unreadable_time())),
            state_samples: blocked.map(|blocked| blocked.state_samples().into()),
            busiest_thread_s: blocked.and_then(|_| busiest_thread_s(usage)),
            exited_children_s: usage.exited_children_time().filter(|it| !it.is_zero()).map(seconds),
            left_out_s: usage.left_out_time().filter(|it| !it.is_zero()).map(seconds),
            listed: None,
            unit: None,
            pressure_s: usage.pressure_time().map(seconds),
            amounts: Amounts(*usage.quantities()),
            findings: None,
            evidence: usage.evidence().cloned().map(Box::new),
            by: rows,
        }
    }
}

impl Process {
    pub fn from_run(label: &str, run: &ProgramRun) -> Process {
        Process {
            target: label.to_owned(),
            pid: run.pid(),
            parent_pid: Some(run.parent_pid()),
            name: bounded_name(run.name()),
            command: run.command().map(<[String]>::to_vec),
            command_cut: run.is_command_cut(),
            start: timestamp(run.start()),
            end: run.end().map(timestamp),
            own_s: seconds(run.own_time()),
            estimated_s: seconds(run.estimated_time()),
            own_complete: run.is_own_time_complete(),
            unseen_children_s: seconds(run.unseen_children_time()),
            waiting_s: run.waiting_time().map(seconds),
            peak_rss_bytes: run.peak_rss_bytes(),
            peak_rss_complete: run.is_peak_rss_complete(),
        }
    }
}

/// The library's reason, with the option for its remedy.
fn incomplete_reason(usage: &Usage) -> Option<String> {
    let reason = usage.incomplete_reason()?;
    Some(match usage.remedy() {
        Some(Remedy::Tree) => format!("{reason} with --tree"),
        Some(Remedy::Follow) => format!("{reason} with --follow"),
        _ => reason.to_owned(),
    })
}

fn rows_of(usage: &Usage, by: By) -> Vec<Row> {
    let convert = |row: &cpuscope::Row| Row {
        cpu_s: seconds(row.cpu_time()),
        estimated_s: seconds(row.estimated_time()),
        count: row.count(),
        count_complete: row.is_count_complete() || row.count().is_none(),
        pool: by == By::Pool && row.name().is_some(),
        started: row.started(),
        pid: row.pid(),
        tid: row.tid(),
        memory_bytes: row.memory_bytes(),
        peak_rss_bytes: row.peak_rss_bytes(),
        peak_rss_complete: row.is_peak_rss_complete(),
        waiting_s: row.waiting_time().map(seconds),
        throttled_s: row.throttled_time().map(seconds),
        blocked_s: row.blocked().map(causes_of),
        ..Row::new(kind_of(row), row.name().unwrap_or_default())
    };
    let mut rows = if by == By::Unit {
        rows_of_units(usage)
    } else {
        usage.rows().iter().map(convert).collect()
    };
    tidy_rows(&mut rows);
    rows
}

/// The library's rows have the times, which add up, and its readings of the units have the rest.
fn rows_of_units(usage: &Usage) -> Vec<Row> {
    let mut rows = HashMap::new();
    for unit in usage.each_unit().filter(|unit| unit.exited_children_time().is_none()) {
        let name = unit.name().unwrap_or_default();
        let row = Row {
            cgroup: true,
            quota_cores: unit.quota_cores(),
            throttled_s: unit.throttled_time().map(seconds),
            pressure_s: unit.pressure_time().map(seconds),
            memory_bytes: unit.quantity(Quantity::CgroupMemory),
            memory_limit_bytes: unit.quantity(Quantity::MemoryLimit),
            ..Row::new(RowKind::Named, name)
        };
        rows.insert((RowKind::Named, name.to_owned()), row);
    }
    for timed in usage.rows() {
        let (kind, name) = (kind_of(timed), timed.name().unwrap_or_default());
        let blank = || Row { cgroup: timed.name().is_some(), ..Row::new(kind, name) };
        rows.entry((kind, name.to_owned())).or_insert_with(blank).cpu_s = seconds(timed.cpu_time());
    }
    rows.into_values().collect()
}

fn kind_of(row: &cpuscope::Row) -> RowKind {
    match row.kind() {
        cpuscope::RowKind::Children => RowKind::Children,
        cpuscope::RowKind::Unattributed => RowKind::Unattributed,
        _ => RowKind::Named,
    }
}

fn causes_of(blocked: &Blocked) -> Causes {
    Causes::from_fn(|cause| seconds(blocked.time(cause)))
}

/// It is known only if the rows are threads. They come largest first.
fn busiest_thread_s(usage: &Usage) -> Option<f64> {
    let busiest = usage.rows().iter().find(|row| row.tid().is_some())?;
    Some(seconds(busiest.cpu_time()))
}

fn timestamp(time: SystemTime) -> Timestamp {
    Timestamp::try_from(time).unwrap_or(Timestamp::MAX)
}

fn seconds(time: Duration) -> f64 {
    time.as_secs_f64()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gap_and_a_restart_come_before_their_reading_and_an_exit_after() {
        let order = |events: Events| {
            let reading = Reading::new(Timestamp::from_second(10).unwrap(), "app", 2.0, 1.0);
            let describe = |line| match line {
                Line::Event(event) => format!("{:?} at {}", event.event, event.time.as_second()),
                _ => "reading".to_owned(),
            };
            events.around(reading, Vec::new()).into_iter().map(describe).collect::<Vec<_>>()
        };
        assert_eq!(order(Events { gap: true, ..Events::default() }), ["Gap at 8", "reading"]);
        assert_eq!(
            order(Events { gap: false, restart: true, exit: true }),
            ["Restarted at 8", "reading", "Exited at 10"]
        );
    }
}
