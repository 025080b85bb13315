//! Windows' debug privilege, which opens the processes of other users and of services.
//!
//! An elevated token holds it, but disabled. Enabling it changes the whole process, so the library
//! leaves that to its caller. Other systems have no such thing.

/// Enables the privilege, if this process holds it.
pub fn enable() {
    #[cfg(windows)]
    token::WAS_DISABLED.get_or_init(|| token::set(token::DEBUG, true));
}

/// Calls `start` with the privilege as it was given to us, since a new process inherits it.
pub fn as_given<T>(start: impl FnOnce() -> T) -> T {
    #[cfg(windows)]
    if token::WAS_DISABLED.get() == Some(&true) {
        token::set(token::DEBUG, false);
        let started = start();
        token::set(token::DEBUG, true);
        return started;
    }
    start()
}

#[cfg(windows)]
#[allow(unsafe_code, reason = "calls to Windows")]
mod token {
    use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
    use std::ptr::null_mut;
    use std::sync::OnceLock;

    use windows_sys::Win32::Foundation::LUID;
    use windows_sys::Win32::Security::{
        AdjustTokenPrivileges, LUID_AND_ATTRIBUTES, SE_PRIVILEGE_ENABLED, TOKEN_ADJUST_PRIVILEGES,
        TOKEN_PRIVILEGES, TOKEN_QUERY,
    };
    use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

    /// `SE_DEBUG_PRIVILEGE`, which has this number on every Windows.
    pub const DEBUG: LUID = LUID { LowPart: 20, HighPart: 0 };

    /// Whether it was we who enabled it.
    pub static WAS_DISABLED: OnceLock<bool> = OnceLock::new();

    /// Returns whether that changed anything. It does not if the token lacks the privilege.
    pub fn set(privilege: LUID, is_enabled: bool) -> bool {
        let mut raw = null_mut();
        // SAFETY: the pseudo-handle is always valid, and on success the token's handle is new.
        let token = unsafe {
            let rights = TOKEN_ADJUST_PRIVILEGES | TOKEN_QUERY;
            if OpenProcessToken(GetCurrentProcess(), rights, &mut raw) == 0 {
                return false;
            }
            OwnedHandle::from_raw_handle(raw)
        };
        let attributes = if is_enabled { SE_PRIVILEGE_ENABLED } else { 0 };
        let wanted = TOKEN_PRIVILEGES {
            PrivilegeCount: 1,
            Privileges: [LUID_AND_ATTRIBUTES { Luid: privilege, Attributes: attributes }],
        };
        let mut before = TOKEN_PRIVILEGES::default();
        // SAFETY: the token is open, and the size is that of `before`.
        let succeeded = unsafe {
            let (token, size) = (token.as_raw_handle(), size_of_val(&before) as u32);
            AdjustTokenPrivileges(token, 0, &wanted, size, &mut before, &mut 0) != 0
        };
        let was_enabled = before.Privileges[0].Attributes & SE_PRIVILEGE_ENABLED != 0;
        succeeded && before.PrivilegeCount == 1 && was_enabled != is_enabled
    }

    #[test]
    fn a_command_is_started_without_the_privilege_that_we_enabled() {
        // Only an elevated token holds it, as Wine's does.
        set(DEBUG, false);
        let is_held = set(DEBUG, true) && set(DEBUG, false);
        super::enable();
        assert!(!super::as_given(|| set(DEBUG, false)), "it was enabled for the command");
        assert_eq!(set(DEBUG, false), is_held);
    }
}
