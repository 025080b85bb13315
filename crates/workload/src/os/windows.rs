//! Windows, where a child is this executable started again.

use super::unsupported;
use crate::step::Block;
use crate::{Program, interpreter};
use std::ffi::{OsStr, OsString};
use std::io::{self, Write};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::process::{self, Command};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;
use std::{hint, ptr, thread};
use windows_sys::Win32::Foundation::{FILETIME, HANDLE};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, TerminateJobObject,
};
use windows_sys::Win32::System::Performance::{QueryPerformanceCounter, QueryPerformanceFrequency};
use windows_sys::Win32::System::Threading::{
    ExitThread, GetCurrentProcess, GetCurrentThread, GetProcessTimes, GetThreadTimes,
    SetThreadAffinityMask, SetThreadDescription,
};

pub(crate) type Child = process::Child;
type Time = *mut FILETIME;

fn check(succeeded: bool) -> io::Result<()> {
    if succeeded { Ok(()) } else { Err(io::Error::last_os_error()) }
}

pub(crate) fn monotonic() -> Duration {
    let (mut count, mut rate) = (0, 0);
    // SAFETY: each call writes one integer.
    unsafe {
        QueryPerformanceCounter(&mut count);
        QueryPerformanceFrequency(&mut rate);
    }
    Duration::from_nanos((count as u128 * 1_000_000_000 / rate as u128) as u64)
}

/// The user and kernel time of this process or thread.
fn times(
    own: unsafe extern "system" fn() -> HANDLE,
    get: unsafe extern "system" fn(HANDLE, Time, Time, Time, Time) -> i32,
) -> [Duration; 2] {
    let [mut start, mut end, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: the pseudo-handle is always valid, and the call writes only the four times.
    assert_ne!(unsafe { get(own(), &mut start, &mut end, &mut kernel, &mut user) }, 0);
    [user, kernel].map(|time| {
        let steps = u64::from(time.dwHighDateTime) << 32 | u64::from(time.dwLowDateTime);
        Duration::from_nanos(steps * 100)
    })
}

pub(crate) fn thread_cpu() -> Duration {
    times(GetCurrentThread, GetThreadTimes).iter().sum()
}

pub(crate) fn process_cpu() -> Duration {
    times(GetCurrentProcess, GetProcessTimes).iter().sum()
}

/// User, system and children's time.
pub(crate) fn accounts() -> (Duration, Duration, Option<Duration>) {
    let [user, system] = times(GetCurrentProcess, GetProcessTimes);
    (user, system, None)
}

/// Page faults: a block this large comes fresh from the kernel each time.
pub(crate) fn kernel_work() -> io::Result<impl FnMut() -> io::Result<()>> {
    Ok(|| {
        let mut block = Vec::<u8>::with_capacity(32 << 20);
        for byte in block.spare_capacity_mut().iter_mut().step_by(4096).take(1024) {
            hint::black_box(byte.write(1));
        }
        Ok(())
    })
}

pub(crate) fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout().lock();
    stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
}

pub(crate) fn exit(code: i32) -> ! {
    process::exit(code)
}

pub(crate) fn end_after(time: Duration) {
    static LATEST: AtomicU32 = AtomicU32::new(0);
    let this = LATEST.fetch_add(1, Relaxed) + 1;
    thread::spawn(move || {
        thread::sleep(time);
        if LATEST.load(Relaxed) == this {
            exit(142); // what a shell reports for the alarm that does this on Unix
        }
    });
}

fn load() -> Command {
    Program::new().command(&format!("limit {}", interpreter::limit().as_millis()))
}

pub(crate) fn start_child(block: &Block) -> io::Result<Child> {
    load().args(&block.words).spawn()
}

pub(crate) fn start_orphan(block: &Block, _new_session: bool) -> io::Result<()> {
    load().args(["child", "["]).args(&block.words).arg("]").status().map(drop)
}

pub(crate) fn wait(mut child: Child) -> io::Result<()> {
    child.wait().map(drop)
}

pub(crate) fn name_thread(name: &[u8]) -> io::Result<()> {
    let name: Vec<u16> = String::from_utf8_lossy(name).encode_utf16().chain([0]).collect();
    // SAFETY: the name ends in a zero and outlives the call.
    check(unsafe { SetThreadDescription(GetCurrentThread(), name.as_ptr()) } >= 0)
}

pub(crate) fn pin(cpu: usize) -> io::Result<()> {
    let mask = 1_usize.checked_shl(cpu as u32).unwrap_or(0);
    // SAFETY: the pseudo-handle is always valid.
    check(unsafe { SetThreadAffinityMask(GetCurrentThread(), mask) } != 0)
}

pub(crate) fn exit_thread() -> io::Result<()> {
    // SAFETY: other threads borrow nothing from this one.
    unsafe { ExitThread(0) }
}

pub(crate) fn exec(program: &OsStr, arguments: &[OsString]) -> io::Result<()> {
    end_after(Duration::MAX);
    exit(Command::new(program).args(arguments).status()?.code().unwrap_or(1))
}

pub(crate) fn disown_children(_ignore: bool) -> io::Result<()> {
    unsupported("ignore-sigchld")
}

pub(crate) fn become_user(_id: u32) -> io::Result<()> {
    unsupported("user")
}

pub(crate) fn become_private() -> io::Result<()> {
    unsupported("private")
}

pub(crate) fn refuse(_call: &str) -> io::Result<()> {
    unsupported("refuse")
}

/// A job that holds a load and what it starts once it is ready.
#[derive(Debug)]
pub(crate) struct Family(OwnedHandle);

impl Family {
    pub fn spawn(command: &mut Command) -> io::Result<(Child, Family)> {
        // SAFETY: both arguments may be null.
        let job = unsafe { CreateJobObjectW(ptr::null(), ptr::null()) };
        check(!job.is_null())?;
        // SAFETY: the handle is new, so nothing else owns it.
        let family = Family(unsafe { OwnedHandle::from_raw_handle(job) });
        let child = command.spawn()?;
        // SAFETY: both handles are open. Should this fail, descendants still end by themselves.
        unsafe { AssignProcessToJobObject(job, child.as_raw_handle()) };
        Ok((child, family))
    }

    pub fn kill(self) {
        // SAFETY: the handle is open.
        unsafe { TerminateJobObject(self.0.as_raw_handle(), 1) };
    }

    pub fn release(self) {}
}
