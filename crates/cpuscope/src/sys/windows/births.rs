//! The new members of a job, as the job announces them.
//!
//! A thread opens each one at once. So a process that is gone by the next poll still has its name
//! and its final times. An announcement can be lost, and the job's own ticks then stand in.

use super::handle::{ProcessHandle, own, succeeded};
use std::io;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Mutex, PoisonError};
use std::thread::JoinHandle;
use windows_sys::Win32::Foundation::INVALID_HANDLE_VALUE;
use windows_sys::Win32::System::IO::{
    CreateIoCompletionPort, GetQueuedCompletionStatus, PostQueuedCompletionStatus,
};
use windows_sys::Win32::System::JobObjects::{
    IsProcessInJob, JOBOBJECT_ASSOCIATE_COMPLETION_PORT,
    JobObjectAssociateCompletionPortInformation, SetInformationJobObject,
};
use windows_sys::Win32::System::Threading::{
    INFINITE, PROCESS_QUERY_INFORMATION, PROCESS_SYNCHRONIZE,
};

const JOB_OBJECT_MSG_NEW_PROCESS: u32 = 6;

/// Our own message to the thread. A job sends none with this number.
const STOP: u32 = 0;

/// Bounds the handles that are kept for a counter that nobody reads.
const MOST_WAITING: usize = 4096;

pub(super) struct Births {
    port: Arc<OwnedHandle>,
    newborn: Mutex<Receiver<ProcessHandle>>,
    thread: Option<JoinHandle<()>>,
}

impl Births {
    pub fn watch(job: &OwnedHandle) -> io::Result<Births> {
        // SAFETY: the call takes no pointers, and the handle is new.
        let port = unsafe { own(CreateIoCompletionPort(INVALID_HANDLE_VALUE, null_mut(), 0, 1)) }?;
        let link = JOBOBJECT_ASSOCIATE_COMPLETION_PORT {
            CompletionKey: null_mut(),
            CompletionPort: port.as_raw_handle(),
        };
        // SAFETY: the job is open, and the buffer has the type and size of its class.
        succeeded(unsafe {
            let (buffer, size) = ((&raw const link).cast(), size_of_val(&link) as u32);
            let class = JobObjectAssociateCompletionPortInformation;
            SetInformationJobObject(job.as_raw_handle(), class, buffer, size)
        })?;
        let (port, job) = (Arc::new(port), job.try_clone()?);
        let (sender, newborn) = sync_channel(MOST_WAITING);
        let thread = std::thread::Builder::new().name("cpuscope-job".to_owned()).spawn({
            let port = Arc::clone(&port);
            move || open_each(&port, &job, &sender)
        })?;
        Ok(Births { port, newborn: Mutex::new(newborn), thread: Some(thread) })
    }

    /// The processes that have been announced since the last call.
    pub fn take(&mut self) -> Vec<ProcessHandle> {
        self.newborn.get_mut().unwrap_or_else(PoisonError::into_inner).try_iter().collect()
    }
}

fn open_each(port: &OwnedHandle, job: &OwnedHandle, newborn: &SyncSender<ProcessHandle>) {
    loop {
        let (mut message, mut key, mut pid) = (0, 0, null_mut());
        // SAFETY: the port is open, and each pointer is to a value of ours.
        let received = succeeded(unsafe {
            let port = port.as_raw_handle();
            GetQueuedCompletionStatus(port, &mut message, &mut key, &mut pid, INFINITE)
        });
        if received.is_err() || message == STOP {
            return;
        }
        if message == JOB_OBJECT_MSG_NEW_PROCESS
            && let Ok(process) = ProcessHandle::open_for(
                pid.addr() as u32,
                PROCESS_QUERY_INFORMATION | PROCESS_SYNCHRONIZE,
            )
        {
            // The PID may have gone to a stranger already.
            let mut is_member = 0;
            // SAFETY: both handles are open, and the pointer is to a value of ours.
            unsafe { IsProcessInJob(process.raw(), job.as_raw_handle(), &mut is_member) };
            if is_member != 0 {
                let _ = newborn.try_send(process);
            }
        }
    }
}

impl Drop for Births {
    fn drop(&mut self) {
        // SAFETY: the port is open, and the pointer is only passed on.
        let posted =
            unsafe { PostQueuedCompletionStatus(self.port.as_raw_handle(), STOP, 0, null()) };
        if let Some(thread) = self.thread.take().filter(|_| posted != 0) {
            let _ = thread.join();
        }
    }
}
