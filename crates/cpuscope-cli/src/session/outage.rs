//! Telling a passing failure from a lasting one.

use std::time::{Duration, Instant};

use cpuscope::Error;

/// A script that asked for some readings must not wait for ever.
const TRIES: u32 = 3;
/// What the OS refuses, such as a descriptor, it may grant later. Garbled data gets no such time.
const PATIENCE: Duration = Duration::from_secs(60);

/// The failed reads of one target since its last good one. The next good one covers their time.
#[derive(Debug, Default)]
pub struct Outage {
    since: Option<Instant>,
    failures: u32,
    cause: Option<Error>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// Worth telling of, and worth another try.
    New,
    Passing,
    Lasting,
}

impl Outage {
    pub fn fail(&mut self, error: &Error, now: Instant) -> Verdict {
        self.cause = Some(error.clone());
        self.judge(if error.raw_os_error().is_some() { PATIENCE } else { Duration::ZERO }, now)
    }

    fn judge(&mut self, patience: Duration, now: Instant) -> Verdict {
        self.failures = self.failures.saturating_add(1);
        let age = now.duration_since(*self.since.get_or_insert(now));
        match self.failures {
            1 => Verdict::New,
            TRIES.. if age >= patience => Verdict::Lasting,
            _ => Verdict::Passing,
        }
    }

    pub fn end(&mut self) {
        *self = Outage::default();
    }

    /// The latest failure, unless a good read has followed it.
    pub fn cause(&self) -> Option<&Error> {
        self.cause.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use super::Verdict::*;
    use super::*;

    #[test]
    fn a_failure_lasts_only_if_it_is_both_old_and_repeated() {
        let start = Instant::now();
        let mut outage = Outage::default();
        let mut after_a_good_read = |seconds: [u64; 4]| {
            outage.end();
            seconds.map(|at| outage.judge(PATIENCE, start + Duration::from_secs(at)))
        };
        assert_eq!(after_a_good_read([0, 1, 59, 60]), [New, Passing, Passing, Lasting]);
        assert_eq!(after_a_good_read([100, 200, 300, 400]), [New, Passing, Lasting, Lasting]);
    }

    #[test]
    fn a_failure_that_is_not_the_os_s_gets_only_its_tries() {
        let (error, now) = (cpuscope::Counter::new(0).unwrap_err(), Instant::now());
        let mut outage = Outage::default();
        assert_eq!([(); 3].map(|()| outage.fail(&error, now)), [New, Passing, Lasting]);
    }
}
