//! Finding out whether a signal that we got has reached the command too.
//!
//! The kernel does not tell a process whether a `kill` named it alone, its process group, or each
//! process of its cgroup in turn. A second process can tell. The witness is a child of ours that
//! nobody has a reason to signal alone, so a signal that it gets was sent to the whole job.
//!
//! The witness shares our memory and our descriptor table. It therefore costs no copy of page
//! tables, and keeps nothing open that we close. It also shares our `errno` and has no thread-local
//! storage of its own, so its code must not allocate, lock or panic.

use super::signals::with_all_blocked;
use libc::{c_int, c_void, pid_t};
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::process::{self, Pid, Signal};
use rustix::time::ClockId;
use std::mem::{self, MaybeUninit};
use std::os::fd::{FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::SeqCst};
use std::thread::sleep;
use std::time::Duration;

/// How long a sender may take to get from us to the witness. systemd signals a service's main
/// process before the others, and `timeout` signals its child before its process group.
const GRACE_MS: u32 = 20;

/// How long either of the two processes waits for the other to notice a signal.
const PATIENCE_MS: u32 = 1000;

/// The PID of the witness, or 0 while none is listening.
static WITNESS: AtomicI32 = AtomicI32::new(0);

/// The latest time that the witness got each signal, and who sent it.
static SIGHTINGS: [Sighting; 129] = [const { Sighting::none() }; _];

/// How many times the witness has caught up with its signals at our request.
static ANSWERS: AtomicU32 = AtomicU32::new(0);

struct Sighting {
    sender: AtomicI32,
    at_ms: AtomicU32,
}

const NO_SENDER: pid_t = -1;

impl Sighting {
    const fn none() -> Sighting {
        Sighting { sender: AtomicI32::new(NO_SENDER), at_ms: AtomicU32::new(0) }
    }
}

/// Dropping it ends and reaps the witness. Only one exists at a time.
pub(super) struct Witness {
    pid: pid_t,
    /// The witness uses these until it has been reaped.
    _brief: Box<Brief>,
    _stacks: Box<[MaybeUninit<Stack>]>,
}

/// What the witness needs to know.
struct Brief {
    parent: Pid,
    command: Pid,
    /// A signalfd, which gives each process that reads it that process's own signals.
    signals: OwnedFd,
    listener_stack: usize,
}

