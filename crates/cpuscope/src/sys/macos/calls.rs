//! The calls that ask macOS about processes. Each gives plain values, for `decode::macos`.

use crate::decode::macos::{self, Kinfo, Rusage, TickRate};
use libc::{c_int, c_void};
use std::ffi::CStr;
use std::io;
use std::ptr::null_mut;
use std::time::Duration;

// The kernel writes as many bytes as the flavour implies, whatever we have declared.
const _: () = {
    assert!(size_of::<libc::rusage_info_v4>() == 296);
    assert!(size_of::<libc::proc_taskinfo>() == 96);
    assert!(size_of::<libc::proc_threadinfo>() == 112);
    assert!(size_of::<libc::proc_bsdshortinfo>() == 64);
};

/// Flavours of `proc_pidinfo` that the libc crate lacks.
const PROC_PIDTHREADID64INFO: c_int = 15;
const PROC_PIDCOALITIONINFO: c_int = 20;
const PROC_PIDLISTTHREADIDS: c_int = 28;

pub(super) fn checked(result: c_int) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

pub(super) fn clock(id: libc::clockid_t) -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a timespec of ours.
    unsafe { libc::clock_gettime(id, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Stands still while the machine sleeps.
pub(super) fn now() -> Duration {
    clock(libc::CLOCK_UPTIME_RAW)
}

/// A sysctl of 32 or 64 bits.
pub(super) fn number(name: &CStr) -> Option<u64> {
    let (mut value, mut size) = (0u64, size_of::<u64>());
    // SAFETY: the name ends in NUL, and `size` is that of the buffer.
    let result = unsafe {
        libc::sysctlbyname(name.as_ptr(), (&raw mut value).cast(), &mut size, null_mut(), 0)
    };
    checked(result).ok().map(|_| value)
}

/// Returns how many bytes were written.
fn sysctl(name: &mut [c_int], buffer: &mut [u8]) -> io::Result<usize> {
    let (length, mut size) = (name.len() as u32, buffer.len());
    // SAFETY: both lengths are those of the slices.
    checked(unsafe {
        libc::sysctl(
            name.as_mut_ptr(),
            length,
            buffer.as_mut_ptr().cast(),
            &mut size,
            null_mut(),
            0,
        )
    })?;
    Ok(size)
}

pub(super) fn kernel_release() -> Option<String> {
    let mut release = [0; 64];
    sysctl(&mut [libc::CTL_KERN, libc::KERN_OSRELEASE], &mut release).ok()?;
    Some(macos::text(&release))
}

pub(super) fn under_rosetta() -> bool {
    number(c"sysctl.proc_translated") == Some(1)
}

pub(super) fn tick_rate() -> Option<TickRate> {
    unsafe extern "C" {
        fn mach_timebase_info(ratio: *mut [u32; 2]) -> c_int;
    }
    let mut ratio = [0; 2];
    // SAFETY: the structure is two u32s, the numerator and the denominator.
    unsafe { mach_timebase_info(&mut ratio) };
    TickRate::choose(number(c"hw.tbfrequency"), ratio.into(), under_rosetta())
}

/// Works on zombies too.
pub(super) fn rusage(pid: u32) -> io::Result<Rusage> {
    // SAFETY: the structure is all integers, and of the flavour that we ask for. Despite its
    // declared type, the pointer must be to the structure itself.
    let info = unsafe {
        let mut info: libc::rusage_info_v4 = std::mem::zeroed();
        checked(libc::proc_pid_rusage(pid as c_int, libc::RUSAGE_INFO_V4, (&raw mut info).cast()))?;
        info
    };
    Ok(Rusage {
        uuid: info.ri_uuid,
        user: info.ri_user_time,
        system: info.ri_system_time,
        runnable: info.ri_runnable_time,
        child_user: info.ri_child_user_time,
        child_system: info.ri_child_system_time,
        child_elapsed: info.ri_child_elapsed_abstime,
        started: info.ri_proc_start_abstime,
        ended: info.ri_proc_exit_abstime,
        resident_bytes: info.ri_resident_size,
    })
}

/// `None` if no process has the PID.
pub(super) fn kinfo(pid: u32) -> io::Result<Option<Kinfo>> {
    let mut record = [0; Kinfo::SIZE];
    let mut name = [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, pid as c_int];
    match (sysctl(&mut name, &mut record)?, Kinfo::decode(&record)) {
        (0, _) => Ok(None),
        (Kinfo::SIZE, kinfo) if kinfo.pid == pid => Ok(Some(kinfo)),
        _ => Err(io::Error::new(io::ErrorKind::Unsupported, "this macOS has an unknown layout")),
    }
}

pub(super) fn session(pid: u32) -> Option<u32> {
    // SAFETY: the call takes no pointers.
    unsafe { libc::getsid(pid as c_int) }.try_into().ok()
}

/// Its `KERN_PROCARGS2` record, for `macos::arguments` and `macos::names`.
pub(super) fn invocation(pid: u32) -> Option<Vec<u8>> {
    // Given a buffer smaller than `kern.argmax`, the kernel may return the end of the record
    // instead of its start.
    let mut answer = vec![0; usize::try_from(number(c"kern.argmax")?).ok()?];
    let size =
        sysctl(&mut [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int], &mut answer).ok()?;
    answer.truncate(size);
    Some(answer)
}

pub(super) fn path(pid: u32) -> Option<String> {
    let mut path = [0u8; libc::PROC_PIDPATHINFO_MAXSIZE as usize];
    // SAFETY: the size is that of the buffer.
    let length =
        unsafe { libc::proc_pidpath(pid as c_int, path.as_mut_ptr().cast(), path.len() as u32) };
    if length > 0 { Some(macos::text(&path)) } else { None }
}

/// Calls `fill` with ever more room, since these calls cut a list short without saying so. It
/// takes a buffer and its size in bytes, and returns the count of items, or 0 on failure.
fn list<T: Copy + Default>(fill: impl Fn(*mut c_void, c_int) -> c_int) -> io::Result<Vec<T>> {
    let mut items = vec![T::default(); 1024];
    loop {
        match fill(items.as_mut_ptr().cast(), size_of_val(items.as_slice()) as c_int) {
            ..=0 => return Err(io::Error::last_os_error()),
            count if (count as usize) < items.len() => {
                items.truncate(count as usize);
                return Ok(items);
            }
            _ => items.resize(items.len() * 4, T::default()),
        }
    }
}

/// Every PID, including those of zombies.
pub(super) fn pids() -> io::Result<Vec<u32>> {
    // SAFETY: `list` gives a buffer of that size.
    list(|buffer, size| unsafe { libc::proc_listallpids(buffer, size) })
}

pub(super) fn thread_ids(pid: u32) -> io::Result<Vec<u64>> {
    list(|buffer, size| {
        // SAFETY: `list` gives a buffer of that size.
        let bytes =
            unsafe { libc::proc_pidinfo(pid as c_int, PROC_PIDLISTTHREADIDS, 0, buffer, size) };
        bytes / size_of::<u64>() as c_int
    })
}

/// # Safety
/// `T` is all integers, and is the structure of `flavour`.
unsafe fn info<T>(pid: u32, flavour: c_int, argument: u64) -> Option<T> {
    let size = size_of::<T>() as c_int;
    // SAFETY: the caller's promise, and the size is that of the buffer.
    unsafe {
        let mut info: T = std::mem::zeroed();
        let written =
            libc::proc_pidinfo(pid as c_int, flavour, argument, (&raw mut info).cast(), size);
        if written == size { Some(info) } else { None }
    }
}

pub(super) fn thread_count(pid: u32) -> Option<u32> {
    // SAFETY: that is the flavour's structure.
    let task: libc::proc_taskinfo = unsafe { info(pid, libc::PROC_PIDTASKINFO, 0) }?;
    task.pti_threadnum.try_into().ok()
}

/// Anybody may ask this, of any live process.
pub(super) fn parent(pid: u32) -> Option<u32> {
    // SAFETY: that is the flavour's structure.
    let short: libc::proc_bsdshortinfo = unsafe { info(pid, libc::PROC_PIDT_SHORTBSDINFO, 0) }?;
    Some(short.pbsi_ppid)
}

/// Its effective user.
pub(super) fn user_id(pid: u32) -> Option<u32> {
    // SAFETY: that is the flavour's structure.
    let short: libc::proc_bsdshortinfo = unsafe { info(pid, libc::PROC_PIDT_SHORTBSDINFO, 0) }?;
    Some(short.pbsi_uid)
}

/// Its resource coalition. launchd makes one for each job, and children inherit it.
pub(super) fn coalition(pid: u32) -> Option<u64> {
    // SAFETY: the flavour's structure is five u64s.
    let [resource, ..]: [u64; 5] = unsafe { info(pid, PROC_PIDCOALITIONINFO, 0) }?;
    Some(resource).filter(|&id| id != 0)
}

pub(super) fn thread(pid: u32, tid: u64) -> Option<libc::proc_threadinfo> {
    // SAFETY: that is the flavour's structure.
    unsafe { info(pid, PROC_PIDTHREADID64INFO, tid) }
}
