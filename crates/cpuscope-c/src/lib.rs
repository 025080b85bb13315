//! The C interface of cpuscope. It converts types and errors, and measures nothing itself.
//!
//! The comments on public items become those of `include/cpuscope.h`, so they speak C.

#![allow(unsafe_code, reason = "this crate is the C boundary")]
#![warn(missing_docs)]

mod results;
mod status;
#[cfg(test)]
mod tests;

pub use results::{Sample, Usage};
pub use status::*;

use results::Slot;
use status::{Failure, guard};
use std::ffi::c_char;
use std::ptr;
use std::time::Duration;

/// A good window for `cpuscope_measure`.
pub const CPUSCOPE_DEFAULT_WINDOW_MS: u32 = 750;

/// A good minimum interval for `cpuscope_counter_new`.
pub const CPUSCOPE_DEFAULT_MIN_INTERVAL_MS: u32 = 250;

/// A flag of `cpuscope_counter_new`: include all descendants, even short-lived and orphaned ones.
/// Windows can miss those, so there `is_complete` is always 0.
pub const CPUSCOPE_TREE: u32 = 1;

/// Reads one process or tree again and again.
pub struct Counter(cpuscope::Counter);

fn millis(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

/// # Safety
///
/// `counter` is null, or live and not in use elsewhere.
unsafe fn borrow<'a>(counter: *mut Counter) -> Result<&'a mut cpuscope::Counter, Failure> {
    // SAFETY: the caller's promise.
    Ok(&mut unsafe { counter.as_mut() }.ok_or_else(|| Failure::null("counter"))?.0)
}

/// The version of the library, such as "0.1.0". The string is static.
#[unsafe(no_mangle)]
pub extern "C" fn cpuscope_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

/// Blocks for `window_ms` and gives the usage of process `pid` during it.
/// `CPUSCOPE_EXITED` if the process ends meanwhile.
///
/// # Safety
///
/// `usage->size` must be set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_measure(pid: u32, window_ms: u32, usage: *mut Usage) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        let slot = unsafe { Slot::new(usage) }?;
        slot.report(&cpuscope::measure(pid, millis(window_ms))?);
        Ok(())
    })
}

/// Pins the identity of process `pid` and takes the baseline. `flags` is 0 or `CPUSCOPE_TREE`.
/// `*counter` becomes a counter for `cpuscope_counter_free` to release, or null on failure.
///
/// # Safety
///
/// `counter` must point to a variable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_new(
    pid: u32,
    flags: u32,
    min_interval_ms: u32,
    counter: *mut *mut Counter,
) -> Status {
    guard(|| {
        if counter.is_null() {
            return Err(Failure::null("counter"));
        }
        // SAFETY: it is not null, and the caller's promise.
        let give = |value| unsafe { counter.write(value) };
        give(ptr::null_mut());
        if flags & !CPUSCOPE_TREE != 0 {
            let message = format!("flags {flags:#x} are unknown; use 0 or CPUSCOPE_TREE");
            return Err(Failure::new(CPUSCOPE_INVALID_INPUT, message));
        }
        let builder = cpuscope::Counter::builder(pid).tree(flags & CPUSCOPE_TREE != 0);
        let built = builder.min_interval(millis(min_interval_ms)).build()?;
        give(Box::into_raw(Box::new(Counter(built))));
        Ok(())
    })
}

/// Gives the usage since the last fresh reading. Never blocks.
///
/// Within the minimum interval it repeats that reading, or returns `CPUSCOPE_NOT_YET` if there
/// is none. When the target exits it gives the last partial reading once, if the OS still has
/// the totals, and returns `CPUSCOPE_EXITED` from then on.
///
/// # Safety
///
/// `counter` must not have been freed, and `usage->size` must be set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_usage(
    counter: *mut Counter,
    usage: *mut Usage,
) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        let (counter, slot) = unsafe { (borrow(counter)?, Slot::new(usage)?) };
        slot.report(&counter.usage()?.ok_or_else(|| Failure::plain(CPUSCOPE_NOT_YET))?);
        Ok(())
    })
}

/// Blocks until the next deadline, or until the target exits, and gives the usage since the
/// last fresh reading. Deadlines are `interval_ms` apart and do not drift.
///
/// # Safety
///
/// `counter` must not have been freed, and `usage->size` must be set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_next_usage(
    counter: *mut Counter,
    interval_ms: u32,
    usage: *mut Usage,
) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        let (counter, slot) = unsafe { (borrow(counter)?, Slot::new(usage)?) };
        slot.report(&counter.next_usage(millis(interval_ms))?);
        Ok(())
    })
}

/// Gives the cumulative times, always fresh. Leaves the baseline alone.
///
/// # Safety
///
/// `counter` must not have been freed, and `sample->size` must be set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_sample(
    counter: *mut Counter,
    sample: *mut Sample,
) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        let (counter, slot) = unsafe { (borrow(counter)?, Slot::new(sample)?) };
        slot.fill(Sample::from(&counter.sample()?));
        Ok(())
    })
}

/// Gives the caller's own value, which the library never interprets. It is 0 until set.
///
/// # Safety
///
/// `counter` must not have been freed, and `tag` must point to a variable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_tag(counter: *mut Counter, tag: *mut u64) -> Status {
    guard(|| {
        if tag.is_null() {
            return Err(Failure::null("tag"));
        }
        // SAFETY: the caller's promise. 32-bit C may align a `uint64_t` less than Rust does.
        unsafe { tag.write_unaligned(borrow(counter)?.tag()) };
        Ok(())
    })
}

/// Sets the caller's own value.
///
/// # Safety
///
/// `counter` must not have been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_set_tag(counter: *mut Counter, tag: u64) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        unsafe { borrow(counter) }?.set_tag(tag);
        Ok(())
    })
}

/// Releases a counter and all that it holds. Null is allowed. It leaves `cpuscope_last_message`
/// alone, so you can clean up first and report afterwards.
///
/// # Safety
///
/// `counter` must not have been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_free(counter: *mut Counter) {
    if !counter.is_null() {
        // SAFETY: it came from `Box::into_raw`, and by the caller's promise is still live.
        let counter = std::panic::AssertUnwindSafe(unsafe { Box::from_raw(counter) });
        let _ = std::panic::catch_unwind(move || drop(counter));
    }
}
