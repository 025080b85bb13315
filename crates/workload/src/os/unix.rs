//! What every Unix has.

use crate::interpreter::run_block_as_process;
use crate::step::Block;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::mem::{self, ManuallyDrop};
use std::os::fd::FromRawFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Command};
use std::ptr;
use std::time::Duration;

pub(crate) type Child = libc::pid_t;

pub(super) fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result == -1 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn clock(id: libc::clockid_t) -> Duration {
    // SAFETY: zeros are a valid timespec, and the call writes only to it.
    let time = unsafe {
        let mut time: libc::timespec = mem::zeroed();
        assert_eq!(libc::clock_gettime(id, &mut time), 0);
        time
    };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

pub(crate) fn monotonic() -> Duration {
    clock(libc::CLOCK_MONOTONIC)
}

pub(crate) fn thread_cpu() -> Duration {
    clock(libc::CLOCK_THREAD_CPUTIME_ID)
}

pub(crate) fn process_cpu() -> Duration {
    clock(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// User, system and children's time.
pub(crate) fn accounts() -> (Duration, Duration, Option<Duration>) {
    let [(user, system), children] = [libc::RUSAGE_SELF, libc::RUSAGE_CHILDREN].map(|who| {
        // SAFETY: zeros are a valid rusage, and the call writes only to it.
        let usage = unsafe {
            let mut usage: libc::rusage = mem::zeroed();
            assert_eq!(libc::getrusage(who, &mut usage), 0);
            usage
        };
        let time = |t: libc::timeval| Duration::new(t.tv_sec as u64, t.tv_usec as u32 * 1000);
        (time(usage.ru_utime), time(usage.ru_stime))
    });
    (user, system, Some(children.0 + children.1))
}

pub(crate) fn kernel_work() -> io::Result<impl FnMut() -> io::Result<()>> {
    let mut zeros = File::open("/dev/zero")?;
    let mut buffer = vec![0; 1 << 20];
    Ok(move || zeros.read_exact(&mut buffer))
}

/// Bypasses the lock on stdout, which a child inherits locked if another thread held it at the fork.
pub(crate) fn print(text: &str) -> io::Result<()> {
    // SAFETY: a load never closes its stdout, and neither does this.
    ManuallyDrop::new(unsafe { File::from_raw_fd(1) }).write_all(text.as_bytes())
}

pub(crate) fn exit(code: i32) -> ! {
    // SAFETY: nothing is buffered, so nothing is lost.
    unsafe { libc::_exit(code) }
}

pub(crate) fn end_after(time: Duration) {
    // SAFETY: takes only a number.
    unsafe { libc::alarm(time.as_secs_f64().ceil() as u32) };
}

fn fork() -> io::Result<Child> {
    // SAFETY: the child only takes steps. They allocate, which the C library keeps usable across
    // a fork, and take no lock that the parent's other threads use.
    check(unsafe { libc::fork() })
}

pub(crate) fn start_child(block: &Block) -> io::Result<Child> {
    match fork()? {
        0 => run_block_as_process(block),
        child => Ok(child),
    }
}

pub(crate) fn start_orphan(block: &Block, new_session: bool) -> io::Result<()> {
    let middle = fork()?;
    if middle != 0 {
        return wait(middle);
    }
    if new_session {
        // SAFETY: takes no argument.
        check(unsafe { libc::setsid() })?;
    }
    start_child(block)?;
    exit(0)
}

pub(crate) fn wait(child: Child) -> io::Result<()> {
    // Without `__WALL`, Linux does not wait for a child whose exit signal is not SIGCHLD.
    #[cfg(target_os = "linux")]
    let flags = libc::__WALL;
    #[cfg(not(target_os = "linux"))]
    let flags = 0;
    // SAFETY: a null status is allowed.
    match check(unsafe { libc::waitpid(child, ptr::null_mut(), flags) }) {
        Err(error) if error.kind() == io::ErrorKind::Interrupted => wait(child),
        // The kernel reaped it, as `disown_children` asked.
        Err(error) if error.raw_os_error() == Some(libc::ECHILD) => Ok(()),
        result => result.map(drop),
    }
}

/// Has the kernel reap this process's children. It does so by ignoring SIGCHLD, which shows in
/// `/proc`, or else by `SA_NOCLDWAIT`, which does not.
pub(crate) fn disown_children(ignore: bool) -> io::Result<()> {
    // SAFETY: zeros are a valid sigaction, and no handler is installed.
    check(unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        action.sa_sigaction = if ignore { libc::SIG_IGN } else { libc::SIG_DFL };
        action.sa_flags = if ignore { 0 } else { libc::SA_NOCLDWAIT };
        libc::sigaction(libc::SIGCHLD, &action, ptr::null_mut())
    })
    .map(drop)
}

pub(crate) fn become_user(id: u32) -> io::Result<()> {
    // SAFETY: an empty list of groups may be null, and the rest take only numbers.
    unsafe {
        check(libc::setgroups(0, ptr::null()))?;
        check(libc::setgid(id))?;
        check(libc::setuid(id))?;
        // Otherwise its /proc files would stay root's, unlike those of that user's other processes.
        #[cfg(target_os = "linux")]
        check(libc::prctl(libc::PR_SET_DUMPABLE, 1 as libc::c_ulong))?;
    }
    Ok(())
}

pub(crate) fn exec(program: &OsStr, arguments: &[OsString]) -> io::Result<()> {
    end_after(Duration::ZERO);
    Err(Command::new(program).args(arguments).exec())
}

/// A load's own process group.
#[derive(Debug)]
pub(crate) struct Family(libc::pid_t);

impl Family {
    pub fn spawn(command: &mut Command) -> io::Result<(process::Child, Family)> {
        let child = command.process_group(0).spawn()?;
        let family = Family(child.id() as libc::pid_t);
        Ok((child, family))
    }

    /// Call this only before the leader is waited for. After that, the group's id may be reused.
    pub fn kill(self) {
        // SAFETY: takes only numbers.
        unsafe { libc::killpg(self.0, libc::SIGKILL) };
    }

    pub fn release(self) {}
}
