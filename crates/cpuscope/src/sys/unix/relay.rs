//! Standing in for a launched command when signals come.
//!
//! No signal that can be caught ends or stops this process while the command runs. One that this
//! process brought on itself is dropped, one that the command has had too is left at that, and
//! any other is passed on. We then end or stop only if the command does.

use super::job_control;
use super::signals::{Dispositions, is_default, is_ignored, take_default_action};
#[cfg(target_os = "linux")]
use super::witness::{self, Witness};
use libc::{c_int, pid_t, siginfo_t};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

/// These are relayed even if the host program has a handler. It keeps its handlers for the rest.
const REQUESTS: [c_int; 6] =
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2];

/// The kernel sends these about a process's own writes and its own CPU time.
const SIDE_EFFECTS: [c_int; 5] =
    [libc::SIGPIPE, libc::SIGXFSZ, libc::SIGXCPU, libc::SIGVTALRM, libc::SIGPROF];

/// A process that causes one of these has crashed, and cannot go on.
const CRASHES: [c_int; 7] = [
    libc::SIGABRT,
    libc::SIGBUS,
    libc::SIGFPE,
    libc::SIGILL,
    libc::SIGSEGV,
    libc::SIGSYS,
    libc::SIGTRAP,
];

/// Ctrl-C and Ctrl-Backslash.
const KEYS: [c_int; 2] = [libc::SIGINT, libc::SIGQUIT];

const STOPS: [c_int; 3] = [libc::SIGTSTP, libc::SIGTTIN, libc::SIGTTOU];

/// The PID of the command, or one of the two values below.
static COMMAND: AtomicI32 = AtomicI32::new(EXITED);
const STARTING: pid_t = -1;
const EXITED: pid_t = 0;

/// The latest signal that there was no command to pass on to.
static UNDELIVERED: AtomicI32 = AtomicI32::new(0);

/// A stop signal to pass on as soon as the PID of the command is known.
static EARLY_STOP: AtomicI32 = AtomicI32::new(0);

/// The latest signal that could end the command, and whether it came from the terminal.
static LATEST: AtomicI32 = AtomicI32::new(0);
static LATEST_WAS_TYPED: AtomicBool = AtomicBool::new(false);

/// Relays signals until it is dropped. Only one exists at a time.
pub(super) struct Relay {
    follows_stops: bool,
    #[cfg(target_os = "linux")]
    witness: Option<Witness>,
    _handlers: Dispositions,
}

impl Relay {
    /// Call it before the command starts, so that no signal falls in between.
    pub fn install() -> Relay {
        UNDELIVERED.store(0, SeqCst);
        EARLY_STOP.store(0, SeqCst);
        LATEST.store(0, SeqCst);
        COMMAND.store(STARTING, SeqCst);
        job_control::reset();

        let mut handlers = Dispositions::default();
        for signal in REQUESTS {
            handlers.handle(signal, on_ending_signal);
        }
        for signal in other_ending_signals() {
            if is_default(signal) {
                handlers.handle(signal, on_ending_signal);
            }
        }
        // Only SIGCHLD tells that the command has stopped, and the host program may need it.
        let follows_stops = is_default(libc::SIGCHLD) || is_ignored(libc::SIGCHLD);
        if follows_stops {
            handlers.handle_even_if_ignored(libc::SIGCHLD, on_child_or_continue);
            if is_default(libc::SIGCONT) {
                handlers.handle(libc::SIGCONT, on_child_or_continue);
            }
            for signal in STOPS {
                if is_default(signal) {
                    handlers.handle(signal, on_stop_signal);
                }
            }
        }
        Relay {
            follows_stops,
            #[cfg(target_os = "linux")]
            witness: None,
            _handlers: handlers,
        }
    }

    /// Names the command, and catches up with what happened while it was starting.
    pub fn start(&mut self, pid: u32) {
        #[cfg(target_os = "linux")]
        {
            self.witness = Witness::start(pid);
        }
        COMMAND.store(pid as pid_t, SeqCst);
        for early in [UNDELIVERED.swap(0, SeqCst), EARLY_STOP.swap(0, SeqCst)] {
            if early != 0 {
                send(pid as pid_t, early);
            }
        }
        if self.follows_stops {
            send(std::process::id() as pid_t, libc::SIGCHLD);
        }
    }

    /// Call it before the command is reaped, after which its PID could be a stranger's.
    pub fn finish(&self) {
        COMMAND.store(EXITED, SeqCst);
        #[cfg(target_os = "linux")]
        if let Some(witness) = &self.witness {
            witness.dismiss();
        }
    }

    #[cfg(target_os = "linux")]
    pub fn witness_pid(&self) -> Option<u32> {
        self.witness.as_ref().map(Witness::pid)
    }

