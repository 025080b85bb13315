//! macOS and the BSDs.

use super::unsupported;
use std::ffi::CString;
use std::io;

pub(crate) fn name_thread(name: &[u8]) -> io::Result<()> {
    let _name = CString::new(name)?;
    #[cfg(target_vendor = "apple")]
    // SAFETY: the name ends in a zero and outlives the call.
    unsafe {
        libc::pthread_setname_np(_name.as_ptr())
    };
    Ok(())
}

pub(crate) fn pin(_cpu: usize) -> io::Result<()> {
    unsupported("pin")
}

pub(crate) fn exit_thread() -> io::Result<()> {
    unsupported("exit-thread")
}

pub(crate) fn become_private() -> io::Result<()> {
    unsupported("private")
}

pub(crate) fn refuse(_call: &str) -> io::Result<()> {
    unsupported("refuse")
}
