//! Affinity, the only limit of another process that Windows shows.

use super::handle::{ProcessHandle, succeeded};
use crate::decode::windows::{Affinity, usable_cpus};
use crate::model::why::Limit;
use crate::sys::Limits;
use std::io;
use windows_sys::Win32::System::Threading::{
    GetActiveProcessorCount, GetActiveProcessorGroupCount, GetProcessAffinityMask,
    GetProcessGroupAffinity,
};

pub(super) struct AffinityLimits;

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

impl Limits for AffinityLimits {
    fn survey(&mut self, pids: &[u32]) -> Limit {
        let sizes = group_sizes();
        let mut known = Vec::new();
        for &pid in pids {
            match affinity(pid, sizes.len()) {
                Ok(affinity) => known.push(affinity),
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
                    return Limit::default();
                }
                // The process has exited, so it no longer adds to the limit.
                Err(_) => {}
            }
        }
        Limit { affinity: usable_cpus(&known, &sizes), quota: None }
    }
}