    /// Whether a request to terminate ended the command, or came when it had already ended.
    pub fn was_interrupted(&self, killed_by: Option<c_int>) -> bool {
        let latest = LATEST.load(SeqCst);
        let came_late = !matches!(UNDELIVERED.load(SeqCst), 0 | libc::SIGUSR1 | libc::SIGUSR2);
        latest == libc::SIGTERM || killed_by == Some(latest) || came_late
    }

    pub fn latest_was_ctrl_c(&self) -> bool {
        LATEST.load(SeqCst) == libc::SIGINT && LATEST_WAS_TYPED.load(SeqCst)
    }
}

impl Drop for Relay {
    fn drop(&mut self) {
        self.finish();
    }
}

/// The signals besides `REQUESTS` that end a process by default.
fn other_ending_signals() -> Vec<c_int> {
    let mut signals = vec![libc::SIGALRM];
    signals.extend(SIDE_EFFECTS);
    // macOS does not reliably tell a crash from a `kill`.
    #[cfg(target_os = "linux")]
    {
        signals.extend(CRASHES);
        signals.extend([libc::SIGIO, libc::SIGPWR, libc::SIGSTKFLT]);
        signals.extend(libc::SIGRTMIN()..=libc::SIGRTMAX());
    }
    signals
}

fn on_ending_signal(signal: c_int, info: &siginfo_t) {
    if !is_from_another_process(info) {
        if SIDE_EFFECTS.contains(&signal) {
            // A write that caused it now fails with an error instead.
            return;
        }
        if CRASHES.contains(&signal) {
            return take_default_action(signal);
        }
    }
    LATEST.store(signal, SeqCst);
    LATEST_WAS_TYPED.store(is_from_terminal(info), SeqCst);
    if command_has_it_too(signal, info) {
        return;
    }
    match COMMAND.load(SeqCst) {
        STARTING | EXITED => UNDELIVERED.store(signal, SeqCst),
        pid => send(pid, signal),
    }
}

fn on_stop_signal(signal: c_int, info: &siginfo_t) {
    // If a write of ours to the terminal caused it, that write would be retried for ever.
    let may_be_our_write = signal == libc::SIGTTOU && !is_from_another_process(info);
    if COMMAND.load(SeqCst) == EXITED || may_be_our_write {
        return take_default_action(signal);
    }
    if !command_has_it_too(signal, info) {
        match COMMAND.load(SeqCst) {
            EXITED => {}
            STARTING => EARLY_STOP.store(signal, SeqCst),
            pid => send(pid, signal),
        }
    }
    job_control::expect_stop();
    // The command may have stopped already.
    on_child_or_continue(libc::SIGCHLD, info);
}

fn on_child_or_continue(signal: c_int, _: &siginfo_t) {
    match COMMAND.load(SeqCst) {
        STARTING if signal == libc::SIGCHLD => job_control::stop_if_starting_command_has(),
        STARTING | EXITED => {}
        command if signal == libc::SIGCONT => job_control::continue_command(command),
        command => job_control::stop_if_command_has(command),
    }
}

/// Whether the sender of a signal has reached the command by itself. Without evidence of that the
/// answer is no, since a signal that is lost does more harm than one that comes twice.
fn command_has_it_too(signal: c_int, info: &siginfo_t) -> bool {
    let command = COMMAND.load(SeqCst);
    if command == EXITED {
        return false;
    }
    // A terminal always signals a whole process group.
    if (KEYS.contains(&signal) || STOPS.contains(&signal)) && is_from_terminal(info) {
        // SAFETY: these calls touch no memory.
        return command == STARTING || unsafe { libc::getpgid(command) == libc::getpgrp() };
    }
    #[cfg(target_os = "linux")]
    if command != STARTING {
        return witness::has_seen(signal, sender(info));
    }
    false
}

/// Only for the signals that a terminal sends.
fn is_from_terminal(info: &siginfo_t) -> bool {
    if cfg!(target_os = "macos") {
        // Nothing there marks the terminal's signals, but only its foreground group gets them.
        // SAFETY: these calls touch no memory.
        return (0..3).any(|fd| unsafe { libc::tcgetpgrp(fd) == libc::getpgrp() });
    }
    info.si_code > 0 && sender(info) == 0
}

fn is_from_another_process(info: &siginfo_t) -> bool {
    // On Linux a sender outside our PID namespace is 0 too, so only the code marks the kernel.
    let from_kernel = if cfg!(target_os = "macos") { sender(info) == 0 } else { info.si_code > 0 };
    !from_kernel && sender(info) != std::process::id() as pid_t
}

fn sender(info: &siginfo_t) -> pid_t {
    // SAFETY: the kernel fills the whole union, and any bits are a valid number.
    unsafe { info.si_pid() }
}

fn send(pid: pid_t, signal: c_int) {
    // SAFETY: `kill` touches no memory.
    unsafe { libc::kill(pid, signal) };
}
