//! A meter of one process, with a second one beside it that tells what its descendants used.

use super::{Detail, Meter, Purpose, State, Totals};
use crate::ProgramRun;
use crate::error::Result;
use crate::sys::ExitHandle;
use std::time::Duration;

pub(super) struct WithDescendants {
    alone: Box<dyn Meter>,
    /// It is read only for samples. It is dropped if it fails, as its figure is only a hint.
    tree: Option<Box<dyn Meter>>,
    /// The tree's total at the latest sample, and at the end of the previous reading.
    total: Duration,
    reported: Duration,
}

impl WithDescendants {
    pub fn new(alone: Box<dyn Meter>, tree: Option<Box<dyn Meter>>) -> WithDescendants {
        WithDescendants { alone, tree, total: Duration::ZERO, reported: Duration::ZERO }
    }
}

impl Meter for WithDescendants {
    fn read(&mut self, batch_start: Duration, purpose: Purpose) -> Result<Totals> {
        let totals = self.alone.read(batch_start, purpose)?;
        if purpose == Purpose::Sample || totals.state == State::Ended {
            match self.tree.as_mut().map(|tree| tree.read(batch_start, Purpose::Sample)) {
                Some(Ok(of_tree)) => self.total = of_tree.cpu.total(),
                _ => self.tree = None,
            }
        }
        Ok(totals)
    }

    fn take_detail(&mut self, cpu: Duration, elapsed: Duration) -> Detail {
        let mut detail = self.alone.take_detail(cpu, elapsed);
        if self.tree.is_some() {
            detail.descendants = Some(self.total.saturating_sub(self.reported + cpu));
            self.reported = self.total;
        }
        detail
    }

    fn exit_handle(&self) -> Option<ExitHandle> {
        self.alone.exit_handle()
    }

    fn notice_exit(&mut self) {
        self.alone.notice_exit();
    }

    fn open_runs(&self) -> Vec<ProgramRun> {
        self.alone.open_runs()
    }

    fn poll_every(&self) -> Option<Duration> {
        self.alone.poll_every()
    }

    fn next_state_sample(&self) -> Option<Duration> {
        self.alone.next_state_sample()
    }

    fn sample_states(&mut self) {
        self.alone.sample_states();
    }
}
