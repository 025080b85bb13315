//! Notices of Modern Standby. The machine stays on in it, so no clock shows it.

use super::clock;
use crate::decode::windows::Standby;
use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::{Mutex, MutexGuard, Once, PoisonError};
use std::time::Duration;
use windows_sys::Win32::System::LibraryLoader::{
    GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS, GET_MODULE_HANDLE_EX_FLAG_PIN, GetModuleHandleExW,
    GetProcAddress, LOAD_LIBRARY_SEARCH_SYSTEM32, LoadLibraryExA,
};

const DEVICE_NOTIFY_CALLBACK: u32 = 2;

/// A `DEVICE_NOTIFY_SUBSCRIBE_PARAMETERS`.
#[repr(C)]
struct Subscription {
    callback: extern "system" fn(*const c_void, u32, *const c_void) -> u32,
    context: usize,
}

static SUBSCRIPTION: Subscription = Subscription { callback: on_notice, context: 0 };

fn standby() -> MutexGuard<'static, Standby> {
    static STANDBY: Mutex<Standby> = Mutex::new(Standby::NONE);
    STANDBY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) extern "system" fn on_notice(_: *const c_void, event: u32, _: *const c_void) -> u32 {
    standby().notice(event, clock::now());
    0
}

/// The time spent in standby since the first call. It stays zero if no notices can be had.
pub(super) fn time() -> Duration {
    static SUBSCRIBED: Once = Once::new();
    SUBSCRIBED.call_once(subscribe);
    standby().total(clock::now())
}

fn subscribe() {
    type Register = unsafe extern "system" fn(u32, *const Subscription, *mut *mut c_void) -> u32;
    // SAFETY: the names end in NUL, `Register` is the documented signature, and each other pointer
    // is to a value of ours. The subscription is never cancelled, so it is static, and the module
    // that holds its callback is pinned in case that is a DLL.
    unsafe {
        let pin = GET_MODULE_HANDLE_EX_FLAG_PIN | GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS;
        if GetModuleHandleExW(pin, (&raw const SUBSCRIPTION).cast(), &mut null_mut()) == 0 {
            return;
        }
        let name = c"powrprof.dll".as_ptr().cast();
        let library = LoadLibraryExA(name, null_mut(), LOAD_LIBRARY_SEARCH_SYSTEM32);
        let name = c"PowerRegisterSuspendResumeNotification".as_ptr().cast();
        if !library.is_null()
            && let Some(function) = GetProcAddress(library, name)
        {
            let register =
                std::mem::transmute::<unsafe extern "system" fn() -> isize, Register>(function);
            register(DEVICE_NOTIFY_CALLBACK, &SUBSCRIPTION, &mut null_mut());
        }
    }
}
