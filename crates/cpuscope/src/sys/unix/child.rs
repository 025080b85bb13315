//! Starting a command, and waiting for it and its orphans.

use super::relay::Relay;
use super::signals::{Dispositions, discards_children, is_ignored};
use crate::error::{Error, Result};
use crate::model::cpu_time::CpuTime;
use crate::sys::{Child, ExitUsage, Launch, OwnChildren};
use libc::c_int;
use std::any::Any;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;
use std::{io, mem};

struct UnixChild {
    pid: u32,
    ended: Mutex<Option<(ExitStatus, ExitUsage)>>,
    /// A child's peak memory starts from ours, so one that is no higher may not be its own.
    inherited_rss_bytes: u64,
    /// Keeps this process a subreaper.
    subreaper: Option<Box<dyn Any + Send + Sync>>,
    relay: Option<Relay>,
    _sigchld: Dispositions,
    _only_launch: OnlyLaunch,
}

/// The right to have a launched command. Signal handlers and orphans belong to the whole process,
/// so two commands would take each other's.
struct OnlyLaunch;

static HAS_LAUNCHED: AtomicBool = AtomicBool::new(false);

impl OnlyLaunch {
    fn claim() -> Result<OnlyLaunch> {
        if HAS_LAUNCHED.swap(true, SeqCst) {
            return Err(Error::invalid(
                "a launched command is still held; drop its counter and its handle before launching another",
            ));
        }
        Ok(OnlyLaunch)
    }
}

impl Drop for OnlyLaunch {
    fn drop(&mut self) {
        HAS_LAUNCHED.store(false, SeqCst);
    }
}

pub(super) fn reset_after_fork() {
    HAS_LAUNCHED.store(false, SeqCst);
}

/// Starts `command`. `become_subreaper` returns a guard, on a system that has subreapers, which
/// is held for as long as the child is. `own_peak_bytes` gives the peak of this address space, if
/// the system can: `getrusage` also remembers the one from before our own `exec`.
pub(crate) fn launch(
    command: &mut Command,
    relay_signals: bool,
    become_subreaper: fn() -> Option<Box<dyn Any + Send + Sync>>,
    own_peak_bytes: fn() -> Option<u64>,
) -> Result<Launch> {
    let only_launch = OnlyLaunch::claim()?;
    let subreaper = become_subreaper();
    if is_ignored(libc::SIGCHLD) {
        // We are about to stop ignoring it, but the command must inherit what we were given.
        // SAFETY: `signal` is async-signal-safe, as code between fork and exec must be.
        unsafe {
            command.pre_exec(|| {
                libc::signal(libc::SIGCHLD, libc::SIG_IGN);
                Ok(())
            })
        };
    }
    let mut relay = relay_signals.then(Relay::install);
    let mut sigchld = Dispositions::default();
    if is_ignored(libc::SIGCHLD) {
        // The kernel would reap the command itself, and discard its status and its time.
        sigchld.handle_even_if_ignored(libc::SIGCHLD, |_, _| {});
    }
    let pid = command.spawn().map_err(|cause| Error::launch(command, cause))?.id();
    if let Some(relay) = &mut relay {
        relay.start(pid);
    }
    let ours = resource_usage(libc::RUSAGE_SELF);
    let child = UnixChild {
        pid,
        ended: Mutex::new(None),
        inherited_rss_bytes: own_peak_bytes().unwrap_or_else(|| peak_rss_bytes(&ours)),
        subreaper,
        relay,
        _sigchld: sigchld,
        _only_launch: only_launch,
    };
    Ok(Launch { child: Arc::new(child), account: None })
}

