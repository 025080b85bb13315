//! What cannot be shown from C. The rest is in `tests/api.c`.

use crate::results::Growable;
use crate::status::set_message;
use crate::*;
use std::ffi::CStr;

fn last_message() -> String {
    // SAFETY: the message is a C string that lasts until this thread's next call.
    unsafe { CStr::from_ptr(cpuscope_last_message()) }.to_str().unwrap().to_owned()
}

#[test]
fn a_panic_becomes_a_status_and_a_message() {
    assert_eq!(guard(|| panic!("it broke")), CPUSCOPE_OTHER);
    assert!(last_message().ends_with(": it broke"));
    assert_eq!(guard(|| panic!("row {}", last_message().len())), CPUSCOPE_OTHER);
    assert!(last_message().ends_with(": row 0"));
}

#[test]
fn a_long_message_is_cut_between_characters() {
    set_message(&"é".repeat(2000));
    assert_eq!(last_message(), "é".repeat(511));
}

#[test]
fn each_thread_has_its_own_message() {
    set_message("mine");
    std::thread::spawn(|| set_message("theirs")).join().unwrap();
    assert_eq!(last_message(), "mine");
}

#[test]
fn the_defaults_are_the_library_s() {
    assert_eq!(millis(CPUSCOPE_DEFAULT_WINDOW_MS), cpuscope::DEFAULT_WINDOW);
    assert_eq!(millis(CPUSCOPE_DEFAULT_MIN_INTERVAL_MS), cpuscope::DEFAULT_MIN_INTERVAL);
}

#[test]
fn a_struct_that_has_grown_writes_only_what_an_old_caller_has() {
    #[repr(C)]
    #[derive(Clone, Copy)]
    struct Grown([u32; 4]);
    impl Growable for Grown {
        const ARGUMENT: &str = "grown";
        const FIRST_SIZE: u32 = 8;
    }
    let mut memory = [8u32, 0, 77, 77];
    // SAFETY: `memory` has the 8 bytes that it claims.
    let slot = unsafe { Slot::<Grown>::new(memory.as_mut_ptr().cast()) };
    slot.ok().unwrap().fill(Grown([0, 1, 2, 3]));
    assert_eq!(memory, [8, 1, 77, 77]);
}
