//! The C interface of cpuscope. It converts types and errors, and measures nothing itself.
//!
//! The comments on public items become those of `include/cpuscope.h`, so they speak C.

#![allow(unsafe_code, reason = "this crate is the C boundary")]
#![warn(missing_docs)]

mod finding;
/// cbindgen:ignore
mod layout;
mod options;
mod results;
mod status;
#[cfg(test)]
mod tests;

pub use finding::Finding;
pub use options::*;
pub use results::*;
pub use status::*;

use cpuscope::{Quantities, Quantity, Target};
use finding::{KeptFinding, c_string, pointer_to};
use status::{Failure, guard};
use std::ffi::{CStr, CString, c_char};
use std::ptr;
use std::time::Duration;

/// A good window for `cpuscope_measure`.
pub const CPUSCOPE_DEFAULT_WINDOW_MS: u32 = 750;

/// A good minimum interval for `cpuscope_counter_new`.
pub const CPUSCOPE_DEFAULT_MIN_INTERVAL_MS: u32 = 250;

/// Reads one target again and again.
pub struct Counter {
    inner: cpuscope::Counter,
    /// These are of the latest reading that the caller was given.
    rows: Vec<(Row, Option<CString>)>,
    incomplete_reason: Option<CString>,
    quantities: Quantities,
    findings: Vec<KeptFinding>,
}

impl Counter {
    fn report(&mut self, usage: &cpuscope::Usage, slot: Slot<Usage>) {
        self.rows = usage.rows().iter().map(|row| (row.into(), row.name().map(c_string))).collect();
        self.incomplete_reason = usage.incomplete_reason().map(c_string);
        self.quantities = *usage.quantities();
        self.findings = usage.findings().iter().map(KeptFinding::new).collect();
        slot.report(usage);
    }
}

fn millis(count: u32) -> Duration {
    Duration::from_millis(count.into())
}

/// # Safety
///
/// `counter` is null, or live and not in use elsewhere.
unsafe fn borrow<'a>(counter: *mut Counter) -> Result<&'a mut Counter, Failure> {
    // SAFETY: the caller's promise.
    unsafe { counter.as_mut() }.ok_or_else(|| Failure::null("counter"))
}

/// Makes `*counter` a new counter, or null on failure.
///
/// # Safety
///
/// `counter` is null, or points to a variable.
unsafe fn open(
    target: Result<Target, Failure>,
    flags: u32,
    min_interval_ms: u32,
    counter: *mut *mut Counter,
) -> Result<(), Failure> {
    if counter.is_null() {
        return Err(Failure::null("counter"));
    }
    // SAFETY: it is not null, and the caller's promise.
    let give = |value| unsafe { counter.write(value) };
    give(ptr::null_mut());
    let inner = builder(target?, flags)?.min_interval(millis(min_interval_ms)).build()?;
    let (rows, quantities, findings) = Default::default();
    give(Box::into_raw(Box::new(Counter {
        inner,
        rows,
        incomplete_reason: None,
        quantities,
        findings,
    })));
    Ok(())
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

/// Pins the identity of process `pid` and takes the baseline. `flags` is 0, or flags such as
/// `CPUSCOPE_TREE | CPUSCOPE_BY_PROGRAM`.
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
    // SAFETY: the caller's promise.
    guard(|| unsafe { open(Ok(Target::pid(pid)), flags, min_interval_ms, counter) })
}

/// Like `cpuscope_counter_new`, for a `target` of a `kind` such as `CPUSCOPE_TARGET_NAME`.
/// The text is UTF-8, but for a path on Unix. `CPUSCOPE_NOT_FOUND` if nothing matches.
///
/// # Safety
///
/// `target` must end with a null byte, and `counter` must point to a variable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_find(
    kind: u32,
    target: *const c_char,
    flags: u32,
    min_interval_ms: u32,
    counter: *mut *mut Counter,
) -> Status {
    guard(|| {
        let target = if target.is_null() {
            Err(Failure::null("target"))
        } else {
            // SAFETY: it is not null, and the caller's promise.
            options::target(kind, unsafe { CStr::from_ptr(target) })
        };
        // SAFETY: the caller's promise.
        unsafe { open(target, flags, min_interval_ms, counter) }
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
        let usage = counter.inner.usage()?.ok_or_else(|| Failure::plain(CPUSCOPE_NOT_YET))?;
        counter.report(&usage, slot);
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
        let usage = counter.inner.next_usage(millis(interval_ms))?;
        counter.report(&usage, slot);
        Ok(())
    })
}

