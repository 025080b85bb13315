//! What this process inherited for the sake of its command: signal dispositions and descriptors.
//!
//! Before `main`, Rust ignores SIGPIPE and opens `/dev/null` on closed standard descriptors. The
//! command must inherit neither, so a constructor that runs earlier notes what we were given.

#![allow(unsafe_code, reason = "calls to the C library")]

use std::fs::{self, File};
use std::io::{self, IsTerminal};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static IGNORED_SIGPIPE: AtomicBool = AtomicBool::new(false);
static CLOSED: [AtomicBool; 3] = [const { AtomicBool::new(false) }; 3];

#[used]
#[cfg_attr(target_os = "linux", unsafe(link_section = ".init_array"))]
#[cfg_attr(target_os = "macos", unsafe(link_section = "__DATA,__mod_init_func"))]
static BEFORE_MAIN: extern "C" fn() = note_inherited_state;

extern "C" fn note_inherited_state() {
    // SAFETY: both calls only ask, and all zeros is a valid `sigaction`.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        IGNORED_SIGPIPE.store(action.sa_sigaction == libc::SIG_IGN, Relaxed);
        for (fd, closed) in (0..).zip(&CLOSED) {
            closed.store(libc::fcntl(fd, libc::F_GETFD) < 0, Relaxed);
        }
    }
}

pub fn restore_in(command: &mut Command) {
    // SAFETY: `signal` and `close` are async-signal-safe, as code between fork and exec must be.
    unsafe {
        command.pre_exec(|| {
            if IGNORED_SIGPIPE.load(Relaxed) {
                libc::signal(libc::SIGPIPE, libc::SIG_IGN);
            }
            for (fd, closed) in (0..).zip(&CLOSED) {
                if closed.load(Relaxed) {
                    libc::close(fd);
                }
            }
            Ok(())
        })
    };
}

/// Closes our copies of the descriptors that the command has inherited, except for stderr.
pub fn release_descriptors(keeps_stdout: bool) {
    // A terminal is kept, since its width shapes the summary and nobody waits for it to be closed.
    if !io::stdin().is_terminal() {
        point_at_null(libc::STDIN_FILENO);
    }
    if !keeps_stdout && !io::stdout().is_terminal() {
        point_at_null(libc::STDOUT_FILENO);
    }
    for fd in open_descriptors() {
        if fd > libc::STDERR_FILENO && is_inherited(fd) && !has_our_record_lock(fd) {
            // SAFETY: nothing in this process owns an inherited descriptor.
            unsafe { libc::close(fd) };
        }
    }
}

/// A standard descriptor is not simply closed, or the next file to be opened would take its place.
fn point_at_null(fd: RawFd) {
    if let Ok(null) = File::options().read(true).write(true).open("/dev/null") {
        // SAFETY: the call touches no memory, and `fd` stays open.
        unsafe { libc::dup2(null.as_raw_fd(), fd) };
    }
}

fn open_descriptors() -> Vec<RawFd> {
    let folder = if cfg!(target_os = "linux") { "/proc/self/fd" } else { "/dev/fd" };
    let Ok(entries) = fs::read_dir(folder) else { return Vec::new() };
    entries.flatten().filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Every descriptor that we open ourselves is close-on-exec, and one that came through `exec` is not.
fn is_inherited(fd: RawFd) -> bool {
    // SAFETY: the call touches no memory.
    let flags = unsafe { libc::fcntl(fd, libc::F_GETFD) };
    flags >= 0 && flags & libc::FD_CLOEXEC == 0
}

/// Unlike `flock`, a POSIX record lock belongs to a process, and a child does not inherit it. If
/// our caller took one before it executed us, we must hold it on the command's behalf.
fn has_our_record_lock(fd: RawFd) -> bool {
    // SAFETY: all zeros is a valid `flock` that covers the whole file, and the call writes only to it.
    unsafe {
        let mut lock: libc::flock = std::mem::zeroed();
        lock.l_type = libc::F_WRLCK as _;
        libc::fcntl(fd, libc::F_OFD_GETLK, &mut lock) == 0 && lock.l_pid == libc::getpid()
    }
}