/// `list` gives the PIDs of the children, or none if it cannot. It is called only if there are any.
pub(crate) fn own_children(list: impl FnOnce() -> Vec<u32>) -> OwnChildren {
    // SAFETY: all zeros is a valid `siginfo_t`, and the call writes only to it.
    let has_any = unsafe {
        let only_look = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
        libc::waitid(libc::P_ALL, 0, &mut mem::zeroed(), only_look) == 0
    };
    let pids = if discards_children() {
        None
    } else if has_any {
        Some(list()).filter(|pids| !pids.is_empty())
    } else {
        Some(Vec::new())
    };
    let usage = resource_usage(libc::RUSAGE_CHILDREN);
    OwnChildren { pids, reaped: cpu_time(&usage), peak_rss_bytes: peak_rss_bytes(&usage) }
}

fn resource_usage(whose: c_int) -> libc::rusage {
    // SAFETY: all zeros is a valid `rusage`, and the call writes only to it.
    unsafe {
        let mut usage = mem::zeroed();
        libc::getrusage(whose, &mut usage);
        usage
    }
}

fn cpu_time(usage: &libc::rusage) -> CpuTime {
    let time = |t: libc::timeval| {
        Duration::from_secs(t.tv_sec as u64) + Duration::from_micros(t.tv_usec as u64)
    };
    CpuTime { user: time(usage.ru_utime), system: time(usage.ru_stime) }
}

fn peak_rss_bytes(usage: &libc::rusage) -> u64 {
    let unit = if cfg!(target_os = "macos") { 1 } else { 1024 };
    u64::try_from(usage.ru_maxrss).unwrap_or(0) * unit
}

/// Whether child `pid` has exited. It is left to be reaped.
fn has_exited(pid: u32, flags: c_int) -> io::Result<bool> {
    loop {
        // SAFETY: all zeros is a valid `siginfo_t`.
        let mut info: libc::siginfo_t = unsafe { mem::zeroed() };
        let options = libc::WEXITED | libc::WNOWAIT | flags;
        // SAFETY: the call writes only to `info`.
        if unsafe { libc::waitid(libc::P_PID, pid, &mut info, options) } != 0 {
            let error = io::Error::last_os_error();
            if error.kind() == io::ErrorKind::Interrupted {
                continue;
            }
            return Err(error);
        }
        // macOS reports a stopped child even if asked only about exits.
        // SAFETY: `waitid` has set the PID, or left it zero.
        let exited = unsafe { info.si_pid() } != 0 && info.si_code != libc::CLD_STOPPED;
        if exited || flags & libc::WNOHANG != 0 {
            return Ok(exited);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

impl UnixChild {
    fn reap(&self, pid: u32) -> Option<(ExitStatus, ExitUsage)> {
        let mut status = 0;
        // SAFETY: all zeros is a valid `rusage`, and the call writes only to it and `status`.
        let usage = unsafe {
            let mut usage: libc::rusage = mem::zeroed();
            if libc::wait4(pid as i32, &mut status, libc::WNOHANG, &mut usage) <= 0 {
                return None;
            }
            usage
        };
        let cpu = Some(cpu_time(&usage));
        let peak = peak_rss_bytes(&usage);
        let peak_rss_bytes = if peak > self.inherited_rss_bytes { Some(peak) } else { None };
        Some((ExitStatus::from_raw(status), ExitUsage { cpu, peak_rss_bytes }))
    }

    fn stop_relaying(&self) {
        if let Some(relay) = &self.relay {
            relay.finish();
        }
    }

    fn killed_by(&self) -> Option<c_int> {
        self.status()?.signal()
    }
}

impl Child for UnixChild {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn adopts_orphans(&self) -> bool {
        self.subreaper.is_some()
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
        self.relay.as_ref().is_some_and(|relay| relay.was_interrupted(self.killed_by()))
    }

    #[cfg(target_os = "linux")]
    fn witness_pid(&self) -> Option<u32> {
        self.relay.as_ref()?.witness_pid()
    }

    fn inherited_rss_bytes(&self) -> u64 {
        self.inherited_rss_bytes
    }

    fn died_of_ctrl_c(&self) -> bool {
        self.relay.as_ref().is_some_and(Relay::latest_was_ctrl_c)
            && self.killed_by() == Some(libc::SIGINT)
    }
}
