//! Starting a command, standing in for it, and waiting for it and its orphans.

use super::signals::{Dispositions, is_ignored, keeping_errno};
use crate::error::{Error, Result};
use crate::model::cpu_time::CpuTime;
use crate::sys::{Child, ExitUsage, Launch};
use libc::c_int;
use std::any::Any;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{io, mem};

const RELAYED: [c_int; 6] =
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2];

/// The command that signals are passed on to, or 0 after it exits.
static RELAY_TO: AtomicI32 = AtomicI32::new(0);
const STARTING: i32 = -1;
/// The latest signal that there was nobody to pass on to.
static UNDELIVERED: AtomicI32 = AtomicI32::new(0);

/// The latest signal of any kind, and whether it was the terminal's.
static LATEST: AtomicI32 = AtomicI32::new(0);
static LATEST_WAS_TYPED: AtomicBool = AtomicBool::new(false);

struct UnixChild {
    pid: u32,
    relays: bool,
    ended: Mutex<Option<(ExitStatus, ExitUsage)>>,
    /// A child's peak memory starts from ours, so one that is no higher may not be its own.
    inherited_rss_bytes: u64,
    /// Keeps this process a subreaper.
    adoption: Option<Box<dyn Any + Send + Sync>>,
    _dispositions: Dispositions,
    _turn: Turn,
}

/// Signal handlers and orphans belong to the whole process, so two commands would take each other's.
struct Turn;

static TURN_TAKEN: AtomicBool = AtomicBool::new(false);

impl Drop for Turn {
    fn drop(&mut self) {
        TURN_TAKEN.store(false, SeqCst);
    }
}

/// What `adopt` gives is held for as long as the child, on a system where orphans can come to us.
pub(crate) fn launch(
    command: &mut Command,
    relays: bool,
    adopt: fn() -> Option<Box<dyn Any + Send + Sync>>,
) -> Result<Launch> {
    if TURN_TAKEN.swap(true, SeqCst) {
        return Err(Error::invalid(
            "a launched command is still held; drop its counter and its handle before launching another",
        ));
    }
    let turn = Turn;
    let adoption = adopt();
    let mut dispositions = Dispositions::default();
    if is_ignored(libc::SIGCHLD) {
        // We could not wait for the command otherwise. It still inherits what we did.
        dispositions.make_default(libc::SIGCHLD);
        // SAFETY: `signal` is async-signal-safe, as code between fork and exec must be.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGCHLD, libc::SIG_IGN);
                Ok(())
            })
        };
    }
    if relays {
        UNDELIVERED.store(0, SeqCst);
        LATEST.store(0, SeqCst);
        RELAY_TO.store(STARTING, SeqCst);
        RELAYED.into_iter().for_each(|signal| dispositions.handle(signal, relay));
    }
    let pid = command.spawn().map_err(|cause| Error::launch(command, cause))?.id();
    if relays {
        RELAY_TO.store(pid as i32, SeqCst);
        if let early @ 1.. = UNDELIVERED.swap(0, SeqCst) {
            // SAFETY: `kill` touches no memory, and the PID is that of our unreaped child.
            unsafe { libc::kill(pid as i32, early) };
        }
    }
    // SAFETY: all zeros is a valid `rusage`, and the call writes only to it.
    let ours = unsafe {
        let mut usage = mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    let inherited_rss_bytes = peak_rss_bytes(&ours);
    let child = UnixChild {
        pid,
        relays,
        ended: None.into(),
        inherited_rss_bytes,
        adoption,
        _dispositions: dispositions,
        _turn: turn,
    };
    Ok(Launch { child: Arc::new(child), account: None })
}

extern "C" fn relay(signal: c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: the kernel passes a valid `siginfo_t`, the calls are async-signal-safe, and
    // `RELAY_TO` is cleared before the command is reaped, so its PID is not a stranger's.
    keeping_errno(|| unsafe {
        // The terminal signals the whole group, the command included. So does whoever signals
        // a job, and a job is what we are if we lead our group, unless we are a container's init.
        let from_a_process = match cfg!(target_os = "macos") {
            // Nothing there marks the terminal's signals, but only its foreground gets them.
            true => (0..3).all(|fd| libc::tcgetpgrp(fd) != libc::getpgrp()),
            false => (*info).si_pid() != 0 || (*info).si_code <= 0,
        };
        let leads_a_job = libc::getpgrp() == libc::getpid() && libc::getpid() != 1;
        let already_has_it =
            matches!(signal, libc::SIGINT | libc::SIGQUIT) && (!from_a_process || leads_a_job);
        LATEST.store(signal, SeqCst);
        LATEST_WAS_TYPED.store(!from_a_process, SeqCst);
        match RELAY_TO.load(SeqCst) {
            // It may be running already, and we have not yet been told its PID.
            STARTING if already_has_it => {}
            STARTING | 0 => UNDELIVERED.store(signal, SeqCst),
            _ if already_has_it => {}
            pid => _ = libc::kill(pid, signal),
        }
    });
}

