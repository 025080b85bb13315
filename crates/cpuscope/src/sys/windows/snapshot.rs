//! The list of all processes and threads, which needs no access to any of them.

use super::clock;
use crate::decode::windows_snapshot::{Layout, Listing};
use crate::error::{Error, Result};
use std::io;
use std::mem::offset_of;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use windows_sys::Wdk::System::SystemInformation::{
    NtQuerySystemInformation, SystemProcessInformation,
};
use windows_sys::Win32::Foundation::{
    RtlNtStatusToDosError, STATUS_BUFFER_TOO_SMALL, STATUS_INFO_LENGTH_MISMATCH,
};
use windows_sys::Win32::System::WindowsProgramming::{
    SYSTEM_PROCESS_INFORMATION as RawProcess, SYSTEM_THREAD_INFORMATION as RawThread,
};

const _: () = {
    let layout = Layout::NATIVE;
    assert!(layout.process_size == size_of::<RawProcess>());
    assert!(layout.name_address == offset_of!(RawProcess, ImageName.Buffer));
    assert!(layout.pid == offset_of!(RawProcess, UniqueProcessId));
    assert!(layout.working_set == offset_of!(RawProcess, WorkingSetSize));
    assert!(layout.thread_size == size_of::<RawThread>());
    assert!(layout.tid == offset_of!(RawThread, ClientId.UniqueThread));
    assert!(layout.thread_state == offset_of!(RawThread, ThreadState));
    assert!(layout.thread_state + 4 == offset_of!(RawThread, WaitReason));
};

/// A snapshot that was taken before this moment, in nanoseconds, is out of date. It is not under
/// the snapshot's lock, which a counter that needs no snapshot should not wait for.
static OLDEST_WANTED: AtomicU64 = AtomicU64::new(0);

const FIRST_SIZE: usize = 64 << 10;
const LARGEST_SIZE: usize = 1 << 30;

pub(super) struct Snapshot {
    /// It holds `u64`s so that the records in it are aligned.
    buffer: Vec<u64>,
    /// When the call that filled it began.
    taken: Option<Duration>,
    count: u64,
}

pub(super) fn expire_before(moment: Duration) {
    OLDEST_WANTED.fetch_max(moment.as_nanos() as u64, Ordering::Relaxed);
}

/// One buffer for all counters, because it can run to megabytes.
pub(super) fn shared() -> MutexGuard<'static, Snapshot> {
    static SHARED: Mutex<Snapshot> = Mutex::new(Snapshot::new());
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Snapshot {
    pub const fn new() -> Snapshot {
        Snapshot { buffer: Vec::new(), taken: None, count: 0 }
    }

    /// Allocates only when the list has outgrown the buffer.
    pub fn renew(&mut self) -> Result<Listing<'_>> {
        self.taken = None;
        let start = clock::now();
        if self.buffer.is_empty() {
            self.buffer = vec![0; FIRST_SIZE / 8];
        }
        loop {
            let size = size_of_val(self.buffer.as_slice());
            let mut needed = 0;
            // SAFETY: the buffer is aligned and as long as we say.
            let status = unsafe {
                let buffer = self.buffer.as_mut_ptr().cast();
                NtQuerySystemInformation(SystemProcessInformation, buffer, size as u32, &mut needed)
            };
            match status {
                0.. => break,
                STATUS_INFO_LENGTH_MISMATCH | STATUS_BUFFER_TOO_SMALL if size < LARGEST_SIZE => {
                    let roomy = (needed as usize).max(size).saturating_mul(3) / 2;
                    self.buffer = vec![0; roomy.min(LARGEST_SIZE).div_ceil(8)];
                }
                _ => {
                    // SAFETY: the call takes no pointers.
                    let code = unsafe { RtlNtStatusToDosError(status) };
                    let cause = io::Error::from_raw_os_error(code as i32);
                    return Err(Error::os("list processes", cause));
                }
            }
        }
        self.taken = Some(start);
        self.count += 1;
        Ok(self.listing())
    }

    /// The listing of this round. Counters share it, since taking one visits every thread on the
    /// machine.
    pub fn current(&mut self) -> Result<Listing<'_>> {
        let oldest = Duration::from_nanos(OLDEST_WANTED.load(Ordering::Relaxed));
        if self.taken.is_some_and(|taken| taken >= oldest) {
            Ok(self.listing())
        } else {
            self.renew()
        }
    }

    /// Tells one listing from the next.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Empty unless the last renewal succeeded.
    pub fn listing(&self) -> Listing<'_> {
        let size = if self.taken.is_some() { size_of_val(self.buffer.as_slice()) } else { 0 };
        let start = self.buffer.as_ptr();
        // SAFETY: these are the buffer's own bytes, all initialised, and borrowed from `self`.
        let bytes = unsafe { std::slice::from_raw_parts(start.cast(), size) };
        Listing { bytes, address: start.addr() as u64, layout: Layout::NATIVE }
    }
}
