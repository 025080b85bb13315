//! Signal handlers that are removed again when they are dropped, and in a forked child.

use libc::{c_int, sighandler_t, siginfo_t};
use std::sync::atomic::{AtomicI32, AtomicPtr, Ordering::SeqCst};
use std::{mem, ptr};

/// It must be async-signal-safe. It runs with all signals blocked, and may change `errno`.
pub(super) type Handler = fn(c_int, &siginfo_t);

/// Signals are numbered from 1 to 64, or to 128 on MIPS.
const SIGNALS: usize = 129;

/// The `Handler` that `dispatch` calls for each signal.
static HANDLERS: [AtomicPtr<()>; SIGNALS] = [const { AtomicPtr::new(ptr::null_mut()) }; SIGNALS];

/// What the host program had set for each signal that we handle. Only a forked child reads it.
static ORIGINALS: [AtomicPtr<libc::sigaction>; SIGNALS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; SIGNALS];

/// The process that installed the handlers.
static OWNER: AtomicI32 = AtomicI32::new(0);

/// Handlers that stay installed until this is dropped.
#[derive(Default)]
pub(super) struct Dispositions(Vec<Replaced>);

struct Replaced {
    signal: c_int,
    action: libc::sigaction,
    /// Our own earlier handler, if that is what `action` led to.
    handler: AtomicPtr<()>,
}

pub(super) fn is_ignored(signal: c_int) -> bool {
    swap(signal, None).sa_sigaction == libc::SIG_IGN
}

/// Whether the kernel reaps this process's children itself, and forgets their time.
pub(super) fn discards_children() -> bool {
    let action = swap(libc::SIGCHLD, None);
    action.sa_sigaction == libc::SIG_IGN || action.sa_flags & libc::SA_NOCLDWAIT != 0
}

pub(super) fn is_default(signal: c_int) -> bool {
    swap(signal, None).sa_sigaction == libc::SIG_DFL
}

impl Dispositions {
    /// A signal that is being ignored, as under `nohup`, stays ignored.
    pub fn handle(&mut self, signal: c_int, handler: Handler) {
        if !is_ignored(signal) {
            self.handle_even_if_ignored(signal, handler);
        }
    }

    pub fn handle_even_if_ignored(&mut self, signal: c_int, handler: Handler) {
        let action = swap(signal, None);
        if action.sa_sigaction != dispatch_address() {
            let stale = ORIGINALS[signal as usize].swap(Box::into_raw(Box::new(action)), SeqCst);
            if !stale.is_null() {
                // SAFETY: it came from a box, and nothing in this process reads it.
                drop(unsafe { Box::from_raw(stale) });
            }
        }
        OWNER.store(std::process::id() as i32, SeqCst);
        let earlier = HANDLERS[signal as usize].swap(handler as *mut (), SeqCst);
        swap(signal, Some(&action_of(dispatch_address())));
        self.0.push(Replaced { signal, action, handler: AtomicPtr::new(earlier) });
    }
}

impl Drop for Dispositions {
    fn drop(&mut self) {
        for replaced in self.0.iter().rev() {
            swap(replaced.signal, Some(&replaced.action));
            if replaced.action.sa_sigaction == dispatch_address() {
                HANDLERS[replaced.signal as usize].store(replaced.handler.load(SeqCst), SeqCst);
            }
        }
    }
}

/// Removes all our handlers. Only for a forked child, in which they would act on the parent's
/// command and the parent's pipe.
pub(super) fn restore_originals() {
    for (signal, original) in (0..).zip(&ORIGINALS) {
        // SAFETY: it is null or from a box, and the child has no other thread that could free it.
        if let Some(original) = unsafe { original.load(SeqCst).as_ref() }
            && swap(signal, None).sa_sigaction == dispatch_address()
        {
            swap(signal, Some(original));
        }
    }
}

/// Lets `signal` do what it does by default. If that is to stop this process, it returns once
/// the process has been continued.
pub(super) fn take_default_action(signal: c_int) {
    let action = swap(signal, Some(&action_of(libc::SIG_DFL)));
    // SAFETY: all zeros is a valid `sigset_t`, and the calls write only to these two.
    unsafe {
        let mut only_this = mem::zeroed();
        let mut mask = mem::zeroed();
        libc::sigemptyset(&mut only_this);
        libc::sigaddset(&mut only_this, signal);
        // It is raised while still blocked, so that it merges with one that is already pending.
        libc::raise(signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &only_this, &mut mask);
        libc::pthread_sigmask(libc::SIG_SETMASK, &mask, ptr::null_mut());
    }
    swap(signal, Some(&action));
}

/// Calls `action` with every signal blocked in this thread.
#[cfg(target_os = "linux")]
pub(super) fn with_all_blocked<T>(action: impl FnOnce() -> T) -> T {
    // SAFETY: all zeros is a valid `sigset_t`, and the calls write only to these two.
    let before = unsafe {
        let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
        libc::sigfillset(&mut all);
        libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
        before
    };
    let result = action();
    // SAFETY: the call only reads the set.
    unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut()) };
    result
}

extern "C" fn dispatch(signal: c_int, info: *mut siginfo_t, _: *mut libc::c_void) {
    #[cfg(target_os = "linux")]
    use libc::__errno_location as errno;
    #[cfg(target_os = "macos")]
    use libc::__error as errno;
    // SAFETY: `errno` lives as long as its thread, the kernel passes a valid `siginfo_t`, and a
    // `Handler` is stored for a signal before this function is installed for it.
    unsafe {
        let saved_errno = *errno();
        if libc::getpid() == OWNER.load(SeqCst) {
            let handler = HANDLERS[signal as usize].load(SeqCst);
            mem::transmute::<*mut (), Handler>(handler)(signal, &*info);
        } else {
            // This is a forked child that was signalled before it could remove our handlers.
            restore_originals();
            libc::raise(signal);
        }
        *errno() = saved_errno;
    }
}

/// A function can have several addresses, but a static holds just one.
fn dispatch_address() -> sighandler_t {
    static DISPATCH: extern "C" fn(c_int, *mut siginfo_t, *mut libc::c_void) = dispatch;
    DISPATCH as sighandler_t
}

fn action_of(handler: sighandler_t) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and the call writes only to its mask.
    let mut action = unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigfillset(&mut action.sa_mask);
        action
    };
    action.sa_sigaction = handler;
    if handler != libc::SIG_DFL {
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
    }
    action
}

fn swap(signal: c_int, action: Option<&libc::sigaction>) -> libc::sigaction {
    // SAFETY: all zeros is a valid `sigaction`, and both pointers are null or to a live one.
    unsafe {
        let mut old = mem::zeroed();
        libc::sigaction(signal, action.map_or(ptr::null(), ptr::from_ref), &mut old);
        old
    }
}
