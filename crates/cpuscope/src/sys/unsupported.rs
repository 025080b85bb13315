//! The backend for every other OS: it compiles, and answers `Unsupported`.

use super::{ExitWatch, Launch, Limits, Process, System, Table, Waiter};
use crate::error::{Error, Result};
use crate::model::process::ProcessId;
use crate::model::threads::ThreadTimes;
use crate::model::why::Limit;
use crate::{Check, Source};
use std::process::Command;
use std::time::Duration;

pub(super) struct Unsupported;

fn refusal() -> Error {
    let os = std::env::consts::OS;
    Error::unsupported(format!(
        "cpuscope cannot measure on {os}; it knows Linux, Windows and macOS"
    ))
}

impl System for Unsupported {
    fn now(&self) -> Duration {
        Duration::ZERO
    }

    fn time_asleep(&self) -> Duration {
        Duration::ZERO
    }

    fn cpus(&self) -> u32 {
        std::thread::available_parallelism().map_or(1, |count| count.get() as u32)
    }

    fn check_pid(&self, _: u32) -> Result<()> {
        Err(refusal())
    }

    fn open(&self, _: u32, _: Source) -> Result<Box<dyn Process>> {
        Err(refusal())
    }

    fn table(&self, _: Source) -> Result<Box<dyn Table>> {
        Err(refusal())
    }

    fn watch_exit(&self, _: ProcessId) -> Option<Box<dyn ExitWatch>> {
        None
    }

    fn waiter(&self) -> Result<Box<dyn Waiter>> {
        Err(refusal())
    }

    fn threads(&self, _: u32) -> Option<Vec<ThreadTimes>> {
        None
    }

    fn thread_name(&self, _: u32, _: u64) -> Option<String> {
        None
    }

    fn limits(&self) -> Box<dyn Limits> {
        Box::new(Unsupported)
    }

    fn launch(&self, _: &mut Command, _: bool) -> Result<Launch> {
        Err(refusal())
    }

    fn checks(&self) -> Vec<Check> {
        vec![Check::missing("processes", refusal().to_string())]
    }
}

impl Limits for Unsupported {
    fn survey(&mut self, _: &[u32]) -> Limit {
        Limit::default()
    }
}