#[repr(align(16))]
struct Stack(#[allow(dead_code, reason = "the witness runs on it")] [u8; 32 * 1024]);

impl Witness {
    /// Call it after the command has started, so that the witness gets no signal that the command
    /// has missed. `None` if no process can be started.
    pub fn start(command: u32) -> Option<Witness> {
        for sighting in &SIGHTINGS {
            sighting.sender.store(NO_SENDER, SeqCst);
        }
        // The first call finds the vDSO, which the witness must not have to do.
        now_ms();
        let mut stacks = Box::<[Stack]>::new_uninit_slice(2);
        // A stack grows down from its end.
        let ends = [1, 2].map(|count| stacks.as_mut_ptr().wrapping_add(count));
        let brief = Box::new(Brief {
            parent: process::getpid(),
            command: Pid::from_raw(command as pid_t)?,
            signals: signalfd()?,
            listener_stack: ends[1].expose_provenance(),
        });
        // Without SIGCHLD among the flags, only a wait with `__WALL` or `__WCLONE` sees this child.
        let flags = libc::CLONE_VM | libc::CLONE_FILES;
        let argument = (&raw const *brief).cast_mut().cast();
        // SAFETY: the stack and the brief outlive the child, which runs none of our handlers.
        let pid =
            with_all_blocked(|| unsafe { libc::clone(lead, ends[0].cast(), flags, argument) });
        if pid < 0 {
            return None;
        }
        WITNESS.store(pid, SeqCst);
        Some(Witness { pid, _brief: brief, _stacks: stacks })
    }

    pub fn pid(&self) -> u32 {
        self.pid as u32
    }

    /// Ends the witness without waiting for that. Its PID stays reserved until it is dropped.
    pub fn dismiss(&self) {
        WITNESS.store(0, SeqCst);
        // SAFETY: `kill` touches no memory.
        unsafe { libc::kill(self.pid, libc::SIGKILL) };
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        self.dismiss();
        // SAFETY: `waitpid` accepts a null pointer.
        with_all_blocked(|| unsafe { libc::waitpid(self.pid, std::ptr::null_mut(), libc::__WALL) });
    }
}

/// Whether `sender` has sent `signal` to the witness as well as to us, and so to the command.
/// It is async-signal-safe, and is meant for the handler of that signal.
pub(super) fn has_seen(signal: c_int, sender: pid_t) -> bool {
    if WITNESS.load(SeqCst) == 0 {
        return false;
    }
    let asked_at_ms = now_ms();
    for _ in 0..GRACE_MS {
        // The kernel keeps only one copy of a blocked signal, so a third would be lost meanwhile.
        let has_next_copy = is_pending(signal);
        sleep(Duration::from_millis(1));
        if has_next_copy {
            break;
        }
    }
    let_witness_catch_up();
    let sighting = &SIGHTINGS[signal as usize];
    let is_recent =
        asked_at_ms.wrapping_sub(sighting.at_ms.load(SeqCst)) as i32 <= PATIENCE_MS as i32;
    if sighting.sender.swap(NO_SENDER, SeqCst) != sender || !is_recent {
        return false;
    }
    // A sender that named us first and our group afterwards has left us a second copy.
    discard_pending(signal);
    true
}

/// The kernel delivers the highest signal last, so the witness answers it after all the others.
fn let_witness_catch_up() {
    let (witness, answers) = (WITNESS.load(SeqCst), ANSWERS.load(SeqCst));
    if witness == 0 {
        return;
    }
    // SAFETY: `kill` touches no memory.
    unsafe {
        // A SIGSTOP for the whole group may have been undone for us alone.
        libc::kill(witness, libc::SIGCONT);
        libc::kill(witness, libc::SIGRTMAX());
    }
    for _ in 0..PATIENCE_MS {
        if ANSWERS.load(SeqCst) != answers {
            return;
        }
        sleep(Duration::from_millis(1));
    }
}

fn is_pending(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigset_t`, and the calls touch only that set.
    unsafe {
        let mut pending = mem::zeroed();
        libc::sigpending(&mut pending) == 0 && libc::sigismember(&pending, signal) == 1
    }
}

fn discard_pending(signal: c_int) {
    // SAFETY: all zeros is a valid `sigset_t` and a valid `timespec`, and the calls write only to
    // the set.
    unsafe {
        let (mut only_this, no_wait) = (mem::zeroed(), mem::zeroed());
        libc::sigemptyset(&mut only_this);
        libc::sigaddset(&mut only_this, signal);
        while libc::sigtimedwait(&only_this, std::ptr::null_mut(), &no_wait) == signal {}
    }
}

fn signalfd() -> Option<OwnedFd> {
    // SAFETY: all zeros is a valid `sigset_t`, and a descriptor that is returned is ours alone.
    unsafe {
        let mut all = mem::zeroed();
        libc::sigfillset(&mut all);
        let fd = libc::signalfd(-1, &all, libc::SFD_CLOEXEC | libc::SFD_NONBLOCK);
        (fd >= 0).then(|| OwnedFd::from_raw_fd(fd))
    }
}

/// A clock in milliseconds, which wraps.
fn now_ms() -> u32 {
    let now = rustix::time::clock_gettime(ClockId::Monotonic);
    (now.tv_sec * 1000 + now.tv_nsec as i64 / 1_000_000) as u32
}

/// The main thread of the witness, which hands the work to a second thread and exits.
///
/// `pkill -f cpuscope` and `pidof cpuscope` must not find the witness, or a signal for the two of
/// us would pass for one that the command has had. A process whose main thread has exited shows
/// no arguments and no executable. `ps` calls it defunct.
extern "C" fn lead(argument: *mut c_void) -> c_int {
    // SAFETY: `Witness::start` passed a brief, which outlives this process.
    let brief = unsafe { &*argument.cast::<Brief>() };
    let _ = rustix::thread::set_name(c"signal-witness");
    let stack = std::ptr::with_exposed_provenance_mut(brief.listener_stack);
    let flags = libc::CLONE_VM | libc::CLONE_FILES | libc::CLONE_SIGHAND | libc::CLONE_THREAD;
    // SAFETY: the stack is unused, and outlives this process too.
    if unsafe { libc::clone(listen, stack, flags, argument) } < 0 {
        // musl's `clone` refuses to make a thread.
        return listen(argument);
    }
    0
}

/// Notes each signal that comes, until the witness is killed.
extern "C" fn listen(argument: *mut c_void) -> c_int {
    // SAFETY: `Witness::start` passed a brief, which outlives this process.
    let brief = unsafe { &*argument.cast::<Brief>() };
    let is_tied_to_parent = process::set_parent_process_death_signal(Some(Signal::KILL)).is_ok();
    if !is_tied_to_parent || process::getppid() != Some(brief.parent) {
        return 0;
    }
    // A command that leaves our process group does so early, so the checks get ever rarer.
    let mut until_check = Duration::from_millis(10);
    loop {
        let Ok(timeout) = Timespec::try_from(until_check) else { return 0 };
        let signals = &mut [PollFd::new(&brief.signals, PollFlags::IN)];
        match rustix::event::poll(signals, Some(&timeout)) {
            Ok(0) => {
                // Outside our group, the witness gets only what is sent to each process in turn.
                if !is_where_it_sees_for_command(brief) {
                    let _ = process::setpgid(None, None);
                }
                until_check = until_check.saturating_mul(2);
            }
            Ok(_) => note_signal(brief),
            Err(_) => return 0,
        }
    }
}

/// Whether every signal for the witness is one for the command too. That is not so while the
/// witness is in a process group that the command has left.
fn is_where_it_sees_for_command(brief: &Brief) -> bool {
    let group = process::getpgrp();
    group == process::getpid() || process::getpgid(Some(brief.command)) == Ok(group)
}

fn note_signal(brief: &Brief) {
    let mut bytes = [0; size_of::<libc::signalfd_siginfo>()];
    if rustix::io::read(&brief.signals, &mut bytes) != Ok(bytes.len()) {
        return;
    }
    // SAFETY: the sizes are equal, and any bytes are a valid `signalfd_siginfo`.
    let info: libc::signalfd_siginfo = unsafe { mem::transmute(bytes) };
    let (signal, sender) = (info.ssi_signo as c_int, info.ssi_pid as pid_t);
    if signal == libc::SIGRTMAX() && Pid::from_raw(sender) == Some(brief.parent) {
        ANSWERS.fetch_add(1, SeqCst);
    } else if is_where_it_sees_for_command(brief)
        && let Some(sighting) = SIGHTINGS.get(signal as usize)
    {
        sighting.at_ms.store(now_ms(), SeqCst);
        sighting.sender.store(sender, SeqCst);
    }
}
