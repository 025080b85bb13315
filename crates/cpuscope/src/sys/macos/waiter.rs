//! Waits for a deadline, an exit or a stop.
//!
//! An exit handle here is just a PID. Each wait asks a new kqueue about it, so that a thousand
//! targets hold no descriptors between waits and leave no stale events behind.

use super::calls::{checked, now};
use crate::error::{Error, Result};
use crate::sys::unix::stop::StopPipe;
use crate::sys::{ExitHandle, ExitWatch, Waiter, Wake};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;

/// Keeps a timer far from overflowing.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// kqueue calls a process gone a little before its totals are final. Without this pause, the
/// caller would spin until they are.
const TIME_TO_DIE: Duration = Duration::from_millis(1);

impl ExitWatch for ExitHandle {
    fn handle(&self) -> ExitHandle {
        *self
    }
}

const NO_EVENT: libc::kevent =
    libc::kevent { ident: 0, filter: 0, flags: 0, fflags: 0, data: 0, udata: null_mut() };

struct Queue(OwnedFd);

impl Queue {
    fn new() -> io::Result<Queue> {
        // SAFETY: the call takes no pointers, and the descriptor is new.
        unsafe { checked(libc::kqueue()).map(|fd| Queue(OwnedFd::from_raw_fd(fd as i32))) }
    }

    fn add(&self, filter: i16, ident: usize, fflags: u32, data: isize) -> io::Result<()> {
        let flags = libc::EV_ADD | libc::EV_ONESHOT;
        let change = libc::kevent { ident, filter, flags, fflags, data, ..NO_EVENT };
        // SAFETY: there is one change, and no room for events.
        checked(unsafe { libc::kevent(self.0.as_raw_fd(), &change, 1, null_mut(), 0, null()) })?;
        Ok(())
    }

    /// The event that comes first. Of those ready already, that is the one added first.
    fn next(&self) -> io::Result<libc::kevent> {
        let mut event = NO_EVENT;
        // SAFETY: there are no changes, and room for one event.
        checked(unsafe { libc::kevent(self.0.as_raw_fd(), null(), 0, &mut event, 1, null()) })?;
        Ok(event)
    }
}

#[derive(Default)]
pub(super) struct QueueWaiter {
    stop: Option<StopPipe>,
}

impl QueueWaiter {
    fn stop_pipe(&mut self) -> Result<&mut StopPipe> {
        let pipe = self.stop.take().map_or_else(StopPipe::new, Ok)?;
        Ok(self.stop.insert(pipe))
    }

    /// Sleeps once. `None` if it woke before the deadline with nothing to report.
    fn sleep(&self, until: Duration, exits: &[ExitHandle]) -> io::Result<Option<Wake>> {
        let queue = Queue::new()?;
        if let Some(stop) = &self.stop {
            queue.add(libc::EVFILT_READ, stop.reader().as_raw_fd() as usize, 0, 0)?;
        }
        // A process that may not be watched, say from a sandbox, is found gone when next read.
        let gone = exits.iter().position(|exit| {
            let added = queue.add(libc::EVFILT_PROC, exit.0, libc::NOTE_EXIT, 0);
            added.is_err_and(|cause| cause.raw_os_error() == Some(libc::ESRCH))
        });
        let longest = if gone.is_some() { TIME_TO_DIE } else { LONGEST_SLEEP };
        let length = until.saturating_sub(now()).min(longest).as_nanos().max(1) as isize;
        // macOS delays a timeout, or a timer that is not critical, to merge it with others.
        queue.add(libc::EVFILT_TIMER, 0, libc::NOTE_NSECONDS | libc::NOTE_CRITICAL, length)?;
        let libc::kevent { filter, ident, .. } = queue.next()?;
        Ok(match filter {
            libc::EVFILT_READ => Some(Wake::Stopped),
            libc::EVFILT_PROC => exits.iter().position(|exit| exit.0 == ident).map(Wake::Exit),
            _ if gone.is_some() => gone.map(Wake::Exit),
            _ if now() >= until => Some(Wake::Deadline),
            _ => None,
        })
    }
}

impl Waiter for QueueWaiter {
    fn wait(&mut self, until: Duration, exits: &[ExitHandle]) -> Result<Wake> {
        loop {
            match self.sleep(until, exits) {
                Ok(Some(wake)) => return Ok(wake),
                Err(cause) if cause.kind() != io::ErrorKind::Interrupted => {
                    return Err(Error::os("wait for the next reading", cause));
                }
                _ => {}
            }
        }
    }

    fn stopper(&mut self) -> Result<Arc<dyn Fn() + Send + Sync>> {
        Ok(self.stop_pipe()?.stopper())
    }

    fn stop_on_signals(&mut self) -> Result<()> {
        self.stop_pipe()?.stop_on_signals()
    }
}
