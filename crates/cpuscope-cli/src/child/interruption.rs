//! Noticing a request to end while a command runs.
//!
//! The library passes such a request on, and the command may handle it and exit with success. So
//! its status does not show that the run was cut short. A handler in front of the library's does.

#![allow(unsafe_code, reason = "signal handlers")]

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

static WAS_ASKED_TO_END: AtomicBool = AtomicBool::new(false);

/// Whether Ctrl-C or a request to terminate has come during any command of ours.
pub fn was_asked_to_end() -> bool {
    WAS_ASKED_TO_END.load(SeqCst)
}

/// Call it after each launch. The library removes these handlers together with its own.
#[cfg(any(target_os = "linux", target_os = "macos"))]
pub(super) fn watch() {
    use libc::{c_int, c_void, siginfo_t};
    use std::sync::atomic::AtomicUsize;
    use std::{mem, ptr};

    type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

    /// The library's handlers, by signal. SIGTERM has the highest number of those below.
    static RELAYS: [AtomicUsize; libc::SIGTERM as usize + 1] = [const { AtomicUsize::new(0) }; _];

    extern "C" fn note_and_relay(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
        WAS_ASKED_TO_END.store(true, SeqCst);
        let relay = RELAYS[signal as usize].load(SeqCst);
        // SAFETY: `watch` stored a handler that was installed with `SA_SIGINFO`, so has this type.
        let relay = unsafe { mem::transmute::<usize, Handler>(relay) };
        relay(signal, info, context);
    }

    for signal in [libc::SIGHUP, libc::SIGINT, libc::SIGQUIT, libc::SIGTERM] {
        // SAFETY: all zeros is a valid `sigaction`, and the new handler is async-signal-safe.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            libc::sigaction(signal, ptr::null(), &mut action);
            let is_relayed = action.sa_flags & libc::SA_SIGINFO != 0
                && ![libc::SIG_DFL, libc::SIG_IGN].contains(&action.sa_sigaction);
            if is_relayed {
                RELAYS[signal as usize].store(action.sa_sigaction, SeqCst);
                action.sa_sigaction = note_and_relay as Handler as usize;
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
    }
}

/// Call it after each launch, since Windows calls the handler that was added last first.
#[cfg(windows)]
pub(super) fn watch() {
    use windows_sys::Win32::System::Console::SetConsoleCtrlHandler;

    /// Returning 0 hands the event on to the library's handler.
    unsafe extern "system" fn note(_event: u32) -> i32 {
        WAS_ASKED_TO_END.store(true, SeqCst);
        0
    }

    // SAFETY: the handler lives as long as the program, and can be called on any thread.
    unsafe {
        SetConsoleCtrlHandler(Some(note), 0);
        SetConsoleCtrlHandler(Some(note), 1);
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos", windows)))]
pub(super) fn watch() {}

/// Dies of SIGINT instead of exiting with 130. A shell shows both as 130, but stops its
/// script only for the signal.
#[cfg(any(target_os = "linux", target_os = "macos"))]
pub(super) fn die_of_sigint() {
    // SAFETY: none of these calls touches memory.
    unsafe {
        // The leader of a session has no shell above it on its terminal.
        if libc::getsid(0) != libc::getpid() {
            libc::signal(libc::SIGINT, libc::SIG_DFL);
            libc::raise(libc::SIGINT);
        }
    }
}
