//! Signal dispositions that are put back as they were.

use libc::c_int;
use std::{mem, ptr};

pub(super) type Handler = extern "C" fn(c_int, *mut libc::siginfo_t, *mut libc::c_void);

#[derive(Default)]
pub(super) struct Dispositions(Vec<(c_int, libc::sigaction)>);

pub(super) fn is_ignored(signal: c_int) -> bool {
    swap(signal, None).sa_sigaction == libc::SIG_IGN
}

impl Dispositions {
    /// `handler` must be async-signal-safe. A signal that is being ignored, as under `nohup`,
    /// stays ignored.
    pub fn handle(&mut self, signal: c_int, handler: Handler) {
        if !is_ignored(signal) {
            self.handle_even_if_ignored(signal, handler);
        }
    }

    pub fn handle_even_if_ignored(&mut self, signal: c_int, handler: Handler) {
        self.set(signal, handler as usize, libc::SA_SIGINFO | libc::SA_RESTART);
    }

    pub fn make_default(&mut self, signal: c_int) {
        self.set(signal, libc::SIG_DFL, 0);
    }

    fn set(&mut self, signal: c_int, handler: libc::sighandler_t, flags: c_int) {
        // SAFETY: all zeros is a valid `sigaction`, with an empty mask.
        let mut action: libc::sigaction = unsafe { mem::zeroed() };
        (action.sa_sigaction, action.sa_flags) = (handler, flags);
        self.0.push((signal, swap(signal, Some(&action))));
    }
}

impl Drop for Dispositions {
    fn drop(&mut self) {
        for (signal, action) in self.0.iter().rev() {
            swap(*signal, Some(action));
        }
    }
}

fn swap(signal: c_int, action: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and both pointers are null or to a live one.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(signal, action.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}

/// Runs the body of a handler without changing the `errno` of the code that it interrupted.
pub(super) fn keeping_errno(body: impl FnOnce()) {
    #[cfg(target_os = "linux")]
    use libc::__errno_location as errno;
    #[cfg(target_os = "macos")]
    use libc::__error as errno;
    // SAFETY: the pointer is to this thread's `errno`, which lives as long as the thread.
    unsafe {
        let saved = *errno();
        body();
        *errno() = saved;
    }
}
