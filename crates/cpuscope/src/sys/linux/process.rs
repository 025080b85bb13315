//! One pinned process, read through its CPU clock, its `stat` file or perf.

use super::perf::TaskClock;
use super::{clock, memory, pidfd, proc};
use crate::Source;
use crate::error::{Error, ErrorKind, Result};
use crate::model::cpu_time::Times;
use crate::model::formula::{Precision, Update};
use crate::model::memory::Resident;
use crate::sys::{Description, ExitHandle, ExitWatch, Life, Process};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

struct Pinned {
    pid: u32,
    source: Source,
    pidfd: Option<OwnedFd>,
    /// It stays tied to the process that it was opened for, even if the PID is reused.
    stat: Option<OwnedFd>,
    perf: Option<TaskClock>,
    last: Times,
    /// The whole name, with the short name and image that it was worked out for.
    name: Option<(Vec<u8>, u64, Arc<str>)>,
    /// The time of the children that it had reaped when it was last described.
    reaped: Option<Duration>,
    resident: Option<Resident>,
    /// Its page faults and approximate size in `stat` when that was read.
    resident_read_at: Option<(u64, Option<u64>)>,
}

pub(super) fn open(pid: u32, wanted: Source) -> Result<Box<dyn Process>> {
    if !matches!(wanted, Source::Auto | Source::Clock | Source::Procfs | Source::Perf) {
        return Err(no_such_source(wanted));
    }
    let pidfd = match pidfd::open(pid) {
        Err(Errno::SRCH) => return Err(Error::no_process(pid)),
        // Either a thread, which a hidden `/proc` could not show us, or a process half reaped.
        Err(Errno::INVAL | Errno::NOENT) if pidfd::open(std::process::id()).is_ok() => {
            return Err(Error::no_process(pid));
        }
        Err(cause @ (Errno::MFILE | Errno::NFILE | Errno::NOMEM)) => {
            return Err(Error::os(format_args!("open process {pid}"), cause));
        }
        other => other.ok(),
    };
    let stat = proc::open(&format!("/proc/{pid}/stat"));
    // A clock id is only a number. Either descriptor can show that the number is still ours.
    let is_pinned = pidfd.is_some() || stat.is_ok();
    let source = match wanted {
        Source::Procfs => Source::Procfs,
        _ if is_pinned && clock::cpu_clocks_work() => {
            if wanted == Source::Auto {
                Source::Clock
            } else {
                wanted
            }
        }
        Source::Auto => Source::Procfs,
        _ if !exists(pid) => return Err(Error::no_process(pid)),
        _ => {
            let message = format!(
                "source {wanted} needs CPU clocks, and pidfds or /proc, which this kernel or sandbox refuses; use procfs"
            );
            return Err(Error::unsupported(message));
        }
    };
    if let (Source::Procfs, Err(cause)) = (source, &stat) {
        return Err(no_stat(pid, *cause));
    }
    let perf = (source == Source::Perf).then(|| TaskClock::open(pid)).transpose()?;
    Ok(Box::new(Pinned {
        pid,
        source,
        pidfd,
        stat: stat.ok(),
        perf,
        last: Times::default(),
        name: None,
        reaped: None,
        resident: None,
        resident_read_at: None,
    }))
}

pub(super) fn no_such_source(source: Source) -> Error {
    Error::unsupported(format!(
        "Linux has no source {source} for a process; use auto, clock, procfs or perf"
    ))
}

fn exists(pid: u32) -> bool {
    rustix::process::Pid::from_raw(pid as i32)
        .is_some_and(|pid| rustix::process::test_kill_process(pid) != Err(Errno::SRCH))
}

fn no_stat(pid: u32, cause: Errno) -> Error {
    match cause {
        _ if !exists(pid) => Error::no_process(pid),
        Errno::NOENT if !proc::is_ours() => Error::unsupported(format!(
            "cannot read process {pid}: /proc is not mounted for this PID namespace; mount it"
        )),
        Errno::NOENT | Errno::PERM | Errno::ACCESS => Error::new(
            ErrorKind::PermissionDenied,
            format!(
                "/proc hides process {pid} from this user; run as its user or as root, or use source clock"
            ),
        ),
        _ => Error::os(format_args!("read process {pid}"), cause),
    }
}

/// Of a `stat` file, which cuts user and system time each to whole ticks.
pub(super) fn procfs_precision() -> Precision {
    Precision { step: proc::units().duration(2), ..clock::precision() }
}

impl Pinned {
    fn read_stat(&self) -> Result<(Times, Life)> {
        let buffer = &mut [0; _];
        match self.stat.as_ref().ok_or(Errno::SRCH).and_then(|file| proc::stat(file, buffer)) {
            // Once it is being reaped, the file can show zeros.
            Ok(stat) if stat.is_being_reaped() || stat.threads() == 0 => {
                Err(Error::exited(self.pid))
            }
            Ok(stat) => Ok((
                Times::exact(stat.own()),
                if stat.has_exited() { Life::Ended } else { Life::Running },
            )),
            Err(Errno::SRCH | Errno::NOENT) => Err(Error::exited(self.pid)),
            Err(cause) => Err(self.failure(cause)),
        }
    }

