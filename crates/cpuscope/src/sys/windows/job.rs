//! The job object that totals the time of a launched command. No other process is ever put in one.

use super::births::Births;
use super::cycles;
use super::handle::{ProcessHandle, own, succeeded};
use crate::Source;
use crate::decode::windows::cpu_time;
use crate::decode::windows_cycles::{Charge, ProcessClock};
use crate::error::{Error, Result};
use crate::model::cpu_time::Times;
use crate::model::formula::Precision;
use crate::sys::KernelGroup;
use std::io;
use std::mem::offset_of;
use std::os::windows::io::{AsRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};
use windows_sys::Win32::Foundation::{ERROR_MORE_DATA, HANDLE};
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
/// leave. That works once: a child that has broken away cannot start another that does.
pub(super) struct Job {
    handle: OwnedHandle,
    inner: OwnedHandle,
    /// Without it, members are found only while they live.
    births: Option<Births>,
    announced: Vec<Member>,
    /// The final charges of the announced members that have been let go.
    charge_of_gone: Charge,
    clock: ProcessClock,
}

/// A member that the job has announced. Its handle keeps its name and its final times readable.
struct Member {
    handle: ProcessHandle,
    /// `members` has returned it, so the table of processes has had its chance to hold it.
    is_reported: bool,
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
        let births = Births::watch(&handle).ok();
        Ok(Job {
            handle,
            inner,
            births,
            announced: Vec::new(),
            charge_of_gone: Charge::default(),
            clock: ProcessClock::default(),
        })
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

    fn take_announcements(&mut self) {
        for handle in self.births.as_mut().map(Births::take).unwrap_or_default() {
            self.announced.push(Member { handle, is_reported: false });
        }
    }

    /// The charge of all the members that were ever announced.
    fn read_members(&mut self) -> Charge {
        let mut sum = self.charge_of_gone;
        self.announced.retain(|member| {
            let is_done = member.is_reported && member.handle.has_ended();
            // If this fails, the member's ticks in the job's account stand in for it.
            let charge = member.handle.charge().unwrap_or_default();
            sum += charge;
            if is_done {
                self.charge_of_gone += charge;
            }
            !is_done
        });
        sum
    }
}

/// The live members of `job`. A null handle stands for the job that this process is in.
///
/// # Safety
/// `job` is null or open.
pub(super) unsafe fn live_members(job: HANDLE) -> io::Result<Vec<u32>> {
    let mut room = 4;
    loop {
        let mut words = vec![0usize; HEADER + room];
        let size = size_of_val(words.as_slice()) as u32;
        let list = words.as_mut_ptr().cast::<JOBOBJECT_BASIC_PROCESS_ID_LIST>();
        // SAFETY: the caller's promise, and the buffer is aligned, initialised, as long as we say
        // and longer than the header.
        let (outcome, count) = unsafe {
            let class = JobObjectBasicProcessIdList;
            let result = QueryInformationJobObject(job, class, list.cast(), size, null_mut());
            (succeeded(result), (*list).NumberOfProcessIdsInList as usize)
        };
        match outcome {
            Err(error) if error.raw_os_error() != Some(ERROR_MORE_DATA as i32) => {
                return Err(error);
            }
            Ok(()) if count < room => {
                return Ok(words[HEADER..][..count].iter().map(|&pid| pid as u32).collect());
            }
            _ => room *= 4,
        }
    }
}

impl KernelGroup for Job {
    fn source(&self) -> Source {
        cycles::resolve(Source::Auto, true).unwrap_or(Source::Times)
    }

    fn total(&mut self) -> Result<Option<Times>> {
        let mut account = JOBOBJECT_BASIC_ACCOUNTING_INFORMATION::default();
        // SAFETY: the job is open, and the buffer has the type and size of its class.
        succeeded(unsafe {
            let (buffer, size) = ((&raw mut account).cast(), size_of_val(&account) as u32);
            let class = JobObjectBasicAccountingInformation;
            QueryInformationJobObject(self.handle.as_raw_handle(), class, buffer, size, null_mut())
        })
        .map_err(|cause| Error::os("read the times of the command's job", cause))?;
        let sampled = cpu_time(account.TotalUserTime as u64, account.TotalKernelTime as u64);
        // The members are read last, so that a tick in between is not taken for an unknown member's.
        self.take_announcements();
        let members = self.read_members();
        self.clock.advance_job(sampled, members, cycles::account(Source::Auto));
        Ok(Some(self.clock.times()))
    }

    fn is_time_disputed(&self) -> bool {
        self.clock.is_disputed()
    }

    fn precision(&self) -> Option<Precision> {
        Some(cycles::account(Source::Auto).precision())
    }

    /// With those that have come and gone since the last call.
    fn members(&mut self) -> Result<Vec<u32>> {
        // SAFETY: the job is open.
        let mut pids = unsafe { live_members(self.handle.as_raw_handle()) }
            .map_err(|cause| Error::os("list the command's job", cause))?;
        self.take_announcements();
        for member in self.announced.iter_mut().filter(|member| !member.is_reported) {
            member.is_reported = true;
            let pid = member.handle.pid();
            if !pids.contains(&pid) {
                pids.push(pid);
            }
        }
        Ok(pids)
    }
}
