//! The job object that totals the time of a launched command. No other process is ever put in one.

use super::handle::{own, succeeded};
use super::wine::is_wine;
use crate::Source;
use crate::decode::windows::cpu_time;
use crate::error::{Error, Result};
use crate::model::cpu_time::Times;
use crate::sys::KernelGroup;
use std::io;
use std::mem::offset_of;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use windows_sys::Win32::Foundation::ERROR_MORE_DATA;
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_BREAKAWAY_OK,
    JOBOBJECT_BASIC_ACCOUNTING_INFORMATION, JOBOBJECT_BASIC_PROCESS_ID_LIST,
    JOBOBJECT_EXTENDED_LIMIT_INFORMATION, JobObjectBasicAccountingInformation,
    JobObjectBasicProcessIdList, JobObjectExtendedLimitInformation, QueryInformationJobObject,
    SetInformationJobObject,
};

/// The number of machine words that come before the PIDs in a list of members.
const HEADER: usize =
    offset_of!(JOBOBJECT_BASIC_PROCESS_ID_LIST, ProcessIdList) / size_of::<usize>();

/// The job sets no limits, and closing it leaves its members running.
///
/// Nothing may break away from it, since Cygwin and MSYS2 do so wherever they may. But a program
/// that insists on breaking away would then fail to start its child, so it gets an inner job to
/// leave.
pub(super) struct Job {
    handle: OwnedHandle,
    inner: OwnedHandle,
    /// How many PIDs the next list of members has space for.
    room: usize,
}

impl Job {
    pub fn new() -> io::Result<Job> {
        // SAFETY: both pointers may be null, and the handle is new.
        let create = || unsafe { own(CreateJobObjectW(null(), null())) };
        let (handle, inner) = (create()?, create()?);
        let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
        limits.BasicLimitInformation.LimitFlags = JOB_OBJECT_LIMIT_BREAKAWAY_OK;
        // SAFETY: the job is open, and the buffer has the type and size of its class.
        succeeded(unsafe {
            let (buffer, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
            let class = JobObjectExtendedLimitInformation;
            SetInformationJobObject(inner.as_raw_handle(), class, buffer, size)
        })?;
        Ok(Job { handle, inner, room: 4 })
    }

    pub fn admit(&self, child: &std::process::Child) -> io::Result<()> {
        // Jobs nest in the order in which a process joins them.
        for job in [&self.handle, &self.inner] {
            // SAFETY: both handles are open.
            succeeded(unsafe {
                AssignProcessToJobObject(job.as_raw_handle(), child.as_raw_handle())
            })?;
        }
        Ok(())
    }

    /// The members, or `None` if they may not all have fitted into `room`.
    fn list(&self) -> io::Result<Option<Vec<u32>>> {
        let mut words = vec![0usize; HEADER + self.room];
        let size = size_of_val(words.as_slice()) as u32;
        let list = words.as_mut_ptr().cast::<JOBOBJECT_BASIC_PROCESS_ID_LIST>();
        // SAFETY: the job is open, and the buffer is aligned, initialised, as long as we say and
        // longer than the header.
        let (outcome, count) = unsafe {
            let (job, class) = (self.handle.as_raw_handle(), JobObjectBasicProcessIdList);
            let result = QueryInformationJobObject(job, class, list.cast(), size, null_mut());
            (succeeded(result), (*list).NumberOfProcessIdsInList as usize)
        };
        match outcome {
            Err(error) if error.raw_os_error() != Some(ERROR_MORE_DATA as i32) => Err(error),
            Ok(()) if count < self.room => {
                Ok(Some(words[HEADER..][..count].iter().map(|&pid| pid as u32).collect()))
            }
            _ => Ok(None),
        }
    }
}

impl KernelGroup for Job {
    fn source(&self) -> Source {
        Source::Times
    }

    fn total(&mut self) -> Result<Option<Times>> {
        if is_wine() {
            return Ok(None);
        }
        let mut account = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the job is open, and the buffer has the type and size of its class.
        succeeded(unsafe {
            let (buffer, size) = ((&raw mut account).cast(), size_of_val(&account) as u32);
            let class = JobObjectBasicAccountingInformation;
            QueryInformationJobObject(self.handle.as_raw_handle(), class, buffer, size, null_mut())
        })
        .map_err(|cause| Error::os("read the times of the command's job", cause))?;
        let cpu = cpu_time(account.TotalUserTime as u64, account.TotalKernelTime as u64);
        Ok(Some(Times::exact(cpu)))
    }

    fn members(&mut self) -> Result<Vec<u32>> {
        loop {
            match self.list().map_err(|cause| Error::os("list the command's job", cause))? {
                Some(pids) => return Ok(pids),
                None => self.room *= 2,
            }
        }
    }
}
