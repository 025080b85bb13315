//! Opening perf events, and the `task-clock` of one process.

use super::{clock, proc};
use crate::error::{Error, ErrorKind, Result};
use perf_event_open_sys::bindings::{self as perf, perf_event_attr};
use std::os::fd::{FromRawFd, OwnedFd};
use std::time::Duration;
use std::{fs, io};

/// A software event that an ordinary user may open on a process of their own.
pub(super) fn software_event(config: u32) -> perf_event_attr {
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

/// `tid` 0 is the calling thread, and `cpu` `None` is any.
pub(super) fn open_event(
    mut attr: perf_event_attr,
    tid: u32,
    cpu: Option<u32>,
) -> io::Result<OwnedFd> {
    let cpu = cpu.map_or(-1, |cpu| cpu as i32);
    // SAFETY: `attr` is initialised and says its own size. A descriptor returned is ours alone.
    unsafe {
        match perf_event_open_sys::perf_event_open(
            &mut attr,
            tid as i32,
            cpu,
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
        Some(libc::EACCES) if pid != std::process::id() => {
            (ErrorKind::PermissionDenied, format!("perf is refused for process {pid}; run as its user or as root"))
        }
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

/// The time of all threads of one process, up to date even while they run.
pub(super) struct TaskClock {
    events: Vec<OwnedFd>,
    /// The latest count, and the total that it stood for.
    counted: Duration,
    total: Duration,
    /// How far from the CPU clock the total was let be, once it has had to be corrected.
    lead: Duration,
    /// How stale the CPU clock can be.
    slack: Duration,
    cpus: u32,
}

impl TaskClock {
    pub fn open(pid: u32) -> Result<TaskClock> {
        let mut attr = software_event(perf::PERF_COUNT_SW_TASK_CLOCK);
        attr.set_inherit(1);
        attr.set_inherit_thread(1);
        let total = clock::cpu_time(pid).map_err(|_| Error::exited(pid))?;
        let tids = proc::tids(pid)
            .map_err(|cause| Error::os(format_args!("list the threads of process {pid}"), cause))?;
        let mut events = Vec::new();
        for tid in tids {
            match open_event(attr, tid, None) {
                Ok(event) => events.push(event),
                Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
                Err(cause) => return Err(refusal(pid, cause)),
            }
        }
        let cpus = clock::cpus().max(1);
        let slack = clock::precision().lag * cpus.min(events.len() as u32);
        Ok(TaskClock { events, counted: Duration::ZERO, total, lead: Duration::ZERO, slack, cpus })
    }

    pub fn count(&self) -> io::Result<Duration> {
        self.events.iter().try_fold(Duration::ZERO, |sum, event| {
            let mut count = [0; 8];
            rustix::io::read(event, &mut count)?;
            Ok(sum + Duration::from_nanos(u64::from_ne_bytes(count)))
        })
    }

    /// The total for a `count`. perf misses a little at each wake-up, a thread born while we
    /// were attaching, and all that follows a setuid `exec`, and it counts the time for which a
    /// hypervisor took the CPU away. So it is kept as near to the CPU clock, if that can still be
    /// read, as that clock's own staleness with `threads` allows.
    pub fn total(
        &mut self,
        count: Duration,
        cpu_clock: Option<Duration>,
        threads: impl FnOnce() -> u32,
    ) -> Duration {
        self.total += count.saturating_sub(std::mem::replace(&mut self.counted, count));
        let Some(cpu_clock) = cpu_clock else { return self.total };
        let lag = clock::precision().lag;
        if self.total > cpu_clock + lag {
            let lead = lag * threads().clamp(1, self.cpus);
            if self.total > cpu_clock + lead {
                (self.total, self.lead) = (cpu_clock + lead, self.lead.max(lead));
            }
        }
        if self.total + self.slack < cpu_clock {
            (self.total, self.lead) = (cpu_clock - self.slack, self.lead.max(self.slack));
        }
        self.total
    }

    /// What a reading can be off by, once perf has been seen to drift.
    pub fn step(&self) -> Duration {
        self.lead * 2
    }
}
