//! When to give up on a target whose reads fail.

use std::time::{Duration, Instant};

use cpuscope::{Error, Launched};

use super::FailedRead;

/// A failure is not taken for a lasting one before this many reads in a row have failed.
const TRIES: u32 = 3;
/// What the OS refuses, such as a descriptor, it may grant later, so such a failure is also given
/// this long to pass. Other failures, such as data that cannot be parsed, get only their tries.
const PATIENCE: Duration = Duration::from_secs(60);

/// The failure policy of the sampling loop. Giving up on one target leaves the others running.
#[derive(Clone, Copy, Debug)]
pub enum OnFailure<'a> {
    GiveUp,
    /// Gives up once the failure has lasted, so that a script does not wait for ever.
    RetryForAWhile,
    /// Gives up only once this command has exited.
    RetryWhileRunning(&'a Launched),
    RetryForever,
}

/// The failed reads of one target since its last good one.
#[derive(Debug)]
pub(super) struct Outage {
    since: Instant,
    failures: u32,
    pub latest_error: Error,
}

impl Outage {
    /// Adds a failure to `outage`, which it starts if there is none, and applies `policy`.
    pub fn extend(
        outage: &mut Option<Outage>,
        error: Error,
        policy: OnFailure,
        now: Instant,
    ) -> FailedRead {
        let (since, earlier_failures) = match outage {
            Some(outage) => (outage.since, outage.failures),
            None => (now, 0),
        };
        let failures = earlier_failures.saturating_add(1);
        let outage = outage.insert(Outage { since, failures, latest_error: error.clone() });
        let is_last = match policy {
            OnFailure::GiveUp => true,
            OnFailure::RetryForAWhile => outage.has_lasted(error.raw_os_error().is_some(), now),
            OnFailure::RetryWhileRunning(command) => !matches!(command.try_wait(), Ok(None)),
            OnFailure::RetryForever => false,
        };
        FailedRead { error, is_first: failures == 1, is_last }
    }

    fn has_lasted(&self, is_from_os: bool, now: Instant) -> bool {
        let patience = if is_from_os { PATIENCE } else { Duration::ZERO };
        self.failures >= TRIES && now.duration_since(self.since) >= patience
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn error() -> Error {
        cpuscope::Counter::new(0).unwrap_err()
    }

    #[test]
    fn a_refusal_by_the_os_lasts_only_if_it_is_both_old_and_repeated() {
        let since = Instant::now();
        let has_lasted = |failures, seconds| {
            let outage = Outage { since, failures, latest_error: error() };
            outage.has_lasted(true, since + Duration::from_secs(seconds))
        };
        assert_eq!(
            [has_lasted(3, 59), has_lasted(2, 100), has_lasted(3, 60)],
            [false, false, true]
        );
    }

    #[test]
    fn the_policy_decides_which_failure_is_the_last() {
        for (policy, are_last) in [
            (OnFailure::GiveUp, [true, true, true]),
            (OnFailure::RetryForAWhile, [false, false, true]),
            (OnFailure::RetryForever, [false, false, false]),
        ] {
            let mut outage = None;
            let reads =
                [(); 3].map(|()| Outage::extend(&mut outage, error(), policy, Instant::now()));
            assert_eq!(reads.each_ref().map(|read| read.is_first), [true, false, false]);
            assert_eq!(reads.map(|read| read.is_last), are_last, "{policy:?}");
        }
    }
}
