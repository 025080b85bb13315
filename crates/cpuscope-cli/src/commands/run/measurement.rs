//! Sampling a launched command. No failure here ends `run`, since the command must carry on.

use std::time::Duration;

use anyhow::Result;
use cpuscope::{Counter, Launched};

use crate::args::Detail;
use crate::messages::{Once, say};
use crate::output::Sink;
use crate::output::recorder::Recorder;
use crate::record::{Line, Start, Summary};
use crate::sampling::{Next, Observation, OnFailure, Session};
use crate::summary::Summarizer;

/// The file of `--record`, if there is one. It holds all the runs.
#[derive(Default)]
pub struct Recording {
    recorder: Option<Recorder>,
    /// Whether a write failed. The user has been told why.
    pub has_failed: bool,
}

impl Recording {
    pub fn new(recorder: Option<Recorder>) -> Recording {
        Recording { recorder, has_failed: false }
    }

    pub fn add(&mut self, line: &Line) {
        if let Some(recorder) = &mut self.recorder
            && let Err(error) = recorder.line(line)
        {
            say(format_args!("{error}, and the command carries on"));
            self.recorder = None;
            self.has_failed = true;
        }
    }
}

pub struct Measurement {
    pub summarizer: Summarizer,
    /// The processes that were alive at the latest reading.
    pub live_processes: u32,
    /// Whether measuring failed. The user has been told why.
    pub has_failed: bool,
    interval: Duration,
    /// Why the readings stop short of the command's end, if they do.
    stopped_by: Option<String>,
}

impl Measurement {
    pub fn new(interval: Duration) -> Measurement {
        Measurement {
            summarizer: Summarizer::new(Some(interval.as_secs_f64())),
            live_processes: 0,
            has_failed: false,
            interval,
            stopped_by: None,
        }
    }

    /// Takes readings until the command's counter ends, or measuring fails for good.
    pub fn sample(
        &mut self,
        label: String,
        counter: Counter,
        command: &Launched,
        detail: Detail,
        keep: &mut dyn FnMut(&Line),
    ) {
        let session = Session::new(vec![label], vec![counter], self.interval, detail.breakdown());
        if let Err(error) = session.and_then(|session| self.run(session, command, keep)) {
            say(format_args!("{error:#}; the command carries on"));
            self.fail(format!("{error:#}"));
        }
    }

    fn fail(&mut self, cause: String) {
        self.has_failed = true;
        self.stopped_by = Some(cause);
    }

    fn run(
        &mut self,
        mut session: Session,
        command: &Launched,
        keep: &mut dyn FnMut(&Line),
    ) -> Result<()> {
        keep(&Line::Start(Start { launched: true, ..session.start.clone() }));
        let mut complaints = Once::default();
        let outcome = session.run(OnFailure::RetryWhileRunning(command), |round| {
            for (_, observation) in round.observations {
                match observation {
                    Observation::Line(line) => self.add(&line, keep),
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
        });
        for line in session.open_processes(0) {
            self.add(&line, keep);
        }
        outcome
    }

    fn add(&mut self, line: &Line, keep: &mut dyn FnMut(&Line)) {
        keep(line);
        self.summarizer.add_line(line);
        if let Line::Reading(reading) = line {
            self.live_processes = reading.processes.unwrap_or(0);
        }
    }

    /// `peak_rss_bytes` is the OS's own figure, which catches peaks between readings. `None` if
    /// there was no reading.
    pub fn summary(&self, exit_code: i32, peak_rss_bytes: Option<u64>) -> Option<Summary> {
        let mut summary = self.summarizer.summary()?;
        summary.exit_code = Some(exit_code);
        summary.raise_memory_peaks(peak_rss_bytes.unwrap_or(0));
        if let Some(cause) = &self.stopped_by {
            summary.mark_stopped_early(cause);
        }
        Some(summary)
    }
}
