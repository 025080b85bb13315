//! Telling a passing failure from a lasting one.

use std::time::{Duration, Instant};

use cpuscope::Error;

/// A failure has lasted once it has been seen this often, over this long. A script that asked
/// for some readings must not wait for ever.
const TRIES: u32 = 3;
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
        self.failures = self.failures.saturating_add(1);
        self.cause = Some(error.clone());
        let age = now.duration_since(*self.since.get_or_insert(now));
        match self.failures {
            1 => Verdict::New,
            TRIES.. if age >= PATIENCE => Verdict::Lasting,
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
        let (error, start) = (cpuscope::Counter::new(0).unwrap_err(), Instant::now());
        let mut outage = Outage::default();
        let mut after_a_good_read = |seconds: [u64; 4]| {
            outage.end();
            seconds.map(|at| outage.fail(&error, start + Duration::from_secs(at)))
        };
        assert_eq!(after_a_good_read([0, 1, 59, 60]), [New, Passing, Passing, Lasting]);
        assert_eq!(after_a_good_read([100, 200, 300, 400]), [New, Passing, Lasting, Lasting]);
    }
}
