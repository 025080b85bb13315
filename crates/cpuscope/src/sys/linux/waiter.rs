//! Sleeping until a deadline, an exit or a stop.

use super::clock;
use super::pidfd::PidfdSet;
use crate::error::{Error, Result};
use crate::sys::unix::stop::StopPipe;
use crate::sys::{ExitHandle, Waiter, Wake};
use rustix::time::{Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec};
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::sync::Arc;
use std::time::Duration;

/// Keeps every timeout within a 32-bit `time_t`.
const LONGEST_SLEEP: Duration = Duration::from_secs(86_400);

/// The timeout of `ppoll` may be late by a thousandth of its length, which beyond this would miss
/// the moment after the tick. A timer is not late, but costs more.
const LONGEST_WITHOUT_TIMER: Duration = Duration::from_millis(50);

/// More pidfds than this are waited for as one set.
const MOST_POLLED: usize = 4;

pub(super) struct PollWaiter {
    timer: Option<OwnedFd>,
    stop: Option<StopPipe>,
    polled: Vec<libc::pollfd>,
    set: Option<PidfdSet>,
}

impl PollWaiter {
    pub fn new() -> PollWaiter {
        let timer =
            rustix::time::timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::CLOEXEC).ok();
        PollWaiter { timer, stop: None, polled: Vec::new(), set: None }
    }

    fn stop_pipe(&mut self) -> Result<&mut StopPipe> {
        let pipe = self.stop.take().map_or_else(StopPipe::new, Ok)?;
        Ok(self.stop.insert(pipe))
    }

    fn set_timer(&self, at: Duration) -> Option<i32> {
        let setting =
            Itimerspec { it_interval: Timespec::default(), it_value: at.try_into().ok()? };
        let timer = self.timer.as_ref()?;
        rustix::time::timerfd_settime(timer, TimerfdTimerFlags::ABSTIME, &setting).ok()?;
        Some(timer.as_raw_fd())
    }

    fn poll(&mut self, until: Duration, exits: &[ExitHandle]) -> Result<Wake> {
        loop {
            let now = clock::now();
            let left = until.saturating_sub(now).min(LONGEST_SLEEP);
            let timer =
                if left > LONGEST_WITHOUT_TIMER { self.set_timer(now + left) } else { None };
            // SAFETY: all zeros is a valid `timespec`, which has private padding on some targets.
            let mut timeout: libc::timespec = unsafe { std::mem::zeroed() };
            timeout.tv_sec = left.as_secs() as _;
            timeout.tv_nsec = left.subsec_nanos() as _;
            let timeout = if timer.is_some() { std::ptr::null() } else { &raw const timeout };
            let stop = self.stop.as_ref().map(|pipe| pipe.reader().as_raw_fd());
            // `poll` passes over a negative descriptor.
            let ours = [stop, timer].map(|fd| fd.unwrap_or(-1));
            let fds = ours.into_iter().chain(exits.iter().map(|handle| handle.0 as i32));
            self.polled.clear();
            self.polled.extend(fds.map(|fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 }));
            let (fds, count) = (self.polled.as_mut_ptr(), self.polled.len() as _);
            // SAFETY: these are the pointer and length of a live vector, and `timeout` is null or live.
            if unsafe { libc::ppoll(fds, count, timeout, std::ptr::null()) } < 0 {
                match io::Error::last_os_error() {
                    cause if cause.kind() == io::ErrorKind::Interrupted => continue,
                    cause => return Err(Error::os("wait for the next reading", cause)),
                }
            }
            if self.polled[0].revents != 0 {
                return Ok(Wake::Stopped);
            }
            if let Some(slot) = self.polled[2..].iter().position(|polled| polled.revents != 0) {
                return Ok(Wake::Exit(slot));
            }
            if clock::now() >= until {
                return Ok(Wake::Deadline);
            }
        }
    }
}

impl Waiter for PollWaiter {
    fn wait(&mut self, until: Duration, exits: &[ExitHandle]) -> Result<Wake> {
        if exits.len() > MOST_POLLED {
            if !self.set.as_ref().is_some_and(|set| set.holds_exactly(exits)) {
                self.set = PidfdSet::new(exits).ok();
            }
            if let Some(set) = self.set.as_ref().map(PidfdSet::handle) {
                match self.poll(until, &[set])? {
                    // Polling them one by one tells which it was.
                    Wake::Exit(_) => {}
                    wake => return Ok(wake),
                }
            }
        }
        self.poll(until, exits)
    }

    fn stopper(&mut self) -> Result<Arc<dyn Fn() + Send + Sync>> {
        Ok(self.stop_pipe()?.stopper())
    }

    fn stop_on_signals(&mut self) -> Result<()> {
        self.stop_pipe()?.stop_on_signals()
    }
}
