//! What only Linux has.

use super::unix::check;
use libc::{c_ulong, sock_filter};
use std::{io, mem};

pub(crate) fn name_thread(name: &[u8]) -> io::Result<()> {
    let name = [name, &[0]].concat();
    // SAFETY: the name ends in a zero and outlives the call.
    check(unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) }).map(drop)
}

pub(crate) fn pin(cpu: usize) -> io::Result<()> {
    // SAFETY: zeros are an empty set, `CPU_SET` checks its bounds, and the size is the set's.
    check(unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(cpu, &mut set);
        libc::sched_setaffinity(0, size_of_val(&set), &set)
    })
    .map(drop)
}

pub(crate) fn exit_thread() -> io::Result<()> {
    // SAFETY: other threads borrow nothing from this one, and its stack stays mapped.
    unsafe { libc::syscall(libc::SYS_exit, 0) };
    Err(io::Error::last_os_error())
}

pub(crate) fn become_private() -> io::Result<()> {
    // SAFETY: takes only numbers.
    check(unsafe { libc::prctl(libc::PR_SET_DUMPABLE, 0 as c_ulong) }).map(drop)
}

/// Fails a call as Debian's kernel (perf), an old one (pidfd) or a sandbox (clocks) does.
pub(crate) fn refuse(call: &str) -> io::Result<()> {
    let (number, errno) = match call {
        "perf" => (libc::SYS_perf_event_open, libc::EACCES),
        "pidfd" => (libc::SYS_pidfd_open, libc::ENOSYS),
        "clocks" => (libc::SYS_clock_gettime, libc::EPERM),
        _ => {
            let message = format!("cannot refuse {call:?}: only perf, pidfd or clocks");
            return Err(io::Error::other(message));
        }
    };
    // The CPU clock of a process has a negative id. Any other call is refused whatever its argument.
    let lowest_argument = if call == "clocks" { 1 << 31 } else { 0 };
    let instruction = |code: u32, k: u32, jf: u8| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut filter = [
        // The call's number is the first word of `seccomp_data`.
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        instruction(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, number as u32, 3),
        // The low word of its first argument is at byte 16.
        instruction(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 16, 0),
        instruction(libc::BPF_JMP | libc::BPF_JGE | libc::BPF_K, lowest_argument, 1),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ERRNO | errno as u32, 0),
        instruction(libc::BPF_RET | libc::BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
    let (on, unused): (c_ulong, c_ulong) = (1, 0);
    // SAFETY: the program and its instructions outlive the call, which copies them.
    let installed = unsafe {
        let mode = libc::SECCOMP_MODE_FILTER as c_ulong;
        let install = || check(libc::prctl(libc::PR_SET_SECCOMP, mode, &program));
        // Only root may install a filter without `no_new_privs`, which disables set-id programs.
        install().or_else(|_| {
            check(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, on, unused, unused, unused))?;
            install()
        })
    };
    // qemu-user has no seccomp, but it has no perf either.
    installed.map(drop).or_else(|error| if is_missing(number) { Ok(()) } else { Err(error) })
}

fn is_missing(call: libc::c_long) -> bool {
    // SAFETY: both calls reject a first argument of zero.
    let result = unsafe { libc::syscall(call, 0, 0, 0, 0, 0) };
    result == -1 && io::Error::last_os_error().raw_os_error() == Some(libc::ENOSYS)
}
