//! A cgroup can be made and removed between two looks, and then leaves no trace but an inotify event.

use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::path::Path;

/// Watches for the removal of cgroups while a target is down. A user who has used up their inotify
/// instances goes without.
#[derive(Default)]
pub(super) struct Removals(Option<OwnedFd>);

impl Removals {
    pub fn watch_below(&mut self, parent: &Path) {
        if self.0.is_none() {
            self.0 = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok();
        }
        if let Some(instance) = &self.0 {
            // The parent may have just gone too.
            let _ = inotify::add_watch(instance, parent, WatchFlags::DELETE);
        }
    }

    /// Whether a cgroup whose directory name `is_wanted` has been removed since the last call.
    pub fn take_any(&self, is_wanted: impl Fn(&str) -> bool) -> bool {
        let Some(instance) = &self.0 else { return false };
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(instance, &mut buffer);
        let mut has_gone = false;
        while let Ok(event) = events.next() {
            has_gone |= is_wanted(&event.file_name().unwrap_or_default().to_string_lossy());
            has_gone |= event.events().contains(ReadFlags::QUEUE_OVERFLOW);
        }
        has_gone
    }
}
