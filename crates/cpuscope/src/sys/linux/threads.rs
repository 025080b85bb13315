//! The times, states and names of threads, from `/proc/PID/task`.

use super::{clock, proc};
use crate::decode::{proc_stat, wchan};
use crate::model::blocked::{Cause, ThreadState};
use crate::model::threads::{Switches, ThreadTimes};
use crate::sys::ThreadWatch;
use rustix::io::Errno;
use std::os::fd::OwnedFd;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

fn path(pid: u32, tid: u64, file: &str) -> String {
    format!("/proc/{pid}/task/{tid}/{file}")
}

pub(super) fn ids(pid: u32) -> Option<Vec<u64>> {
    Some(proc::tids(pid).ok()?.into_iter().map(u64::from).collect())
}

/// Leaves out the threads that have ended.
pub(super) fn times(pid: u32, tids: &[u64]) -> Option<Vec<ThreadTimes>> {
    let buffer = &mut [0; _];
    let mut threads = Vec::with_capacity(tids.len());
    for &tid in tids {
        let schedstat = proc::read(&path(pid, tid, "schedstat"), buffer);
        if let Ok(Some((running, waiting))) = schedstat.map(proc_stat::schedstat) {
            threads.push(ThreadTimes { tid, running, waiting: Some(waiting) });
            continue;
        }
        match proc::open(&path(pid, tid, "stat")).and_then(|file| proc::stat(file, buffer)) {
            Ok(stat) => {
                threads.push(ThreadTimes { tid, running: stat.own().total(), waiting: None });
            }
            Err(Errno::NOENT | Errno::SRCH) => {}
            // Left out now, it would be taken for new later, with all its life in one window.
            Err(_) => return None,
        }
    }
    Some(threads)
}

/// The files that tell the state of one thread.
struct StateFiles {
    pid: u32,
    tid: u64,
    wchan: Option<OwnedFd>,
    /// It is opened only once `wchan` has not been enough.
    stat: OnceLock<Option<OwnedFd>>,
}

impl StateFiles {
    fn open(pid: u32, tid: u64) -> StateFiles {
        let wchan = proc::open(&path(pid, tid, "wchan")).ok();
        StateFiles { pid, tid, wchan, stat: OnceLock::new() }
    }

    fn letter(&self) -> Option<u8> {
        let file = self.stat.get_or_init(|| proc::open(&path(self.pid, self.tid, "stat")).ok());
        Some(proc::stat(file.as_ref()?, &mut [0; _]).ok()?.state)
    }

    fn sleep_name<'a>(&self, buffer: &'a mut proc::Buffer) -> &'a str {
        let name = self.wchan.as_ref().and_then(|file| proc::reread(file, buffer).ok());
        str::from_utf8(name.unwrap_or_default()).unwrap_or_default()
    }

    /// The state of a thread that has just been found in the sleep called `name`.
    fn state(&self, name: &str) -> Option<ThreadState> {
        if wchan::hides_direction(name) {
            let is_writing = written_descriptor(self.pid, self.tid).is_some();
            return Some(ThreadState::Blocked(if is_writing {
                Cause::Output
            } else {
                Cause::Input
            }));
        }
        let letter = self.letter()?;
        if letter == b'S' && wchan::common_sleep(name).is_some() {
            return wchan::common_sleep(name);
        }
        let unnamed = wchan::state(letter, "");
        if !wchan::is_asleep(letter) {
            return Some(unnamed);
        }
        // A disk wait can be so short that the name was that of another sleep.
        let named = wchan::state(letter, self.sleep_name(&mut [0; _]));
        if letter == b'D' && named != unnamed && self.letter()? != letter {
            return Some(unnamed);
        }
        Some(named)
    }
}

pub(super) fn state(pid: u32, tid: u64) -> Option<ThreadState> {
    let files = StateFiles::open(pid, tid);
    files.state(files.sleep_name(&mut [0; _]))
}

/// A watch keeps two descriptors open, so all the counters of a program have at most this many.
const MOST_WATCHES: usize = 48;
static WATCHES: AtomicUsize = AtomicUsize::new(0);

pub(super) struct Watch(StateFiles);

impl Watch {
    pub fn open(pid: u32, tid: u64) -> Option<Watch> {
        if WATCHES.load(Relaxed) >= MOST_WATCHES {
            return None;
        }
        WATCHES.fetch_add(1, Relaxed);
        Some(Watch(StateFiles::open(pid, tid)))
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        WATCHES.fetch_sub(1, Relaxed);
    }
}

impl ThreadWatch for Watch {
    /// The commonest sleeps show in `wchan` alone, which is the cheaper file.
    fn state(&self) -> Option<ThreadState> {
        let buffer = &mut [0; _];
        let name = self.0.sleep_name(buffer);
        wchan::common_sleep(name).or_else(|| self.0.state(name))
    }
}

/// The descriptor that a thread sleeps in writing to. Yama may hide that, even from its own user.
pub(super) fn written_descriptor(pid: u32, tid: u64) -> Option<u64> {
    use libc::{SYS_sendfile, SYS_sendmmsg, SYS_sendmsg, SYS_sendto, SYS_write, SYS_writev};
    let (call, descriptor) =
        proc_stat::system_call(proc::read(&path(pid, tid, "syscall"), &mut [0; _]).ok()?)?;
    let writes = [SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg, SYS_sendmmsg, SYS_sendfile];
    writes.contains(&call.try_into().ok()?).then_some(descriptor)
}

pub(super) fn sleeps_on_a_pipe(pid: u32, tid: u64) -> bool {
    let buffer = &mut [0; _];
    proc::read(&path(pid, tid, "wchan"), buffer).is_ok_and(|name| name.ends_with(b"pipe_write"))
}

pub(super) fn sleeps_in_epoll(pid: u32, tid: u64) -> bool {
    let buffer = &mut [0; _];
    let name = proc::read(&path(pid, tid, "wchan"), buffer).unwrap_or_default();
    wchan::is_epoll(str::from_utf8(name).unwrap_or_default())
}

pub(super) fn switches(pid: u32, tid: u64) -> Option<Switches> {
    let status = proc::read_whole(&path(pid, tid, "status"))?;
    Some(Switches {
        voluntary: proc_stat::value(&status, "voluntary_ctxt_switches:")?,
        involuntary: proc_stat::value(&status, "nonvoluntary_ctxt_switches:")?,
    })
}

pub(super) fn least_age(pid: u32, tid: u64) -> Option<Duration> {
    let file = proc::open(&path(pid, tid, "stat")).ok()?;
    // The start is rounded down to a tick.
    let latest_start = proc::stat(file, &mut [0; _]).ok()?.start().saturating_add(1);
    Some(clock::since_boot().saturating_sub(proc::units().duration(latest_start)))
}

pub(super) fn name(pid: u32, tid: u64) -> Option<String> {
    let buffer = &mut [0; _];
    let name = proc::read(&path(pid, tid, "comm"), buffer).ok()?;
    Some(String::from_utf8_lossy(name.strip_suffix(b"\n")?).into_owned())
}

pub(super) fn name_may_be_cut(name: &str) -> bool {
    // A character that was cut in two has been replaced by a longer one.
    name.len() == proc::LONGEST_NAME
        || (name.len() > proc::LONGEST_NAME && name.ends_with(char::REPLACEMENT_CHARACTER))
}
