//! Ending the server on a signal.
//!
//! A session can stop on signals too, but only while it has a target to read, and the server
//! outlives its targets. It has nothing to save, so it exits straight from the handler.
#![allow(unsafe_code)]

use libc::{SIGINT, SIGTERM, c_int, sighandler_t};

#[cfg(unix)]
const HANGUP: c_int = libc::SIGHUP;
/// SIGBREAK, which the C runtime raises for Ctrl-Break and for a console that is closed.
#[cfg(windows)]
const HANGUP: c_int = 21;

/// Makes Ctrl-C, a request to terminate and a hangup end this process with status 0.
pub fn exit_on_signals() {
    extern "C" fn exit(_signal: c_int) {
        // SAFETY: `_exit` is async-signal-safe.
        unsafe { libc::_exit(0) }
    }

    for signal in [SIGINT, SIGTERM, HANGUP] {
        // SAFETY: the handler has the signature that `signal` expects, and is async-signal-safe.
        unsafe {
            // A signal that is ignored, as under `nohup`, stays so. SIGINT is the exception: a
            // script's background jobs ignore it, yet `kill -INT $!` is how the script ends one.
            let was_ignored = libc::signal(signal, libc::SIG_IGN) == libc::SIG_IGN;
            if signal == SIGINT || !was_ignored {
                libc::signal(signal, exit as extern "C" fn(c_int) as sighandler_t);
            }
        }
    }
}