/// Gives row `index` of the latest reading, which has `row_count` of them, largest first.
///
/// Unless `name` is null, `*name` becomes the row's name, or null for time that has none. It is
/// UTF-8, and lasts until the counter gives another reading or is freed. The process chose it, so
/// escape it before you show it.
///
/// # Safety
///
/// `counter` must not have been freed, and `row->size` must be set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_row(
    counter: *mut Counter,
    index: u32,
    row: *mut Row,
    name: *mut *const c_char,
) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        let (counter, slot) = unsafe { (borrow(counter)?, Slot::new(row)?) };
        let Some((found, its_name)) = counter.rows.get(index as usize) else {
            let count = counter.rows.len();
            let message = format!("there is no row {index}; the latest reading has {count}");
            return Err(Failure::new(CPUSCOPE_INVALID_INPUT, message));
        };
        slot.fill(*found);
        if !name.is_null() {
            // SAFETY: it is not null, and the caller's promise.
            unsafe { name.write(pointer_to(its_name.as_ref())) };
        }
        Ok(())
    })
}

/// Why the total of the latest reading is not complete, in words for people, or null if it is
/// complete or there is none. Unlike `cpuscope_last_message`, it lasts until the counter gives
/// another reading or is freed.
///
/// # Safety
///
/// `counter` must not have been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_incomplete_reason(
    counter: *const Counter,
) -> *const c_char {
    // SAFETY: the caller's promise.
    pointer_to(unsafe { counter.as_ref() }.and_then(|counter| counter.incomplete_reason.as_ref()))
}

/// With `CPUSCOPE_WHY`: gives finding `index` of the latest reading, the most important first.
/// `CPUSCOPE_NOT_FOUND` once there are no more. Findings need a reading of a second or more, from
/// `cpuscope_counter_next_usage`.
///
/// # Safety
///
/// `counter` must not have been freed, and `finding->size` must be set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_finding(
    counter: *mut Counter,
    index: u32,
    finding: *mut Finding,
) -> Status {
    guard(|| {
        // SAFETY: the caller's promise.
        let (counter, slot) = unsafe { (borrow(counter)?, Slot::new(finding)?) };
        let Some(found) = counter.findings.get(index as usize) else {
            let message = format!("the latest reading has {} findings", counter.findings.len());
            return Err(Failure::new(CPUSCOPE_NOT_FOUND, message));
        };
        slot.fill(found.view());
        Ok(())
    })
}

/// Gives a count or a size of the latest reading by its key in a recording, such as
/// "wakeups". `*value` becomes `CPUSCOPE_UNKNOWN` if the reading does not have it.
/// `CPUSCOPE_INVALID_INPUT` if this version has no such key.
///
/// # Safety
///
/// `counter` must not have been freed, `key` must end with a null byte, and `value` must point to a
/// variable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cpuscope_counter_quantity(
    counter: *mut Counter,
    key: *const c_char,
    value: *mut i64,
) -> Status {
    guard(|| {
        if key.is_null() || value.is_null() {
            return Err(Failure::null(if key.is_null() { "key" } else { "value" }));
        }
        // SAFETY: it is not null, and the caller's promise.
        let (counter, key) = unsafe { (borrow(counter)?, CStr::from_ptr(key).to_string_lossy()) };
        let Some(quantity) = Quantity::with_key(&key) else {
            let keys: Vec<&str> = Quantity::all().map(Quantity::key).collect();
            let message = format!("{key:?} is not a quantity; use one of {}", keys.join(", "));
            return Err(Failure::new(CPUSCOPE_INVALID_INPUT, message));
        };
        // SAFETY: it is not null, and the caller's promise.
        unsafe { value.write_unaligned(or_unknown(counter.quantities.get(quantity))) };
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
        slot.fill(Sample::from(&counter.inner.sample()?));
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
        unsafe { tag.write_unaligned(borrow(counter)?.inner.tag()) };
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
        unsafe { borrow(counter) }?.inner.set_tag(tag);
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
