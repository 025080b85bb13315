//! What Linux and macOS share.

pub(super) mod child;
mod job_control;
mod relay;
mod signals;
pub(super) mod stop;
pub(super) mod users;
#[cfg(target_os = "linux")]
mod witness;

/// Gives a forked child the signal handling of its host program back, and lets it launch a
/// command and stop on signals of its own. It is async-signal-safe.
pub(super) fn reset_after_fork() {
    signals::restore_originals();
    child::reset_after_fork();
    stop::reset_after_fork();
}
