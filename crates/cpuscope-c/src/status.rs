//! Status codes, messages, and the guard that keeps panics out of C.

use cpuscope::ErrorKind;
use std::any::Any;
use std::cell::Cell;
use std::ffi::{CStr, c_char};
use std::panic::{self, AssertUnwindSafe};

/// How a call went. Later versions may add codes, so take any unknown one as a failure.
pub type Status = i32;

/// The call did what was asked.
pub const CPUSCOPE_OK: Status = 0;
/// There is no reading until the minimum interval has passed.
pub const CPUSCOPE_NOT_YET: Status = 1;
/// There is no such process.
pub const CPUSCOPE_NOT_FOUND: Status = 2;
/// The target has ended.
pub const CPUSCOPE_EXITED: Status = 3;
/// The OS refuses to tell.
pub const CPUSCOPE_PERMISSION_DENIED: Status = 4;
/// This OS or machine cannot do what was asked.
pub const CPUSCOPE_UNSUPPORTED: Status = 5;
/// An argument makes no sense, such as a null pointer, PID 0 or a `size` that was not set.
pub const CPUSCOPE_INVALID_INPUT: Status = 6;
/// Any other failure.
pub const CPUSCOPE_OTHER: Status = 7;

const MESSAGE_BYTES: usize = 1024;

thread_local! {
    // It has no destructor, which could run after the host has unloaded this library.
    static MESSAGE: Cell<[u8; MESSAGE_BYTES]> = const { Cell::new([0; MESSAGE_BYTES]) };
}

/// What a status means, in a few words. The string is static and never null.
#[unsafe(no_mangle)]
pub extern "C" fn cpuscope_status_message(status: Status) -> *const c_char {
    meaning(status).as_ptr()
}

/// Why this thread's latest call failed, or why the reading that it gave is not complete, with
/// the remedy where there is one. Otherwise it is empty. The string is UTF-8, is never null, and
/// lasts until the thread ends or makes another call that returns a status.
#[unsafe(no_mangle)]
pub extern "C" fn cpuscope_last_message() -> *const c_char {
    MESSAGE.with(|message| message.as_ptr().cast_const().cast())
}

fn meaning(status: Status) -> &'static CStr {
    match status {
        CPUSCOPE_OK => c"success",
        CPUSCOPE_NOT_YET => c"no reading yet; ask again after the minimum interval",
        CPUSCOPE_NOT_FOUND => c"no such process",
        CPUSCOPE_EXITED => c"the process has exited",
        CPUSCOPE_PERMISSION_DENIED => c"permission denied",
        CPUSCOPE_UNSUPPORTED => c"not supported here",
        CPUSCOPE_INVALID_INPUT => c"invalid argument",
        CPUSCOPE_OTHER => c"the measurement failed",
        _ => c"unknown status",
    }
}

pub(crate) fn set_message(text: &str) {
    let kept = &text.as_bytes()[..text.floor_char_boundary(MESSAGE_BYTES - 1)];
    MESSAGE.with(|message| {
        for (cell, byte) in message.as_array_of_cells().iter().zip(kept.iter().chain(&[0])) {
            cell.set(*byte);
        }
    });
}

pub(crate) struct Failure {
    status: Status,
    message: String,
}

impl Failure {
    pub fn new(status: Status, message: String) -> Failure {
        Failure { status, message }
    }

    pub fn plain(status: Status) -> Failure {
        Failure::new(status, meaning(status).to_string_lossy().into_owned())
    }

    pub fn null(argument: &str) -> Failure {
        Failure::new(CPUSCOPE_INVALID_INPUT, format!("`{argument}` must not be null"))
    }

    fn panic(payload: Box<dyn Any + Send>) -> Failure {
        let formatted = payload.downcast_ref::<String>().map(String::as_str);
        let cause = formatted.or(payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Failure::new(CPUSCOPE_OTHER, format!("a bug in cpuscope; please report it: {cause}"))
    }
}

impl From<cpuscope::Error> for Failure {
    fn from(error: cpuscope::Error) -> Failure {
        let status = match error.kind() {
            ErrorKind::NotFound => CPUSCOPE_NOT_FOUND,
            ErrorKind::Exited => CPUSCOPE_EXITED,
            ErrorKind::PermissionDenied => CPUSCOPE_PERMISSION_DENIED,
            ErrorKind::Unsupported => CPUSCOPE_UNSUPPORTED,
            ErrorKind::InvalidInput => CPUSCOPE_INVALID_INPUT,
            _ => CPUSCOPE_OTHER,
        };
        Failure::new(status, error.to_string())
    }
}

/// Runs the body of an exported function, and turns its error or panic into a status.
pub(crate) fn guard(body: impl FnOnce() -> Result<(), Failure>) -> Status {
    set_message("");
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    match outcome.unwrap_or_else(|payload| Err(Failure::panic(payload))) {
        Ok(()) => CPUSCOPE_OK,
        Err(failure) => {
            set_message(&failure.message);
            failure.status
        }
    }
}
