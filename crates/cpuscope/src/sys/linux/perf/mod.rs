//! Opening perf events.

mod task_clock;

pub(super) use task_clock::TaskClock;

use crate::error::{Error, ErrorKind};
use perf_event_open_sys::bindings::{self as perf, perf_event_attr};
use std::os::fd::{FromRawFd, OwnedFd};
use std::{fs, io};

/// A software event that an ordinary user may open on a process of their own.
fn software_event(config: u32) -> perf_event_attr {
    let mut attr = perf_event_attr {
        type_: perf::PERF_TYPE_SOFTWARE,
        size: size_of::<perf_event_attr>() as u32,
        config: config.into(),
        ..perf_event_attr::default()
    };
    // `task-clock` counts time in the kernel all the same.
    attr.set_exclude_kernel(1);
    attr.set_exclude_hv(1);
    attr
}

/// Opens an event that follows the thread `tid` on every CPU.
fn open_event(mut attr: perf_event_attr, tid: u32) -> io::Result<OwnedFd> {
    // SAFETY: `attr` is initialised and says its own size. A descriptor returned is ours alone.
    unsafe {
        match perf_event_open_sys::perf_event_open(
            &mut attr,
            tid as i32,
            -1,
            -1,
            perf::PERF_FLAG_FD_CLOEXEC.into(),
        ) {
            fd @ 0.. => Ok(OwnedFd::from_raw_fd(fd)),
            _ => Err(io::Error::last_os_error()),
        }
    }
}

/// Says why perf cannot be used on `pid`, and what would let it.
pub(super) fn refusal(pid: u32, cause: io::Error) -> Error {
    let paranoia = || {
        fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").ok()?.trim().parse::<i32>().ok()
    };
    let (kind, message) = match cause.raw_os_error() {
        Some(libc::ESRCH) => return Error::exited(pid),
        Some(libc::EACCES) if paranoia().is_some_and(|level| level > 2) => {
            (ErrorKind::PermissionDenied, "perf is refused; run as root, or allow it with `sysctl kernel.perf_event_paranoid=2`".into())
        }
        // The kernel gives EACCES for a process that we may not trace, and seccomp gives EPERM.
        Some(libc::EACCES) if pid != std::process::id() => (
            ErrorKind::PermissionDenied,
            format!("perf is refused for process {pid}; use source clock, or allow perf by running as root"),
        ),
        Some(libc::EACCES | libc::EPERM) => (
            ErrorKind::PermissionDenied,
            "perf is refused by a sandbox; allow perf_event_open, in a container with `--cap-add PERFMON`".into(),
        ),
        Some(libc::ENOSYS | libc::ENODEV | libc::ENOENT | libc::EINVAL | libc::E2BIG) => {
            (ErrorKind::Unsupported, "this kernel or sandbox lacks the perf events needed; try a newer kernel".into())
        }
        _ => return Error::os(format_args!("use perf on process {pid}"), cause),
    };
    Error::new(kind, message).with_os_code(cause.raw_os_error())
}
