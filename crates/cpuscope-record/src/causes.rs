//! The time for which threads slept, by cause.

use std::ops::{AddAssign, Index, IndexMut};

use cpuscope::Cause;
use serde::{Deserialize, Serialize};

use super::rounding::seconds;

/// Thread-seconds for each [`Cause`], which can be used as an index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Causes {
    #[serde(serialize_with = "seconds")]
    pub disk: f64,
    #[serde(serialize_with = "seconds")]
    pub lock: f64,
    #[serde(serialize_with = "seconds")]
    pub input: f64,
    #[serde(serialize_with = "seconds")]
    pub child: f64,
    #[serde(serialize_with = "seconds")]
    pub timer: f64,
    #[serde(serialize_with = "seconds")]
    pub stopped: f64,
    #[serde(serialize_with = "seconds")]
    pub output: f64,
    #[serde(serialize_with = "seconds")]
    pub memory: f64,
    #[serde(serialize_with = "seconds")]
    pub other: f64,
}

impl Causes {
    pub fn from_fn(seconds_of: impl Fn(Cause) -> f64) -> Causes {
        let mut causes = Causes::default();
        for cause in Cause::all() {
            causes[cause] += seconds_of(cause);
        }
        causes
    }

    pub fn total(&self) -> f64 {
        Cause::all().map(|cause| self[cause]).sum()
    }
}

impl Index<Cause> for Causes {
    type Output = f64;

    fn index(&self, cause: Cause) -> &f64 {
        match cause {
            Cause::Disk => &self.disk,
            Cause::Lock => &self.lock,
            Cause::Input => &self.input,
            Cause::Child => &self.child,
            Cause::Timer => &self.timer,
            Cause::Stopped => &self.stopped,
            Cause::Output => &self.output,
            Cause::Memory => &self.memory,
            _ => &self.other,
        }
    }
}

impl IndexMut<Cause> for Causes {
    fn index_mut(&mut self, cause: Cause) -> &mut f64 {
        match cause {
            Cause::Disk => &mut self.disk,
            Cause::Lock => &mut self.lock,
            Cause::Input => &mut self.input,
            Cause::Child => &mut self.child,
            Cause::Timer => &mut self.timer,
            Cause::Stopped => &mut self.stopped,
            Cause::Output => &mut self.output,
            Cause::Memory => &mut self.memory,
            _ => &mut self.other,
        }
    }
}

impl AddAssign for Causes {
    fn add_assign(&mut self, other: Causes) {
        for cause in Cause::all() {
            self[cause] += other[cause];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_cause_is_written_under_its_own_name() {
        let causes = Causes::from_fn(|cause| f64::from(cause as u8));
        let json = serde_json::to_value(causes).unwrap();
        for cause in Cause::all() {
            assert_eq!(json[cause.name()], f64::from(cause as u8), "{cause}");
        }
    }
}