fn peak_rss_bytes(usage: &libc::rusage) -> u64 {
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    u64::try_from(usage.ru_maxrss).unwrap_or(0) * unit
}

/// Whether child `pid` has exited. It is left to be reaped.
fn has_exited(pid: u32, flags: c_int) -> io::Result<bool> {
    loop {
        // SAFETY: all zeros is a valid `siginfo_t`, and the call writes only to it.
        let (outcome, exited) = unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            (
                libc::waitid(libc::P_PID, pid, &mut info, libc::WEXITED | libc::WNOWAIT | flags),
                info.si_pid() != 0 && info.si_code != libc::CLD_STOPPED,
            )
        };
        match io::Error::last_os_error() {
            // macOS reports a stopped child even if asked only about exits.
            _ if outcome == 0 && !exited && flags & libc::WNOHANG == 0 => {
                std::thread::sleep(Duration::from_millis(50));
            }
            _ if outcome == 0 => return Ok(exited),
            error if error.kind() == io::ErrorKind::Interrupted => {}
            error => return Err(error),
        }
    }
}

impl UnixChild {
    fn reap(&self, pid: u32) -> Option<(ExitStatus, ExitUsage)> {
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`, and the call writes only to it and `status`.
        let usage = unsafe {
            let mut usage: libc::rusage = mem::zeroed();
            (libc::wait4(pid as i32, &mut status, libc::WNOHANG, &mut usage) > 0)
                .then_some(usage)?
        };
        let time = |t: libc::timeval| {
            Duration::from_secs(t.tv_sec as u64) + Duration::from_micros(t.tv_usec as u64)
        };
        let cpu = Some(CpuTime { user: time(usage.ru_utime), system: time(usage.ru_stime) });
        let peak_rss_bytes =
            Some(peak_rss_bytes(&usage)).filter(|&peak| peak > self.inherited_rss_bytes);
        Some((ExitStatus::from_raw(status), ExitUsage { cpu, peak_rss_bytes }))
    }

    fn stop_relaying(&self) {
        if self.relays {
            let _ = RELAY_TO.compare_exchange(self.pid as i32, 0, SeqCst, SeqCst);
        }
    }
}

impl Child for UnixChild {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn adopts_orphans(&self) -> bool {
        self.adoption.is_some()
    }

    fn collect(&self, pid: u32) -> Option<ExitUsage> {
        if pid != self.pid {
            return self.reap(pid).map(|(_, exit_usage)| exit_usage);
        }
        let mut ended = self.ended.lock().unwrap_or_else(PoisonError::into_inner);
        if ended.is_none() {
            match has_exited(pid, libc::WNOHANG) {
                Ok(false) => return None,
                Ok(true) => self.stop_relaying(),
                // Other code in this process has waited for it, and has its totals.
                Err(_) => {
                    self.stop_relaying();
                    return Some(ExitUsage::default());
                }
            }
            *ended = self.reap(pid);
        }
        ended.map(|(_, exit_usage)| exit_usage)
    }

    fn status(&self) -> Option<ExitStatus> {
        self.ended.lock().unwrap_or_else(PoisonError::into_inner).map(|(status, _)| status)
    }

    fn wait(&self) -> Result<ExitStatus> {
        loop {
            if let Some(status) = self.status() {
                return Ok(status);
            }
            let waited = has_exited(self.pid, 0);
            self.collect(self.pid);
            if let (Err(cause), None) = (waited, self.status()) {
                return Err(Error::os(format_args!("wait for process {}", self.pid), cause));
            }
        }
    }

    fn interrupted(&self) -> bool {
        let latest = LATEST.load(SeqCst);
        let ended_it = latest == libc::SIGTERM
            || self.status().and_then(|status| status.signal()) == Some(latest);
        self.relays
            && (ended_it || !matches!(UNDELIVERED.load(SeqCst), 0 | libc::SIGUSR1 | libc::SIGUSR2))
    }

    fn died_of_ctrl_c(&self) -> bool {
        let typed =
            self.relays && LATEST.load(SeqCst) == libc::SIGINT && LATEST_WAS_TYPED.load(SeqCst);
        typed && self.status().and_then(|status| status.signal()) == Some(libc::SIGINT)
    }
}

impl Drop for UnixChild {
    fn drop(&mut self) {
        self.stop_relaying();
    }
}
