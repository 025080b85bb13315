//! The time of day along the time axis.

use jiff::{SignedDuration, Timestamp};

use crate::report::track::Track;

/// What is watched for this long is looked up by the time of day, as the machine always is.
const LONG_WATCH_S: f64 = 600.0;

/// The moment that is zero on the axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Clock(Timestamp);

impl Clock {
    /// `None` if the wall clock was set back during the recording.
    pub fn of(track: &Track) -> Option<Clock> {
        if track.timeline.shift_s == 0.0 { track.origin.map(Clock) } else { None }
    }

    /// `None` unless the tracks all start at the same moment.
    pub fn shared_by(tracks: &[&Track]) -> Option<Clock> {
        let clock = Clock::of(tracks[0]);
        if tracks.iter().all(|track| Clock::of(track) == clock) { clock } else { None }
    }

    /// Whether the axis of a track is better labelled by the clock than from its start.
    pub fn suits(track: &Track) -> bool {
        let is_long_watch = track.runs.is_empty() && track.timeline.end_s() >= LONG_WATCH_S;
        track.is_machine || is_long_watch
    }

    pub fn unix_s(self) -> f64 {
        self.0.as_microsecond() as f64 / 1e6
    }

    pub fn seconds_to(self, time: Timestamp) -> f64 {
        time.duration_since(self.0).as_secs_f64()
    }

    /// A moment of the axis, to the millisecond.
    pub fn time_at(self, at_s: f64) -> Timestamp {
        let since = SignedDuration::from_millis((at_s * 1e3).round() as i64);
        self.0.saturating_add(since).unwrap_or(self.0)
    }
}
