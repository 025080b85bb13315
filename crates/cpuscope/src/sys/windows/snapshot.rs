//! The list of all processes and threads, which needs no access to any of them.

use super::clock;
use crate::decode::windows_snapshot::{Layout, Listing};
use crate::error::{Error, Result};
use std::io;
use std::mem::offset_of;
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

/// Counters that are read in one round share a snapshot, since taking one wakes every CPU.
const FRESH_FOR: Duration = Duration::from_millis(1);

const FIRST_SIZE: usize = 64 << 10;
const LARGEST_SIZE: usize = 1 << 30;

pub(super) struct Snapshot {
    /// It holds `u64`s so that the records in it are aligned.
    buffer: Vec<u64>,
    taken: Option<Duration>,
}

/// One buffer for all single processes, because it can run to megabytes.
pub(super) fn shared() -> MutexGuard<'static, Snapshot> {
    static SHARED: Mutex<Snapshot> = Mutex::new(Snapshot::new());
    SHARED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Snapshot {
    pub const fn new() -> Snapshot {
        Snapshot { buffer: Vec::new(), taken: None }
    }

    /// Allocates only when the list has outgrown the buffer.
    pub fn renew(&mut self) -> Result<Listing<'_>> {
        self.taken = None;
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
        self.taken = Some(clock::now());
        Ok(self.listing())
    }

    /// Returns whether it was renewed.
    pub fn renew_if_stale(&mut self) -> Result<bool> {
        if self.taken.is_some_and(|taken| clock::now().saturating_sub(taken) < FRESH_FOR) {
            return Ok(false);
        }
        self.renew()?;
        Ok(true)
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
