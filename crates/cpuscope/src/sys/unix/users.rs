//! The names and ids of users, from wherever the C library is set to look them up.

use crate::error::{Error, ErrorKind, Result};
use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::MaybeUninit;

/// Room for the strings of one entry.
const ENTRY_BYTES: usize = 64 * 1024;

/// The id of the user with this name, or else the number itself, which needs no account.
pub(in crate::sys) fn id_of(user: &str) -> Result<u32> {
    let by_name = CString::new(user).ok().and_then(|name| {
        // SAFETY: `name` ends in NUL, and `look_up` passes pointers that are valid for the call.
        look_up(|entry, buffer, found| unsafe {
            libc::getpwnam_r(name.as_ptr(), entry, buffer.as_mut_ptr(), buffer.len(), found)
        })
    });
    by_name.map(|(id, _)| id).or_else(|| user.parse().ok()).ok_or_else(|| {
        Error::new(ErrorKind::NotFound, format!("there is no user {user:?}; give a name or a uid"))
    })
}

pub(in crate::sys) fn name_of(id: u32) -> Option<String> {
    // SAFETY: `look_up` passes pointers that are valid for the call.
    let entry = look_up(|entry, buffer, found| unsafe {
        libc::getpwuid_r(id, entry, buffer.as_mut_ptr(), buffer.len(), found)
    });
    entry.map(|(_, name)| name)
}

/// The id and name in the entry that `call` finds.
fn look_up(
    call: impl FnOnce(*mut libc::passwd, &mut [c_char], *mut *mut libc::passwd) -> c_int,
) -> Option<(u32, String)> {
    let mut entry = MaybeUninit::uninit();
    let mut buffer = vec![0; ENTRY_BYTES];
    let mut found = std::ptr::null_mut();
    if call(entry.as_mut_ptr(), &mut buffer, &raw mut found) != 0 || found.is_null() {
        return None;
    }
    // SAFETY: the call has filled in the entry, whose name is a C string in `buffer`.
    let (id, name) = unsafe { ((*found).pw_uid, CStr::from_ptr((*found).pw_name)) };
    Some((id, name.to_string_lossy().into_owned()))
}
