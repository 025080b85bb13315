//! The part of a recording that `--from` and `--to` choose.

use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, civil};

use crate::args::values;
use crate::facts::Figure;
use crate::record::{Line, window_start};

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// One end of a part, as it was typed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Moment {
    AfterStart(Duration),
    At(Timestamp),
    /// In UTC, as are all the times that a report prints.
    TimeOfDay(civil::Time),
}

impl Moment {
    pub fn parse(text: &str) -> Result<Moment, String> {
        let text = text.trim();
        let without_zone = text.strip_suffix("UTC").unwrap_or(text).trim_end();
        if let Ok(time) = text.parse() {
            return Ok(Moment::At(time));
        }
        if let Ok(time) = without_zone.parse::<civil::DateTime>()
            && text.contains('-')
            && let Ok(time) = TimeZone::UTC.to_timestamp(time)
        {
            return Ok(Moment::At(time));
        }
        // A time of day could also be parsed as a duration, so a colon decides between them.
        let moment = if !text.contains(':') {
            values::duration(text).ok().map(Moment::AfterStart)
        } else if text.contains(['+', '-']) {
            // The parser of times of day would ignore an offset from UTC.
            None
        } else {
            without_zone.parse().ok().map(Moment::TimeOfDay)
        };
        moment.ok_or_else(|| {
            "write a duration from the start, like 90s or 1h30m, or a time, like 03:15 or \
             '2026-01-02 03:15:00' in UTC, or 2026-01-02T04:15+01:00"
                .to_owned()
        })
    }

    /// A time of day means the first such moment from the minute of `earliest` on.
    fn resolve(self, start: Timestamp, earliest: Timestamp) -> Timestamp {
        let resolved = match self {
            Moment::At(time) => Ok(time),
            Moment::AfterStart(duration) => start.checked_add(duration),
            Moment::TimeOfDay(time) => {
                let clock = TimeZone::UTC.to_datetime(earliest).time();
                let is_past = (time.hour(), time.minute()) < (clock.hour(), clock.minute());
                let ahead = time.duration_since(clock);
                earliest.checked_add(if is_past { ahead + DAY } else { ahead })
            }
        };
        resolved.unwrap_or(Timestamp::MAX)
    }
}

/// Picks the lines of one file that belong to the part.
#[derive(Debug)]
pub struct Part {
    from: Option<Moment>,
    to: Option<Moment>,
    /// Known from the first line that has a time.
    bounds: Option<Bounds>,
    last_reading: Option<Timestamp>,
    has_readings: bool,
    saw_incomplete_reading: bool,
}

#[derive(Clone, Copy, Debug)]
struct Bounds {
    recording_start: Timestamp,
    from: Timestamp,
    to: Timestamp,
}

impl Bounds {
    fn contains(self, time: Timestamp) -> bool {
        self.from <= time && time <= self.to
    }
}

impl Part {
    /// Gives `None` if neither end is set, since the whole recording is then wanted.
    pub fn new(from: Option<Moment>, to: Option<Moment>) -> Option<Part> {
        if from.is_none() && to.is_none() {
            return None;
        }
        Some(Part {
            from,
            to,
            bounds: None,
            last_reading: None,
            has_readings: false,
            saw_incomplete_reading: false,
        })
    }

    /// A reading is never split. It belongs to the part if its middle does.
    pub fn admits(&mut self, line: &Line) -> bool {
        match line {
            Line::Start(start) => {
                self.bounds(start.time);
                true
            }
            Line::Reading(reading) => {
                let bounds = self.bounds(window_start(reading.time, reading.window_s));
                let is_inside = bounds.contains(window_start(reading.time, reading.window_s / 2.0));
                self.last_reading = self.last_reading.max(Some(reading.time));
                self.has_readings |= is_inside;
                self.saw_incomplete_reading |= !reading.complete;
                is_inside
            }
            Line::Event(event) => self.bounds(event.time).contains(event.time),
            Line::Process(process) => {
                let bounds = self.bounds(process.start);
                process.start <= bounds.to && process.end.is_none_or(|end| end >= bounds.from)
            }
            // Time that turned out to be missing only at the end may be missing from any part.
            Line::Summary(summary) => !summary.complete && !self.saw_incomplete_reading,
            Line::Statistics(_) => false,
        }
    }

    pub fn recording_start(&self) -> Option<Timestamp> {
        self.bounds.map(|bounds| bounds.recording_start)
    }

    /// Whether the recording goes on after the part.
    pub fn ends_early(&self) -> bool {
        self.bounds.zip(self.last_reading).is_some_and(|(bounds, last)| bounds.to <= last)
    }

    /// If the part had no readings, says where they are.
    pub fn complaint(&self) -> Option<String> {
        if self.has_readings {
            return None;
        }
        if self.bounds.is_some_and(|bounds| bounds.to <= bounds.from) {
            return Some("--to must be later than --from".to_owned());
        }
        let Some((start, end)) = self.recording_start().zip(self.last_reading) else {
            return Some("it has no readings to choose a part of".to_owned());
        };
        Some(format!(
            "it has no readings in that part: it covers {}, from {} to {}",
            Figure::seconds(end.duration_since(start).as_secs_f64().max(0.0)),
            start.strftime("%F %T"),
            end.strftime("%F %T UTC")
        ))
    }

    /// `start` is taken as the start of the recording, unless that is already known.
    fn bounds(&mut self, start: Timestamp) -> Bounds {
        *self.bounds.get_or_insert_with(|| {
            let from = self.from.map_or(Timestamp::MIN, |from| from.resolve(start, start));
            let to = self.to.map_or(Timestamp::MAX, |to| to.resolve(start, from.max(start)));
            Bounds { recording_start: start, from, to }
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn moments_in_every_documented_form() {
        let start: Timestamp = "2026-01-01T22:30:20Z".parse().unwrap();
        for (text, expected) in [
            ("90", "2026-01-01T22:31:50Z"),
            ("1h 30m", "2026-01-02T00:00:20Z"),
            ("22:30", "2026-01-01T22:30:00Z"),
            ("03:15:10", "2026-01-02T03:15:10Z"),
            ("2026-01-02", "2026-01-02T00:00:00Z"),
            ("2026-01-02 03:15:10 UTC", "2026-01-02T03:15:10Z"),
            ("2026-01-02T04:15+01:00", "2026-01-02T03:15:00Z"),
        ] {
            assert_eq!(Moment::parse(text).unwrap().resolve(start, start).to_string(), expected);
        }
        for text in ["", "-5s", "25:00", "04:15+01:00", "1,5", "noon"] {
            assert!(Moment::parse(text).is_err(), "{text}");
        }
    }
}
