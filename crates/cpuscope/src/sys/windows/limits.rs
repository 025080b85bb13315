//! The limits that Windows shows: affinity, and the rate cap of the job that we are in ourselves.

use super::handle::{ProcessHandle, succeeded};
use super::job::live_members;
use super::snapshot;
use crate::decode::windows::{Affinity, comparable_name, rate_cap, usable_cpus};
use crate::model::why::Limit;
use crate::sys::Limits;
use std::io;
use std::ptr::null_mut;
use std::sync::LazyLock;
use windows_sys::Win32::Foundation::ERROR_SUCCESS;
use windows_sys::Win32::System::JobObjects::{
    JobObjectCpuRateControlInformation, QueryInformationJobObject,
};
use windows_sys::Win32::System::Registry::{HKEY_LOCAL_MACHINE, RRF_RT_ANY, RegGetValueW};
use windows_sys::Win32::System::Threading::{
    ALL_PROCESSOR_GROUPS, GetActiveProcessorCount, GetActiveProcessorGroupCount,
    GetProcessAffinityMask, GetProcessGroupAffinity,
};
use windows_sys::core::w;

pub(super) struct CpuLimits;

pub(super) fn cpus() -> u32 {
    // SAFETY: the call takes no pointers.
    unsafe { GetActiveProcessorCount(ALL_PROCESSOR_GROUPS) }.max(1)
}

pub(super) fn group_sizes() -> Vec<u32> {
    // SAFETY: the calls take no pointers.
    unsafe {
        (0..GetActiveProcessorGroupCount().max(1))
            .map(|group| GetActiveProcessorCount(group))
            .collect()
    }
}

fn affinity(pid: u32, group_count: usize) -> io::Result<Affinity> {
    let handle = ProcessHandle::open(pid)?;
    let (mut mask, mut system) = (0, 0);
    // SAFETY: the handle is open, and both pointers are to values of ours.
    succeeded(unsafe { GetProcessAffinityMask(handle.raw(), &mut mask, &mut system) })?;
    let mut groups = vec![0; group_count];
    if group_count > 1 {
        let mut count = group_count as u16;
        // SAFETY: the handle is open, and the buffer holds `count` numbers.
        succeeded(unsafe {
            GetProcessGroupAffinity(handle.raw(), &mut count, groups.as_mut_ptr())
        })?;
        groups.truncate(count.into());
    }
    Ok(Affinity { groups, mask: mask as u64 })
}

/// The cap on the job that this process is in, as in a container, if all of `pids` are in it too.
/// No call gives the job of another process.
fn shared_rate_cap(pids: &[u32], cpus: u32) -> Option<f64> {
    let mut control = [0u32; 2];
    // SAFETY: a null handle stands for our own job, and the buffer has the size of its class.
    succeeded(unsafe {
        let (buffer, size) = (control.as_mut_ptr().cast(), size_of_val(&control) as u32);
        let class = JobObjectCpuRateControlInformation;
        QueryInformationJobObject(null_mut(), class, buffer, size, null_mut())
    })
    .ok()?;
    let cap = rate_cap(control[0], control[1], cpus)?;
    // SAFETY: the handle may be null.
    let members = unsafe { live_members(null_mut()) }.ok()?;
    pids.iter().all(|pid| members.contains(pid)).then_some(cap)
}

/// Windows gives this value to the registry of each container.
fn is_in_container() -> bool {
    let (key, value) = (w!(r"SYSTEM\CurrentControlSet\Control"), w!("ContainerType"));
    // SAFETY: both names end in NUL, and null pointers ask only whether the value exists.
    let outcome = unsafe {
        RegGetValueW(HKEY_LOCAL_MACHINE, key, value, RRF_RT_ANY, null_mut(), null_mut(), null_mut())
    };
    outcome == ERROR_SUCCESS
}

/// Whether our innermost job, which is the only one that we can ask about, lacks the service
/// manager. The job of a container holds that too.
pub(super) fn is_in_narrower_job() -> bool {
    // SAFETY: the handle may be null.
    let members = unsafe { live_members(null_mut()) }.unwrap_or_default();
    let mut snapshot = snapshot::shared();
    let Ok(listing) = snapshot.renew() else { return true };
    let mut in_job = listing.processes().filter(|process| members.contains(&process.pid()));
    !in_job.any(|process| process.name().is_some_and(|name| comparable_name(&name) == "services"))
}

impl Limits for CpuLimits {
    fn survey(&mut self, pids: &[u32]) -> Limit {
        let sizes = group_sizes();
        let (mut known, mut live) = (Vec::new(), Vec::new());
        for &pid in pids {
            match affinity(pid, sizes.len()) {
                Ok(affinity) => {
                    known.push(affinity);
                    live.push(pid);
                }
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    return Limit::default();
                }
                // The process has exited, so it no longer adds to the limit.
                Err(_) => {}
            }
        }
        let affinity = usable_cpus(&known, &sizes, usize::BITS);
        Limit { affinity, quota: affinity.and_then(|_| shared_rate_cap(&live, sizes.iter().sum())) }
    }

    fn is_quota_unknown(&self) -> bool {
        static IS_CAP_HIDDEN: LazyLock<bool> =
            LazyLock::new(|| is_in_container() && is_in_narrower_job());
        *IS_CAP_HIDDEN
    }
}