    /// A clock id is only a number, so each read is confirmed afterwards to have been of ours.
    fn read_clock(&mut self, pidfd: &OwnedFd) -> Result<(Times, Life)> {
        let times = self.times_by_number();
        let mut exit = [PollFd::new(pidfd, PollFlags::IN)];
        let ready = rustix::io::retry_on_intr(|| {
            rustix::event::poll(&mut exit, Some(&Timespec::default()))
        });
        if ready.map_err(|cause| self.failure(cause))? == 0 {
            return Ok((times.map_err(|cause| self.failure(cause))?, Life::Running));
        }
        // It has exited. For as long as it is a zombie, the number is still its own.
        let times = self.times_by_number();
        // SAFETY: signal 0 is not sent, and the call reads no memory when `info` is null.
        let probed = unsafe {
            let (fd, no_info) =
                (pidfd.handle().0 as libc::c_int, std::ptr::null::<libc::siginfo_t>());
            libc::syscall(libc::SYS_pidfd_send_signal, fd, 0, no_info, 0)
        };
        // Another user's process may not be signalled, but its `stat` file can say the same.
        let unreaped = probed == 0
            || self.stat.as_ref().is_some_and(|file| proc::reread(file, &mut [0; _]).is_ok());
        times
            .ok()
            .filter(|_| unreaped)
            .map(|times| (times, Life::Ended))
            .ok_or_else(|| Error::exited(self.pid))
    }

    /// The same for a kernel without pidfds, where the `stat` file confirms each read.
    fn read_clock_without_pidfd(&mut self) -> Result<(Times, Life)> {
        let mut times = self.times_by_number();
        let (_, life) = self.read_stat()?;
        if life == Life::Ended {
            // The first read may have come before the exit, and so not be final.
            times = self.times_by_number();
            self.read_stat()?;
        }
        Ok((times.map_err(|cause| self.failure(cause))?, life))
    }

    fn times_by_number(&mut self) -> std::io::Result<Times> {
        let total = clock::cpu_time(self.pid)?;
        if total != self.last.total {
            self.last =
                Times { total, weights: clock::cpu_samples(self.pid).unwrap_or(self.last.weights) };
        }
        Ok(self.last)
    }

    fn failure(&self, cause: impl Into<std::io::Error>) -> Error {
        Error::os(format_args!("read process {}", self.pid), cause)
    }
}

impl Process for Pinned {
    fn source(&self) -> Source {
        self.source
    }

    fn precision(&self) -> Precision {
        match self.source {
            Source::Procfs => procfs_precision(),
            // Reading interrupts the CPUs that the threads run on, which takes a moment.
            Source::Perf => Precision {
                lag: Duration::from_micros(50),
                step: self.perf.as_ref().map_or(Duration::ZERO, TaskClock::step),
                update: Update::Unknown,
            },
            _ => clock::precision(),
        }
    }

    fn read(&mut self) -> Result<(Times, Life)> {
        if self.source == Source::Procfs {
            return self.read_stat();
        }
        let counted = self.perf.as_ref().map(TaskClock::count);
        let pidfd = self.pidfd.take();
        let clocked = match &pidfd {
            Some(pidfd) => self.read_clock(pidfd),
            None => self.read_clock_without_pidfd(),
        };
        self.pidfd = pidfd;
        let (Some(perf), Some(counted)) = (&mut self.perf, counted) else { return clocked };
        let threads = || {
            let count = |file| Some(proc::stat(file, &mut [0; _]).ok()?.threads());
            self.stat.as_ref().and_then(count).unwrap_or(u32::MAX)
        };
        match (clocked, counted) {
            (_, Err(cause)) => Err(self.failure(cause)),
            (Ok((times, life)), Ok(counted)) => Ok((
                Times { total: perf.total(counted, Some(times.total), threads), ..times },
                life,
            )),
            // The events keep their counts after the process has gone.
            (Err(error), Ok(counted)) if error.kind() == ErrorKind::Exited => {
                Ok((Times { total: perf.total(counted, None, threads), ..self.last }, Life::Ended))
            }
            (Err(error), _) => Err(error),
        }
    }

    fn describe(&mut self) -> Description {
        let buffer = &mut [0; _];
        let Some(stat) = self.stat.as_ref().and_then(|file| proc::stat(file, buffer).ok()) else {
            return Description::default();
        };
        let signs_of_change = Some((stat.faults(), stat.rss_bytes()));
        // The image of another user's process is hidden, but no `exec` is without page faults.
        let may_hide_an_exec =
            stat.image() == 0 && !stat.has_exited() && self.resident_read_at != signs_of_change;
        let known = |(short, image, _): &(Vec<u8>, u64, _)| {
            short == stat.name && (*image == stat.image() || stat.image() == 0) && !may_hide_an_exec
        };
        if !self.name.as_ref().is_some_and(known) {
            let whole = proc::names(self.pid, &String::from_utf8_lossy(stat.name)).shown;
            self.name = Some((stat.name.to_vec(), stat.image(), whole));
        }
        let name = self.name.as_ref().map(|(_, _, whole)| Arc::clone(whole));
        // The exact size and the mark are in a costlier file.
        if self.resident_read_at != signs_of_change {
            self.resident_read_at = signs_of_change;
            self.resident = memory::resident(self.pid);
        }
        self.reaped = Some(stat.reaped_time());
        let rss_bytes = self.resident.map(Resident::bytes).or(stat.rss_bytes());
        Description { name, rss_bytes, threads: Some(stat.threads()) }
    }

    fn peak_rss_bytes(&self) -> Option<u64> {
        self.resident.map(|resident| resident.peak_bytes)
    }

    fn reaped_time(&self) -> Option<Duration> {
        self.reaped
    }

    fn exit_handle(&self) -> Option<ExitHandle> {
        self.pidfd.as_ref().map(ExitWatch::handle)
    }
}
