//! Stopping when the command stops, and continuing it when we are continued.
//!
//! A shell sees only its own child, so it takes the terminal back only if we stop too. But a
//! stopped process cannot notice that someone has continued the command alone. So we stop only
//! where a shell, or whoever asked us to stop, is there to continue us.
//!
//! All of this runs in signal handlers, and is async-signal-safe.

use super::signals::take_default_action;
use libc::{c_int, pid_t};
use std::mem;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

/// The signal that stopped the command, or 0 while it runs.
static STOPPED_BY: AtomicI32 = AtomicI32::new(0);

/// Whether we were sent a stop signal ourselves since we were last continued.
static ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);

/// Whether the command had the terminal in a process group of its own when it stopped, as an
/// interactive shell does.
static HAD_TERMINAL: AtomicBool = AtomicBool::new(false);

pub(super) fn reset() {
    STOPPED_BY.store(0, SeqCst);
    ASKED_TO_STOP.store(false, SeqCst);
    HAD_TERMINAL.store(false, SeqCst);
}

pub(super) fn expect_stop() {
    ASKED_TO_STOP.store(true, SeqCst);
}

/// Stops this process if the command is stopped, and returns once both have been continued.
pub(super) fn stop_if_command_has(command: pid_t) {
    if let Some(change) = state_change(command, 0) {
        STOPPED_BY.store(change, SeqCst);
    }
    let signal = STOPPED_BY.load(SeqCst);
    if signal == 0 {
        return;
    }
    let foreground = Terminal::open().map(|terminal| terminal.foreground_group());
    let in_foreground = foreground == Some(group_of(command));
    // SIGSTOP in the background is not job control, but a tool that will continue the command.
    let shell_must_know = is_job_of_parent() && (signal != libc::SIGSTOP || in_foreground);
    if shell_must_know || ASKED_TO_STOP.load(SeqCst) {
        HAD_TERMINAL.store(in_foreground && group_of(command) != group_of(0), SeqCst);
        take_default_action(signal);
        continue_command(command);
    }
}

/// Ctrl-Z can stop the command between its `fork` and its `exec`. We are then still waiting for
/// the `exec`, and know it only as a stopped child.
pub(super) fn stop_if_starting_command_has() {
    if !ASKED_TO_STOP.load(SeqCst) {
        return;
    }
    // SAFETY: all zeros is a valid `siginfo_t`, and the call writes only to it.
    let stopped_by = unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        libc::waitid(libc::P_ALL, 0, &mut info, libc::WSTOPPED | libc::WNOHANG | libc::WNOWAIT);
        if info.si_code != libc::CLD_STOPPED {
            return;
        }
        info.si_status()
    };
    take_default_action(stopped_by);
    ASKED_TO_STOP.store(false, SeqCst);
}

/// Continues the command, unless the SIGCONT that we got has reached it too.
pub(super) fn continue_command(command: pid_t) {
    ASKED_TO_STOP.store(false, SeqCst);
    let had_terminal = HAD_TERMINAL.swap(false, SeqCst);
    let was_stopped = STOPPED_BY.swap(0, SeqCst) != 0;
    if !was_stopped || state_change(command, libc::WNOWAIT).is_some() {
        return;
    }
    let group = group_of(command);
    if had_terminal
        && let Some(terminal) = Terminal::open()
        && terminal.foreground_group() == group_of(0)
    {
        terminal.give_to(group);
    }
    // A command that leads a group of its own may have stopped all of it.
    let receiver = if group == command { -group } else { command };
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(receiver, libc::SIGCONT) };
}

/// What the command has done since it was last asked: the signal that stopped it, or 0 if it
/// has been continued or has exited.
fn state_change(command: pid_t, flags: c_int) -> Option<c_int> {
    let flags = flags | libc::WSTOPPED | libc::WCONTINUED | libc::WNOHANG;
    // SAFETY: all zeros is a valid `siginfo_t`, and the call writes only to it.
    unsafe {
        let mut info: libc::siginfo_t = mem::zeroed();
        if libc::waitid(libc::P_PID, command as libc::id_t, &mut info, flags) != 0 {
            return Some(0);
        }
        match info.si_code {
            libc::CLD_STOPPED => Some(info.si_status()),
            libc::CLD_CONTINUED => Some(0),
            _ => None,
        }
    }
}

/// A shell with job control puts each job in another process group of its own session.
fn is_job_of_parent() -> bool {
    // SAFETY: these calls touch no memory.
    unsafe {
        let parent = libc::getppid();
        group_of(parent) != group_of(0) && libc::getsid(parent) == libc::getsid(0)
    }
}

/// PID 0 is this process.
fn group_of(pid: pid_t) -> pid_t {
    // SAFETY: the call touches no memory.
    unsafe { libc::getpgid(pid) }
}

/// Our controlling terminal.
struct Terminal(OwnedFd);

impl Terminal {
    fn open() -> Option<Terminal> {
        let flags = libc::O_RDONLY | libc::O_NONBLOCK | libc::O_CLOEXEC;
        // SAFETY: the path is a C string, and a descriptor that is returned is ours alone.
        unsafe {
            match libc::open(c"/dev/tty".as_ptr(), flags) {
                fd @ 0.. => Some(Terminal(OwnedFd::from_raw_fd(fd))),
                _ => None,
            }
        }
    }

    fn foreground_group(&self) -> pid_t {
        // SAFETY: the call touches no memory.
        unsafe { libc::tcgetpgrp(self.0.as_raw_fd()) }
    }

    fn give_to(&self, group: pid_t) {
        // SAFETY: the call touches no memory.
        unsafe { libc::tcsetpgrp(self.0.as_raw_fd(), group) };
    }
}
