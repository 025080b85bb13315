//! What held a target back, thread pools and memory, against real threads and processes.
//!
//! Some loads are threads of this process, and one test launches commands, so the tests take turns.

#![allow(unsafe_code, reason = "signals")]

#[path = "../support/mod.rs"]
mod support;

#[cfg(target_os = "linux")]
mod causes;
#[cfg(target_os = "linux")]
mod findings;
#[cfg(target_os = "linux")]
mod memory;
mod pools;
#[cfg(target_os = "linux")]
mod split;

use cpuscope::{Row, Usage};
use std::sync::{Mutex, MutexGuard, PoisonError};

fn turn() -> MutexGuard<'static, ()> {
    static TURN: Mutex<()> = Mutex::new(());
    TURN.lock().unwrap_or_else(PoisonError::into_inner)
}

#[track_caller]
fn row<'a>(usage: &'a Usage, name: &str) -> &'a Row {
    let found = usage.rows().iter().find(|row| row.name() == Some(name));
    found.unwrap_or_else(|| panic!("no row {name}: {:#?}", usage.rows()))
}

/// Waits until every thread of `pid` is asleep, and none has run for a moment.
#[cfg(target_os = "linux")]
fn until_asleep(pid: u32) {
    let look = || -> Vec<String> {
        let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap();
        let file = |task: &std::fs::DirEntry, name| std::fs::read_to_string(task.path().join(name));
        let both = |task| Some(file(&task, "stat").ok()? + &file(&task, "schedstat").ok()?);
        tasks.map(|task| both(task.unwrap()).unwrap_or_default()).collect()
    };
    support::until("it sleeps", || {
        let before = look();
        std::thread::sleep(support::ms(30));
        before.iter().all(|thread| thread.contains(") S ")) && before == look()
    });
}
