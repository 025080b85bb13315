//! The names of programs and threads, and command lines.

use super::handle::{ProcessHandle, export, own, succeeded};
use crate::decode::program::{hosted_names, is_runtime};
use crate::decode::windows::{file_name, split_command_line};
use crate::model::process::Names;
use std::os::windows::io::AsRawHandle;
use std::ptr::null_mut;
use std::sync::Arc;
use windows_sys::Wdk::System::Threading::{
    NtQueryInformationProcess, ProcessCommandLineInformation,
};
use windows_sys::Win32::Foundation::{HANDLE, LocalFree, UNICODE_STRING};
use windows_sys::Win32::System::Threading::{
    GetProcessIdOfThread, OpenThread, PROCESS_NAME_NATIVE, PROCESS_QUERY_LIMITED_INFORMATION,
    QueryFullProcessImageNameW, THREAD_QUERY_LIMITED_INFORMATION,
};

/// The most UTF-16 units in a path or a command line.
const LONGEST: usize = 1 << 15;

/// The names of the process `pid`, whose executable file is called `program`.
pub(super) fn of_program(pid: u32, program: &str) -> Names {
    // Only a runtime's command line is worth fetching.
    let arguments = if is_runtime(program) { arguments(pid).unwrap_or_default() } else { vec![] };
    let mut words = vec![program];
    words.extend(arguments.iter().skip(1).map(String::as_str));
    let mut names = hosted_names(&words);
    names.push(program);
    let aliases = names[1..].iter().map(|name| name.to_string()).collect();
    Names { shown: names[0].into(), aliases }
}

/// The name to show.
pub(super) fn of_handle(pid: u32, handle: &ProcessHandle) -> Option<Arc<str>> {
    Some(of_program(pid, &program(handle)?).shown)
}

/// The name of its executable file. Only the native form of the path outlasts the process.
pub(super) fn program(handle: &ProcessHandle) -> Option<String> {
    let mut path = vec![0; LONGEST];
    let mut length = path.len() as u32;
    // SAFETY: the handle is open, and the buffer holds `length` units.
    succeeded(unsafe {
        let form = PROCESS_NAME_NATIVE;
        QueryFullProcessImageNameW(handle.raw(), form, path.as_mut_ptr(), &mut length)
    })
    .ok()?;
    Some(file_name(&String::from_utf16_lossy(path.get(..length as usize)?)).to_owned())
}

pub(super) fn arguments(pid: u32) -> Option<Vec<String>> {
    let line = command_line(pid)?;
    Some(split_command_line(&String::from_utf16_lossy(&line))).filter(|all| !all.is_empty())
}

fn command_line(pid: u32) -> Option<Vec<u16>> {
    #[repr(C)]
    struct Answer {
        string: UNICODE_STRING,
        units: [u16; LONGEST],
    }
    let handle = ProcessHandle::open_for(pid, PROCESS_QUERY_LIMITED_INFORMATION).ok()?;
    // SAFETY: all zeros is a valid `Answer`.
    let mut answer = unsafe { Box::<Answer>::new_zeroed().assume_init() };
    // SAFETY: the handle is open, and the size is that of the buffer.
    let status = unsafe {
        let (buffer, size) = ((&raw mut *answer).cast(), size_of::<Answer>() as u32);
        let class = ProcessCommandLineInformation;
        NtQueryInformationProcess(handle.raw(), class, buffer, size, null_mut())
    };
    if status < 0 {
        return None;
    }
    let start = answer.string.Buffer.addr().checked_sub(answer.units.as_ptr().addr())? / 2;
    let units = answer.units.get(start..)?.get(..usize::from(answer.string.Length) / 2)?;
    Some(units.to_vec())
}

pub(super) fn thread_name(pid: u32, tid: u32) -> Option<String> {
    type Describe = unsafe extern "system" fn(HANDLE, *mut *mut u16) -> i32;
    // It is looked up at run time, since Windows Server 2016 exports it only from this library.
    let function = export(c"kernelbase.dll", c"GetThreadDescription")?;
    let mut text = null_mut();
    // SAFETY: `Describe` is the documented signature, and the thread's handle is new and stays
    // open. On success `text` ends in NUL and is ours to free.
    let name = unsafe {
        let describe =
            std::mem::transmute::<unsafe extern "system" fn() -> isize, Describe>(function);
        let thread = own(OpenThread(THREAD_QUERY_LIMITED_INFORMATION, 0, tid)).ok()?;
        let thread = thread.as_raw_handle();
        if GetProcessIdOfThread(thread) != pid || describe(thread, &mut text) < 0 || text.is_null()
        {
            return None;
        }
        let length = (0..).take_while(|&index| *text.add(index) != 0).count();
        let name = String::from_utf16_lossy(std::slice::from_raw_parts(text, length));
        LocalFree(text.cast());
        name
    };
    Some(name).filter(|name| !name.is_empty())
}
