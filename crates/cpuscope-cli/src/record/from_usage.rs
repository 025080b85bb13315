//! From the library's `Usage` to lines.

use std::time::Duration;

use cpuscope::{Blocked, Usage};
use jiff::Timestamp;

use super::{Causes, Event, EventKind, Line, Reading, Row, tidy_rows, window_start};

/// The reading that `usage` makes, with its events, in the order in which they happened.
pub fn lines_of(label: &str, usage: &Usage, has_rows: bool) -> Vec<Line> {
    let events =
        Events { gap: usage.has_gap(), restart: usage.is_restart(), exit: usage.is_final() };
    events.around(Reading::from_usage(label, usage, has_rows))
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
    fn around(self, reading: Reading) -> Vec<Line> {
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
        if self.exit {
            lines.push(event(EventKind::Exited, reading.time));
        }
        lines.insert(place_of_reading, Line::Reading(reading));
        lines
    }
}

impl Reading {
    pub fn from_usage(label: &str, usage: &Usage, has_rows: bool) -> Reading {
        let blocked = usage.blocked();
        Reading {
            time: Timestamp::try_from(usage.time()).unwrap_or(Timestamp::MAX),
            target: label.to_owned(),
            pid: usage.pid(),
            name: usage.name().map(String::from),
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
            peak_rss_bytes: usage.peak_rss_bytes(),
            peak_rss_complete: usage.is_peak_complete(),
            source: usage.source().name().into(),
            complete: usage.is_complete(),
            incomplete_reason: usage.incomplete_reason().map(String::from),
            waiting_s: usage.waiting_time().map(seconds),
            waiting_complete: usage.is_waiting_complete(),
            throttled_s: usage.throttled_time().map(seconds),
            blocked_s: blocked.map(causes_of),
            idle_s: blocked.map(|it| Causes::from_fn(|cause| seconds(it.idle_time(cause)))),
            unreadable_s: blocked.map(|blocked| seconds(blocked.unreadable_time())),
            state_samples: blocked.map(|blocked| blocked.state_samples().into()),
            busiest_thread_s: blocked.and_then(|_| busiest_thread_s(usage)),
            exited_children_s: None,
            perf_refusal: None,
            by: has_rows.then(|| rows_of(usage)),
        }
    }
}

fn rows_of(usage: &Usage) -> Vec<Row> {
    let convert = |row: &cpuscope::Row| Row {
        name: row.name().map(String::from),
        cpu_s: seconds(row.cpu_time()),
        count: row.count(),
        started: row.started(),
        pid: row.pid(),
        tid: row.tid(),
        waiting_s: row.waiting_time().map(seconds),
        throttled_s: row.throttled_time().map(seconds),
        blocked_s: row.blocked().map(causes_of),
        ..Row::default()
    };
    let mut rows = usage.rows().iter().map(convert).collect();
    tidy_rows(&mut rows);
    rows
}

fn causes_of(blocked: &Blocked) -> Causes {
    Causes::from_fn(|cause| seconds(blocked.time(cause)))
}

/// It is known only if the rows are threads. They come largest first.
fn busiest_thread_s(usage: &Usage) -> Option<f64> {
    let busiest = usage.rows().iter().find(|row| row.tid().is_some())?;
    Some(seconds(busiest.cpu_time()))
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
            events.around(reading).into_iter().map(describe).collect::<Vec<_>>()
        };
        assert_eq!(order(Events { gap: true, ..Events::default() }), ["Gap at 8", "reading"]);
        assert_eq!(
            order(Events { gap: false, restart: true, exit: true }),
            ["Restarted at 8", "reading", "Exited at 10"]
        );
    }
}
