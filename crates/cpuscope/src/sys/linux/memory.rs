//! The memory of a process and of a cgroup.

use super::{cgroup, proc};
use crate::decode::{memory as decode, proc_stat};
use crate::model::memory::{MemoryAccount, Resident, Rollup, Sharing};
use rustix::io::Errno;
use std::path::Path;

/// What `kcmp` compares to tell whether two processes have one address space.
const KCMP_VM: libc::c_int = 1;

/// A sample of `pagemap` is this many runs of this many pages. The kernel holds the memory lock for
/// one run at a time, which takes microseconds.
const SAMPLED_RUNS: u64 = 512;
const PAGES_IN_A_RUN: usize = 16;

/// Unlike the size in `stat`, which recent kernels only approximate, this is what `ps` shows.
pub(super) fn resident(pid: u32) -> Option<Resident> {
    decode::resident(&proc::read_whole(&format!("/proc/{pid}/status"))?)
}

pub(super) fn rollup(pid: u32) -> Option<Rollup> {
    match proc::read(&format!("/proc/{pid}/smaps_rollup"), &mut [0; _]) {
        Ok(rollup) => decode::rollup(rollup),
        Err(Errno::SRCH) => Some(Rollup::default()),
        Err(_) => has_exited(pid).then(Rollup::default),
    }
}

/// A process that has exited, or is exiting, shows no size.
fn has_exited(pid: u32) -> bool {
    let status = proc::read_whole(&format!("/proc/{pid}/status")).unwrap_or_default();
    proc_stat::size(&status, "VmRSS:").is_none()
}

pub(super) fn sharing(pid: u32) -> Option<Sharing> {
    sample_pages(pid).or_else(|| has_exited(pid).then(Sharing::default))
}

/// Reads only the flags of pages, and never their contents.
fn sample_pages(pid: u32) -> Option<Sharing> {
    let pagemap = proc::open(&format!("/proc/{pid}/pagemap")).ok()?;
    let maps = proc::read_whole(&format!("/proc/{pid}/maps"))?;
    let ranges = decode::accessible_pages(&maps, proc::units().page_bytes);
    let pages: u64 = ranges.iter().map(|range| range.end - range.start).sum();
    let stride = (pages / SAMPLED_RUNS).max(PAGES_IN_A_RUN as u64);
    let mut tally = decode::PageTally::default();
    let mut skip = 0;
    for range in ranges {
        let mut page = range.start + skip;
        while page < range.end {
            let mut entries = [0; 8 * PAGES_IN_A_RUN];
            let length = rustix::io::pread(&pagemap, &mut entries[..], 8 * page).ok()?;
            tally.add(&entries[..length]);
            page += stride;
        }
        skip = page - range.end;
    }
    Some(tally.sharing())
}

pub(super) fn shares_memory(pid: u32, parent: u32) -> bool {
    // SAFETY: with this type of comparison the call takes no pointers.
    let order = unsafe { libc::syscall(libc::SYS_kcmp, pid, parent, KCMP_VM, 0usize, 0usize) };
    if order >= 0 {
        return order == 0;
    }
    // Containers refuse the call. A forked child maps its files' pages anew as it touches them,
    // so its sizes differ from its parent's, while those of one address space are all the same.
    let sizes = |pid| proc::read_whole(&format!("/proc/{pid}/statm"));
    let child = sizes(pid);
    child.is_some() && child == sizes(parent)
}

/// `None` if the memory controller is not enabled for the cgroup in `directory`.
pub(super) fn account(directory: &Path) -> Option<MemoryAccount> {
    let bytes_in = |directory: &Path, file: &str| {
        decode::cgroup_bytes(&std::fs::read_to_string(directory.join(file)).ok()?)
    };
    let (bytes, limit_files) = match bytes_in(directory, "memory.current") {
        Some(bytes) => (bytes, &["memory.max", "memory.high"][..]),
        None => (bytes_in(directory, "memory.usage_in_bytes")?, &["memory.limit_in_bytes"][..]),
    };
    let mut limits = Vec::new();
    for ancestor in directory.ancestors().take_while(|ancestor| cgroup::is_cgroup(ancestor)) {
        limits.extend(limit_files.iter().filter_map(|file| bytes_in(ancestor, file)));
    }
    Some(MemoryAccount { bytes, limit_bytes: limits.into_iter().min() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_memory_limit_is_the_lowest_of_any_kind_above_a_cgroup() {
        let top = tempfile::tempdir().unwrap();
        let unit = top.path().join("unit");
        std::fs::create_dir(&unit).unwrap();
        let write = |file: &str, text| std::fs::write(top.path().join(file), text).unwrap();
        write("cgroup.procs", "");
        write("unit/cgroup.procs", "");
        assert_eq!(account(&unit), None);
        write("unit/memory.current", "5000\n");
        write("unit/memory.max", "max\n");
        assert_eq!(account(&unit), Some(MemoryAccount { bytes: 5000, limit_bytes: None }));
        write("unit/memory.max", "9000\n");
        write("memory.high", "8000\n");
        assert_eq!(account(&unit), Some(MemoryAccount { bytes: 5000, limit_bytes: Some(8000) }));
    }
}
