//! Sampling a launched command. No failure here ends `run`, since the command must carry on.

use std::time::Duration;

use anyhow::Result;
use cpuscope::{Counter, Launched};

use crate::messages::{Once, say};
use crate::output::Sink;
use crate::output::recorder::Recorder;
use crate::record::{Line, Summary};
use crate::sampling::{Next, Observation, OnFailure, Session};
use crate::summary::Summarizer;

pub struct Measurement {
    pub summarizer: Summarizer,
    /// The processes that were alive at the latest reading.
    pub live_processes: u32,
    /// Whether measuring or recording failed. The user has been told why.
    pub has_failed: bool,
    interval: Duration,
    recorder: Option<Recorder>,
    /// Why the readings stop short of the command's end, if they do.
    stopped_by: Option<String>,
}

impl Measurement {
    pub fn new(interval: Duration, recorder: Option<Recorder>) -> Measurement {
        Measurement {
            summarizer: Summarizer::new(Some(interval.as_secs_f64())),
            live_processes: 0,
            has_failed: false,
            interval,
            recorder,
            stopped_by: None,
        }
    }

    /// Takes readings until the command's counter ends, or measuring fails for good.
    pub fn sample(&mut self, label: String, counter: Counter, command: &Launched, has_rows: bool) {
        let session = Session::new(vec![label], vec![counter], self.interval, has_rows);
        if let Err(error) = session.and_then(|session| self.run(session, command)) {
            say(format_args!("{error:#}; the command carries on"));
            self.has_failed = true;
            self.stopped_by = Some(format!("{error:#}"));
        }
    }

    fn run(&mut self, mut session: Session, command: &Launched) -> Result<()> {
        self.record(&Line::Start(session.start.clone()));
        let mut complaints = Once::default();
        session.run(OnFailure::RetryWhileRunning(command), |round| {
            for (_, observation) in round.observations {
                match observation {
                    Observation::Line(line) => self.add(&line),
                    Observation::Failed(failed) if failed.is_last => {
                        return Err(failed.error.into());
                    }
                    Observation::Failed(failed) => {
                        complaints.say(format!("{}; trying again", failed.error));
                    }
                    Observation::Absent => {}
                }
            }
            Ok(Next::Continue)
        })
    }

    fn add(&mut self, line: &Line) {
        self.record(line);
        if let Line::Reading(reading) = line {
            self.summarizer.add(reading);
            self.live_processes = reading.processes.unwrap_or(0);
        }
    }

    /// Makes the summary and records it. `peak_rss_bytes` is the OS's own figure, which catches
    /// peaks between readings. `None` if there was no reading.
    pub fn finish(&mut self, exit_code: i32, peak_rss_bytes: Option<u64>) -> Option<Summary> {
        let mut summary = self.summarizer.summary()?;
        summary.exit_code = Some(exit_code);
        summary.peak_rss_bytes = summary.peak_rss_bytes.max(peak_rss_bytes);
        if let Some(cause) = &self.stopped_by {
            summary.mark_stopped_early(cause);
        }
        self.record(&Line::Summary(summary.clone()));
        Some(summary)
    }

    fn record(&mut self, line: &Line) {
        if let Some(recorder) = &mut self.recorder
            && let Err(error) = recorder.line(line)
        {
            say(format_args!("{error}, and the command carries on"));
            self.recorder = None;
            self.has_failed = true;
        }
    }
}
