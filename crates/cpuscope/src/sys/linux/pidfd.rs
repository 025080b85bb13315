//! Descriptors that become ready when a process exits, alone and in sets.

use crate::sys::{ExitHandle, ExitWatch};
use rustix::event::epoll;
use rustix::io::{Errno, Result};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::os::fd::{AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicUsize, Ordering};

/// How many have been opened. Until that changes, no number can have passed to another process.
static OPENED: AtomicUsize = AtomicUsize::new(0);

pub(super) fn open(pid: u32) -> Result<OwnedFd> {
    let pid = Pid::from_raw(pid as i32).ok_or(Errno::SRCH)?;
    let pidfd = pidfd_open(pid, PidfdFlags::empty())?;
    OPENED.fetch_add(1, Ordering::Relaxed);
    Ok(pidfd)
}

impl ExitWatch for OwnedFd {
    fn handle(&self) -> ExitHandle {
        ExitHandle(self.as_raw_fd() as usize)
    }
}

/// Many pidfds behind one descriptor, which is ready when any of them is. `ppoll` would enter and
/// leave the wait queue of each at every wake-up.
pub(super) struct PidfdSet {
    epoll: OwnedFd,
    handles: Vec<ExitHandle>,
    opened: usize,
}

impl PidfdSet {
    pub fn new(handles: &[ExitHandle]) -> Result<PidfdSet> {
        let epoll = epoll::create(epoll::CreateFlags::CLOEXEC)?;
        for handle in handles {
            // SAFETY: the owner of a handle outlives the wait that it is used in.
            let pidfd = unsafe { BorrowedFd::borrow_raw(handle.0 as RawFd) };
            epoll::add(&epoll, pidfd, epoll::EventData::new_u64(0), epoll::EventFlags::IN)?;
        }
        Ok(PidfdSet { epoll, handles: handles.to_vec(), opened: OPENED.load(Ordering::Relaxed) })
    }

    pub fn holds_exactly(&self, handles: &[ExitHandle]) -> bool {
        self.handles == handles && self.opened == OPENED.load(Ordering::Relaxed)
    }

    pub fn handle(&self) -> ExitHandle {
        self.epoll.handle()
    }
}
