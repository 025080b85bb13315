//! Keeps the library safe in a host program that calls `fork` and no `exec`.
//!
//! The child gets a copy of our memory, in which locks may be held by threads that it does not
//! have. It shares our descriptors with the parent. So it never touches
//! what the parent made: the public types keep their state in a [`ProcessBound`], and a static
//! that would need a lock is a [`PerProcess`].

use crate::error::{Error, Result};
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::atomic::{AtomicPtr, AtomicUsize, Ordering};

/// The number of forks between the first process that used the library and this one. Unlike the
/// PID, it takes no system call to read.
static FORK_DEPTH: AtomicUsize = AtomicUsize::new(0);

fn fork_depth() -> usize {
    FORK_DEPTH.load(Ordering::Relaxed)
}

/// Makes sure that the child of any later `fork` knows that it is one.
#[cfg(any(target_os = "linux", target_os = "macos"))]
fn watch_for_forks() {
    extern "C" fn in_child() {
        FORK_DEPTH.fetch_add(1, Ordering::Relaxed);
        super::unix::reset_after_fork();
    }

    // A fork could leave a `Once` locked. Two threads may both register, which does no harm.
    static REGISTERED: std::sync::atomic::AtomicBool = std::sync::atomic::AtomicBool::new(false);
    if !REGISTERED.load(Ordering::Acquire) {
        // SAFETY: the handler is async-signal-safe, as code that runs just after a fork must be.
        if unsafe { libc::pthread_atfork(None, None, Some(in_child)) } == 0 {
            REGISTERED.store(true, Ordering::Release);
        }
    }
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn watch_for_forks() {}

/// A value that only the process that made it can use.
///
/// A forked child does not even drop it. That could unmap memory or close descriptors which the
/// child has since used for something else.
pub(crate) struct ProcessBound<T> {
    value: ManuallyDrop<T>,
    fork_depth: usize,
}

impl<T> ProcessBound<T> {
    pub fn new(value: T) -> ProcessBound<T> {
        watch_for_forks();
        ProcessBound { value: ManuallyDrop::new(value), fork_depth: fork_depth() }
    }

    pub fn get(&self) -> Result<&T> {
        self.check()?;
        Ok(&self.value)
    }

    pub fn get_mut(&mut self) -> Result<&mut T> {
        self.check()?;
        Ok(&mut self.value)
    }

    pub fn into_inner(self) -> Result<T> {
        self.check()?;
        let mut this = ManuallyDrop::new(self);
        // SAFETY: `this` is never dropped, so the value is taken only once.
        Ok(unsafe { ManuallyDrop::take(&mut this.value) })
    }

    /// The value even in a forked child, for reading plain data such as a name.
    pub fn plain_data(&self) -> &T {
        &self.value
    }

    fn is_inherited(&self) -> bool {
        self.fork_depth != fork_depth()
    }

    fn check(&self) -> Result<()> {
        if self.is_inherited() {
            return Err(Error::invalid(
                "this was made before a fork, and works only in the parent process; \
                 make a new counter in the child",
            ));
        }
        Ok(())
    }
}

impl<T> Drop for ProcessBound<T> {
    fn drop(&mut self) {
        if !self.is_inherited() {
            // SAFETY: nothing uses the value after this.
            unsafe { ManuallyDrop::drop(&mut self.value) };
        }
    }
}

/// A `OnceLock` for statics, which takes no lock and is empty again in a forked child.
///
/// Threads that race may each make a value, and all get the same one. It is never dropped.
pub(crate) struct PerProcess<T> {
    current: AtomicPtr<ProcessBound<T>>,
    /// Makes this `Sync` only if a `OnceLock` of the same value would be.
    shares: PhantomData<std::sync::OnceLock<T>>,
}

impl<T> PerProcess<T> {
    pub const fn new() -> PerProcess<T> {
        PerProcess { current: AtomicPtr::new(ptr::null_mut()), shares: PhantomData }
    }

    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let seen = self.current.load(Ordering::Acquire);
        // SAFETY: a pointer that has been stored came from a box, and is never freed.
        if let Some(bound) = unsafe { seen.as_ref() }
            && !bound.is_inherited()
        {
            return &bound.value;
        }
        let made = Box::into_raw(Box::new(ProcessBound::new(make())));
        match self.current.compare_exchange(seen, made, Ordering::AcqRel, Ordering::Acquire) {
            // SAFETY: as above.
            Ok(_) => unsafe { &(*made).value },
            // SAFETY: `made` was never shared, and another thread of this process stored `first`.
            Err(first) => unsafe {
                drop(Box::from_raw(made));
                &(*first).value
            },
        }
    }
}
