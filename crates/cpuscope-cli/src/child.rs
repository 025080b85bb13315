//! The commands that we start for the user. Each starts as it would without us, and its status
//! is given as a shell would give it.

use std::ffi::OsString;
use std::process::{Command, ExitStatus};

use cpuscope::{ErrorKind, Launched};

use crate::failure::{CANNOT_EXECUTE, COMMAND_NOT_FOUND, Failure, OURS_FAILED, USAGE};

/// The command that `words` name. No shell reads them.
pub fn command(words: &[OsString]) -> Result<Command, Failure> {
    let (program, arguments) =
        words.split_first().ok_or_else(|| Failure::usage("no command; give one after `--`"))?;
    let mut command = Command::new(program);
    command.args(arguments);
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    inherited::restore_in(&mut command);
    Ok(command)
}

pub fn failure_to_launch(error: &cpuscope::Error) -> Failure {
    let status = match error.kind() {
        ErrorKind::NotFound => COMMAND_NOT_FOUND,
        ErrorKind::PermissionDenied => CANNOT_EXECUTE,
        ErrorKind::InvalidInput => USAGE,
        _ => OURS_FAILED,
    };
    Failure::new(status, error.to_string())
}

/// The exit code, or 128 + N for signal N.
pub fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(OURS_FAILED.into())
}

/// Ends this process as `command` ended, with `code`.
pub fn exit_like(command: Launched, code: i32) -> ! {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    if command.died_of_ctrl_c() {
        inherited::die_of_sigint();
    }
    drop(command);
    // A Windows exit code may not fit an `ExitCode`.
    std::process::exit(code)
}

/// Before `main`, Rust ignores SIGPIPE and opens `/dev/null` on closed standard descriptors. The
/// command must inherit neither, so a constructor that runs earlier notes what we were given.
#[cfg(any(target_os = "linux", target_os = "macos"))]
#[allow(unsafe_code)]
mod inherited {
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

    /// Dies of SIGINT instead of exiting with 130. A shell shows both as 130, but stops its
    /// script only for the signal.
    pub fn die_of_sigint() {
        // SAFETY: none of these calls touches memory.
        unsafe {
            // The leader of a session has no shell above it on its terminal.
            if libc::getsid(0) != libc::getpid() {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                libc::raise(libc::SIGINT);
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
}
