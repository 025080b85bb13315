//! Waits for a deadline, an exit or a stop.

use super::clock;
use super::console::Listener;
use super::handle::{own, succeeded};
use crate::decode::windows::relative_due_time;
use crate::error::{Error, Result};
use crate::sys::{ExitHandle, Waiter, Wake};
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;
use windows_sys::Win32::Foundation::{HANDLE, WAIT_TIMEOUT};
use windows_sys::Win32::System::Threading::{
    CREATE_WAITABLE_TIMER_HIGH_RESOLUTION, CreateEventW, CreateWaitableTimerExW, INFINITE,
    SetEvent, SetWaitableTimer, TIMER_ALL_ACCESS, WaitForMultipleObjects,
};

/// The most handles that Windows waits for at once.
const MOST_HANDLES: usize = 64;

/// The stop event and the timer take a place each.
const MOST_EXITS: usize = MOST_HANDLES - 2;

/// How often to poll the exit handles that did not fit into one wait. Waiting for them all would
/// take extra threads.
const OVERFLOW_POLL: Duration = Duration::from_millis(20);

/// Keeps a due time far from overflowing.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

pub(super) struct TimerWaiter {
    timer: OwnedHandle,
    /// Once set, it stays set.
    stop: Arc<OwnedHandle>,
    listener: Option<Listener>,
}

/// The default timer is good only to a clock tick.
pub(super) fn high_resolution_timer() -> io::Result<OwnedHandle> {
    timer(CREATE_WAITABLE_TIMER_HIGH_RESOLUTION)
}

fn timer(flags: u32) -> io::Result<OwnedHandle> {
    // SAFETY: both pointers may be null, and the handle is new.
    unsafe { own(CreateWaitableTimerExW(null(), null(), flags, TIMER_ALL_ACCESS)) }
}

/// The index of the first of `handles`, at most 64, to be ready within the time.
fn first_ready(handles: impl Iterator<Item = HANDLE>, timeout: u32) -> io::Result<Option<usize>> {
    let mut all = [null_mut(); MOST_HANDLES];
    let mut count = 0;
    for (slot, handle) in all.iter_mut().zip(handles) {
        *slot = handle;
        count += 1;
    }
    // SAFETY: the array holds `count` handles, whose owners outlive the wait.
    match unsafe { WaitForMultipleObjects(count, all.as_ptr(), 0, timeout) } {
        index if index < count => Ok(Some(index as usize)),
        WAIT_TIMEOUT => Ok(None),
        _ => Err(io::Error::last_os_error()),
    }
}

fn raw(exits: &[ExitHandle]) -> impl Iterator<Item = HANDLE> {
    exits.iter().map(|exit| exit.0 as HANDLE)
}

impl TimerWaiter {
    pub fn new() -> Result<TimerWaiter> {
        let failed = |cause| Error::os("create a timer", cause);
        let timer = high_resolution_timer().or_else(|_| timer(0)).map_err(failed)?;
        // SAFETY: both pointers may be null, and the handle is new.
        let stop = unsafe { own(CreateEventW(null(), 1, 0, null())) }.map_err(failed)?;
        Ok(TimerWaiter { timer, stop: Arc::new(stop), listener: None })
    }

    fn poll(&self, exits: &[ExitHandle]) -> io::Result<Option<Wake>> {
        if first_ready([self.stop.as_raw_handle()].into_iter(), 0)?.is_some() {
            return Ok(Some(Wake::Stopped));
        }
        for (batch, handles) in exits.chunks(MOST_HANDLES).enumerate() {
            if let Some(index) = first_ready(raw(handles), 0)? {
                return Ok(Some(Wake::Exit(batch * MOST_HANDLES + index)));
            }
        }
        Ok(None)
    }

    fn sleep(&self, length: Duration, exits: &[ExitHandle]) -> io::Result<()> {
        let longest = if exits.len() > MOST_EXITS { OVERFLOW_POLL } else { LONGEST_SLEEP };
        let timer = self.timer.as_raw_handle();
        let due = relative_due_time(length.min(longest));
        // SAFETY: the timer is open, `due` is ours, and there is no completion routine.
        succeeded(unsafe { SetWaitableTimer(timer, &due, 0, None, null(), 0) })?;
        first_ready([self.stop.as_raw_handle(), timer].into_iter().chain(raw(exits)), INFINITE)?;
        Ok(())
    }
}

impl Waiter for TimerWaiter {
    fn wait(&mut self, until: Duration, exits: &[ExitHandle]) -> Result<Wake> {
        let failed = |cause| Error::os("wait", cause);
        loop {
            if let Some(wake) = self.poll(exits).map_err(failed)? {
                return Ok(wake);
            }
            match until.saturating_sub(clock::now()) {
                Duration::ZERO => return Ok(Wake::Deadline),
                left => self.sleep(left, exits).map_err(failed)?,
            }
        }
    }

    fn stopper(&mut self) -> Result<Arc<dyn Fn() + Send + Sync>> {
        let stop = self.stop.clone();
        Ok(Arc::new(move || {
            // SAFETY: the closure keeps the event open.
            unsafe { SetEvent(stop.as_raw_handle()) };
        }))
    }

    fn stop_on_signals(&mut self) -> Result<()> {
        self.listener = Some(Listener::new(self.stopper()?)?);
        Ok(())
    }
}
