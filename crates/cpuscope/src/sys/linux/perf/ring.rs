//! A perf ring buffer.

use perf_event_open_sys::bindings::perf_event_mmap_page;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicU64, Ordering};

pub(super) struct Ring {
    event: OwnedFd,
    header: NonNull<perf_event_mmap_page>,
    page_bytes: usize,
    data_bytes: usize,
}

// SAFETY: the mapping belongs to this value alone, and is touched only through `&mut self`.
unsafe impl Send for Ring {}
// SAFETY: as above.
unsafe impl Sync for Ring {}

impl Ring {
    /// `data_bytes` must be a power of two.
    pub fn map(event: OwnedFd, data_bytes: usize) -> io::Result<Ring> {
        let page_bytes = rustix::param::page_size();
        let data_bytes = data_bytes.max(page_bytes);
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so nothing of ours is replaced.
        let address = unsafe {
            libc::mmap(
                ptr::null_mut(),
                page_bytes + data_bytes,
                access,
                libc::MAP_SHARED,
                event.as_raw_fd(),
                0,
            )
        };
        match NonNull::new(address.cast()).filter(|_| address != libc::MAP_FAILED) {
            Some(header) => Ok(Ring { event, header, page_bytes, data_bytes }),
            None => Err(io::Error::last_os_error()),
        }
    }

    pub fn bytes(&self) -> usize {
        self.data_bytes
    }

    /// Sends the records of `event` here.
    pub fn receive_from(&self, event: &OwnedFd) -> io::Result<()> {
        // SAFETY: this request takes a descriptor, and both are open.
        match unsafe {
            perf_event_open_sys::ioctls::SET_OUTPUT(event.as_raw_fd(), self.event.as_raw_fd())
        } {
            0 => Ok(()),
            _ => Err(io::Error::last_os_error()),
        }
    }

    /// Moves the new records into `records`. Returns false if the ring was so full that more
    /// may have been dropped, which the kernel itself reports only with the next record.
    pub fn take(&mut self, records: &mut Vec<u8>) -> bool {
        // The record of a mapping is longer, but a shorter one follows it and reports its loss.
        const LARGEST_RECORD: usize = 128;
        let header = self.header.as_ptr();
        // SAFETY: the mapping is a header page followed by `data_bytes` of data. The two counters
        // are aligned, and the kernel leaves the bytes from tail to head alone until we move tail.
        unsafe {
            let head = AtomicU64::from_ptr(&raw mut (*header).data_head).load(Ordering::Acquire);
            let tail = AtomicU64::from_ptr(&raw mut (*header).data_tail);
            let from = tail.load(Ordering::Relaxed);
            let length = (head.wrapping_sub(from) as usize).min(self.data_bytes);
            let start = (from % self.data_bytes as u64) as usize;
            let before_wrap = length.min(self.data_bytes - start);
            let data = header.cast::<u8>().add(self.page_bytes);
            records.extend_from_slice(std::slice::from_raw_parts(data.add(start), before_wrap));
            records.extend_from_slice(std::slice::from_raw_parts(data, length - before_wrap));
            tail.store(head, Ordering::Release);
            length + LARGEST_RECORD <= self.data_bytes
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        // SAFETY: this is the mapping that `map` made, and nothing refers to it any more.
        unsafe { libc::munmap(self.header.as_ptr().cast(), self.page_bytes + self.data_bytes) };
    }
}
