//! Ctrl-C, Ctrl-Break and the closing of the console.

use super::handle::succeeded;
use crate::error::{Error, Result};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use windows_sys::Win32::System::Console::{
    CTRL_BREAK_EVENT, CTRL_C_EVENT, CTRL_CLOSE_EVENT, SetConsoleCtrlHandler,
};
use windows_sys::core::BOOL;

/// Windows ends the process when the handler of a close returns, or after five seconds.
const TIME_TO_FINISH: Duration = Duration::from_secs(4);

type Action = Arc<dyn Fn() + Send + Sync>;

struct Registry {
    installed: bool,
    actions: Vec<Action>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: Mutex<Registry> =
        Mutex::new(Registry { installed: false, actions: Vec::new() });
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Windows calls this on a thread of its own, and not at all for a Ctrl-C that is being ignored.
pub(super) extern "system" fn on_event(event: u32) -> BOOL {
    let actions = registry().actions.clone();
    if actions.is_empty() || !matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT | CTRL_CLOSE_EVENT) {
        return 0;
    }
    for action in actions {
        action();
    }
    if event == CTRL_CLOSE_EVENT {
        std::thread::sleep(TIME_TO_FINISH);
    }
    1
}

/// While this is held, console events run its action instead of ending the process.
pub(super) struct Listener(Action);

impl Listener {
    pub fn new(action: Action) -> Result<Listener> {
        let mut registry = registry();
        // The handler is never removed, since removing it blocks while it runs. When there are no
        // listeners, it leaves each event to the next handler.
        if !registry.installed {
            // SAFETY: the handler is a plain function that is safe on any thread.
            succeeded(unsafe { SetConsoleCtrlHandler(Some(on_event), 1) })
                .map_err(|cause| Error::os("handle Ctrl-C", cause))?;
            registry.installed = true;
        }
        registry.actions.push(action.clone());
        Ok(Listener(action))
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        registry().actions.retain(|action| !Arc::ptr_eq(action, &self.0));
    }
}
