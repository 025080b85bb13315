//! Starts a command suspended, puts it into a job, and only then lets it run.

use super::console::Listener;
use super::cycles;
use super::handle::{ProcessHandle, succeeded};
use super::job::Job;
use super::limits::CpuLimits;
use crate::Source;
use crate::decode::windows_cycles::ProcessClock;
use crate::error::{Error, Result};
use crate::sys::{Child, ExitUsage, KernelGroup, Launch, Limits};
use std::io;
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use windows_sys::Win32::Foundation::{HANDLE, NTSTATUS, RtlNtStatusToDosError};
use windows_sys::Win32::System::Threading::{CREATE_SUSPENDED, GetExitCodeProcess, INFINITE};

// Stable Rust does not give out the main thread's handle, which `ResumeThread` would need.
#[link(name = "ntdll")]
unsafe extern "system" {
    fn NtResumeProcess(process: HANDLE) -> NTSTATUS;
}

/// Notes a Ctrl-C that comes after the command has ended. It is shared with the console's handler.
#[derive(Default)]
struct Interruption {
    command: OnceLock<Arc<ProcessHandle>>,
    came_too_late: AtomicBool,
}

impl Interruption {
    /// The console tells the command itself, so there is nothing to pass on.
    fn note(&self) {
        if self.command.get().is_some_and(|command| command.has_ended()) {
            self.came_too_late.store(true, Ordering::Relaxed);
        }
    }
}

struct Launched {
    pid: u32,
    handle: Arc<ProcessHandle>,
    status: OnceLock<ExitStatus>,
    interruption: Arc<Interruption>,
    _listener: Option<Listener>,
}

pub(super) fn launch(command: &mut Command, relay_signals: bool) -> Result<Launch> {
    let interruption = Arc::new(Interruption::default());
    let mut listener = None;
    if relay_signals {
        let interruption = interruption.clone();
        listener = Some(Listener::new(Arc::new(move || interruption.note()))?);
    }

    pass_on_rate_cap(command);
    let spawned = command.creation_flags(CREATE_SUSPENDED).spawn();
    command.creation_flags(0);
    let mut child = spawned.map_err(|cause| Error::launch(command, cause))?;
    let pid = child.id();
    let raw = child.as_raw_handle();
    // Without a job the tree can still be polled.
    let job = Job::new().and_then(|job| job.admit(&child).map(|()| job)).ok();
    // SAFETY: `child` keeps the handle open.
    let status = unsafe { NtResumeProcess(raw) };
    if status < 0 {
        // It has not run an instruction, and would otherwise hang for ever.
        let _ = child.kill();
        // SAFETY: the call takes no pointers.
        let cause = io::Error::from_raw_os_error(unsafe { RtlNtStatusToDosError(status) } as i32);
        return Err(Error::launch(command, cause));
    }

    let handle = interruption.command.get_or_init(|| Arc::new(ProcessHandle(child.into()))).clone();
    let child =
        Launched { pid, handle, status: OnceLock::new(), interruption, _listener: listener };
    Ok(Launch {
        child: Arc::new(child),
        account: job.map(|job| Box::new(job) as Box<dyn KernelGroup>),
    })
}

/// .NET counts its CPUs by the rate cap of its innermost job, as in a container. Our job would hide
/// that cap, and the command would start more threads than it does unmeasured. The job cannot repeat
/// the cap, since the caps of nested jobs multiply.
fn pass_on_rate_cap(command: &mut Command) {
    const COUNT: &str = "DOTNET_PROCESSOR_COUNT";
    let is_set =
        std::env::var_os(COUNT).is_some() || command.get_envs().any(|(name, _)| name == COUNT);
    let limit = CpuLimits.survey(&[std::process::id()]);
    if !is_set && let (Some(cap), Some(affinity)) = (limit.quota, limit.affinity) {
        command.env(COUNT, affinity.min(cap.ceil() as u32).to_string());
    }
}

impl Launched {
    /// Reads and keeps the exit status. The process must be known to have ended.
    fn note_status(&self) -> io::Result<ExitStatus> {
        let mut code = 0;
        // SAFETY: the handle is open, and the pointer is to a u32 of ours.
        succeeded(unsafe { GetExitCodeProcess(self.handle.raw(), &mut code) })?;
        Ok(*self.status.get_or_init(|| ExitStatus::from_raw(code)))
    }
}

impl Child for Launched {
    fn pid(&self) -> u32 {
        self.pid
    }

    fn adopts_orphans(&self) -> bool {
        false
    }

    fn collect(&self, pid: u32) -> Option<ExitUsage> {
        if pid != self.pid || !self.handle.has_ended() {
            return None;
        }
        self.note_status().ok()?;
        let cpu = self.handle.charge().ok().map(|charge| {
            let mut clock = ProcessClock::default();
            clock.advance(charge, cycles::account(Source::Auto));
            clock.times().split()
        });
        Some(ExitUsage { cpu, peak_rss_bytes: self.handle.peak_working_set() })
    }

    fn status(&self) -> Option<ExitStatus> {
        self.status.get().copied()
    }

    fn wait(&self) -> Result<ExitStatus> {
        succeeded(self.handle.ends_within(INFINITE).into())
            .and_then(|()| self.note_status())
            .map_err(|cause| Error::os(format_args!("wait for process {}", self.pid), cause))
    }

    fn interrupted(&self) -> bool {
        self.interruption.came_too_late.load(Ordering::Relaxed)
    }
}
