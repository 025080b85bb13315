//! The memory of a process, beyond the resident size in its `stat` file.

use super::proc;
use crate::decode::proc_stat;
use crate::sys::Resident;
use rustix::io::Errno;

/// What `kcmp` compares to tell whether two processes have one address space.
const KCMP_VM: libc::c_int = 1;

pub(super) fn resident(pid: u32) -> Option<Resident> {
    let status = proc::read_whole(&format!("/proc/{pid}/status"))?;
    Some(Resident {
        bytes: proc_stat::size(&status, "VmRSS:")?,
        peak_bytes: proc_stat::size(&status, "VmHWM:")?,
    })
}

pub(super) fn pss_bytes(pid: u32) -> Option<u64> {
    match proc::read(&format!("/proc/{pid}/smaps_rollup"), &mut [0; _]) {
        Ok(rollup) => proc_stat::size(rollup, "Pss:"),
        // It has exited, or is exiting, and so holds nothing.
        Err(Errno::SRCH) => Some(0),
        Err(_) if resident(pid).is_none() => Some(0),
        Err(_) => None,
    }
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
