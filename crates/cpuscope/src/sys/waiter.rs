//! How a backend sleeps until a deadline, an exit or a stop.

use crate::error::Result;
use std::sync::Arc;
use std::time::Duration;

/// A descriptor or handle that becomes ready when a process exits. Its owner must outlive the
/// wait that it is used in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ExitHandle(pub usize);

pub(crate) trait ExitWatch: Send + Sync {
    fn handle(&self) -> ExitHandle;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Wake {
    Deadline,
    /// The handle at this index is ready.
    Exit(usize),
    Stopped,
}

pub(crate) trait Waiter: Send + Sync {
    /// Sleeps until `System::now` reaches `until`, to well under a millisecond if the OS can.
    /// `exits` may be of any length. A stop is reported before anything else, and every time.
    fn wait(&mut self, until: Duration, exits: &[ExitHandle]) -> Result<Wake>;

    /// Returns a function that stops this waiter, from any thread.
    fn stopper(&mut self) -> Result<Arc<dyn Fn() + Send + Sync>>;

    /// Makes Ctrl-C and requests to terminate stop this waiter, until it is dropped. A request
    /// to terminate that was being ignored, as under `nohup`, stays ignored.
    fn stop_on_signals(&mut self) -> Result<()>;
}
