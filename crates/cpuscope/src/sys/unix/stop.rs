//! A pipe that becomes readable, and stays so, when a wait should stop.

use super::signals::{Dispositions, take_default_action};
use crate::error::{Error, Result};
use std::io::{PipeReader, PipeWriter, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

const NOBODY: i32 = -1;
const SIGNALLED: i32 = -2;

/// The descriptor that the signal handler writes to, or one of the two values above.
static LISTENER: AtomicI32 = AtomicI32::new(NOBODY);

pub(super) fn reset_after_fork() {
    LISTENER.store(NOBODY, SeqCst);
}

struct Ends {
    /// Stoppers keep it open, so that a late stop raises no SIGPIPE.
    reader: PipeReader,
    writer: PipeWriter,
    stopped: AtomicBool,
}

pub(crate) struct StopPipe {
    ends: Arc<Ends>,
    handlers: Option<Dispositions>,
}

impl StopPipe {
    pub fn new() -> Result<StopPipe> {
        let (reader, writer) =
            std::io::pipe().map_err(|cause| Error::os("create a pipe", cause))?;
        Ok(StopPipe {
            ends: Arc::new(Ends { reader, writer, stopped: false.into() }),
            handlers: None,
        })
    }

    pub fn reader(&self) -> BorrowedFd<'_> {
        self.ends.reader.as_fd()
    }

    pub fn stopper(&self) -> Arc<dyn Fn() + Send + Sync> {
        let ends = Arc::clone(&self.ends);
        Arc::new(move || {
            if !ends.stopped.swap(true, SeqCst) {
                // One byte always fits into a pipe that we hold both ends of.
                let _ = (&ends.writer).write(b"!");
            }
        })
    }

    pub fn stop_on_signals(&mut self) -> Result<()> {
        if self.handlers.is_some() {
            return Ok(());
        }
        if LISTENER.compare_exchange(NOBODY, self.ends.writer.as_raw_fd(), SeqCst, SeqCst).is_err()
        {
            return Err(Error::invalid("another sampler already stops on signals"));
        }
        let handlers = self.handlers.insert(Dispositions::default());
        // A script's background jobs ignore SIGINT, yet `kill -INT $!` is how it stops a monitor.
        handlers.handle_even_if_ignored(libc::SIGINT, on_signal);
        for signal in [libc::SIGTERM, libc::SIGHUP] {
            handlers.handle(signal, on_signal);
        }
        Ok(())
    }
}

impl Drop for StopPipe {
    fn drop(&mut self) {
        if self.handlers.take().is_some() {
            LISTENER.store(NOBODY, SeqCst);
        }
    }
}

/// Stops the wait. A program that is stuck elsewhere, say on a full pipe, must still be able to
/// die, so a signal that comes a second or more after the first has its usual effect. One that
/// comes sooner is taken for the same request, as `timeout` sends two.
fn on_signal(signal: libc::c_int, _: &libc::siginfo_t) {
    static FIRST_SIGNAL_AT: AtomicI32 = AtomicI32::new(0);
    // SAFETY: `time` is async-signal-safe, and accepts a null pointer.
    let now = unsafe { libc::time(std::ptr::null_mut()) } as i32;
    match LISTENER.swap(SIGNALLED, SeqCst) {
        NOBODY => LISTENER.store(NOBODY, SeqCst),
        SIGNALLED => {
            if now.wrapping_sub(FIRST_SIGNAL_AT.load(SeqCst)) > 1 {
                take_default_action(signal);
            }
        }
        writer => {
            FIRST_SIGNAL_AT.store(now, SeqCst);
            // SAFETY: `write` is async-signal-safe, and the descriptor stays open for as long as
            // this handler is installed.
            unsafe { libc::write(writer, b"!".as_ptr().cast(), 1) };
        }
    }
}
