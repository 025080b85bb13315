//! Linux's other ways to start, adopt and end processes.

use super::unix::{Child, check, start_child, wait};
use crate::interpreter::{limit, or_fail, run_block_as_process};
use crate::step::{Block, LinuxStep};
use crate::{Program, burn};
use libc::{c_char, c_int, c_ulong, c_void};
use std::ffi::{CString, OsString};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{env, ptr};

/// `children` are those that the calling thread has started and not yet waited for.
pub(crate) fn take_linux_step(step: &LinuxStep, children: &mut Vec<Child>) -> io::Result<()> {
    match step {
        LinuxStep::Spawn(block) => {
            // The standard library uses `posix_spawn` for a command as plain as this.
            let child = command("self", block)?.spawn()?;
            children.push(child.id() as Child);
        }
        LinuxStep::Vfork { burn, block } => children.push(vfork(*burn, block)?),
        LinuxStep::CloneWithSignal(signal, block) => children.push(clone_into(*signal, block)?),
        LinuxStep::Sibling(block) => _ = clone_into(libc::CLONE_PARENT | libc::SIGCHLD, block)?,
        LinuxStep::PidNamespace(block) => children.push(clone_into(init_flags(), block)?),
        LinuxStep::Sandbox(block) => sandbox(block)?,
        LinuxStep::Reexec { file_name, block } => return Err(command(file_name, block)?.exec()),
        // SAFETY: takes no argument.
        LinuxStep::Setsid => _ = check(unsafe { libc::setsid() })?,
        LinuxStep::Nice(value) => {
            // SAFETY: takes only numbers.
            check(unsafe { libc::setpriority(libc::PRIO_PROCESS, 0, *value) })?;
        }
        LinuxStep::Subreaper => {
            // SAFETY: takes only numbers.
            check(unsafe { libc::prctl(libc::PR_SET_CHILD_SUBREAPER, 1 as c_ulong) })?;
        }
        // SAFETY: no handler is installed. The call also clears `SA_NOCLDWAIT`.
        LinuxStep::HeedSigchld => _ = unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) },
        LinuxStep::Kill => {
            for &child in children.iter() {
                // SAFETY: takes only numbers.
                check(unsafe { libc::kill(child, libc::SIGKILL) })?;
            }
        }
        LinuxStep::WaitAll => {
            children.clear();
            wait_all()?;
        }
    }
    Ok(())
}

/// The arguments of a load that takes the steps of `block`, under this process's time limit.
fn arguments(file_name: &str, block: &Block) -> io::Result<Vec<OsString>> {
    let mut executable = env::current_exe()?;
    if file_name != "self" {
        executable.set_file_name(file_name);
    }
    let mut words = Program::at(&executable).args(&format!("limit {}", limit().as_millis()));
    words.extend(block.words.iter().cloned());
    Ok(words)
}

fn command(file_name: &str, block: &Block) -> io::Result<Command> {
    let words = arguments(file_name, block)?;
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    Ok(command)
}

/// Rust cannot call `vfork` itself soundly, so this gives the same flags to `clone`.
fn vfork(burn: Duration, block: &Block) -> io::Result<Child> {
    struct Plan {
        burn: Duration,
        argv: Vec<*const c_char>,
    }

    extern "C" fn child(plan: *mut c_void) -> c_int {
        // SAFETY: the parent is suspended until the `exec`, so its plan is still there.
        let plan = unsafe { &*plan.cast::<Plan>() };
        burn::in_user_mode(plan.burn);
        // SAFETY: `argv` holds C strings, and ends in a null pointer.
        unsafe { libc::execvp(plan.argv[0], plan.argv.as_ptr()) };
        crate::interpreter::FAILED
    }

    let mut words = Vec::new();
    for word in arguments("self", block)? {
        words.push(CString::new(word.into_vec())?);
    }
    let argv = words.iter().map(|word| word.as_ptr()).chain([ptr::null()]).collect();
    let mut plan = Plan { burn, argv };
    let mut stack = vec![0_u128; 4096];
    let top = stack.as_mut_ptr_range().end;
    let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
    // SAFETY: the child has its own stack and does not allocate. The call returns only once the
    // child has stopped using this memory.
    check(unsafe { libc::clone(child, top.cast(), flags, (&raw mut plan).cast()) })
}

/// Like `fork`, it returns 0 in the child.
fn clone(flags: c_int) -> io::Result<Child> {
    let unused: c_ulong = 0;
    // SAFETY: the child gets a copy of this memory. The steps that lead here are only for a process
    // with one thread, so no lock is held in that copy.
    let pid =
        unsafe { libc::syscall(libc::SYS_clone, flags as c_ulong, unused, unused, unused, unused) };
    check(pid as c_int)
}

fn clone_into(flags: c_int, block: &Block) -> io::Result<Child> {
    match clone(flags)? {
        0 => run_block_as_process(block),
        child => Ok(child),
    }
}

/// The flags that make a child the init of a new PID namespace.
fn init_flags() -> c_int {
    let flags = libc::CLONE_NEWPID | libc::SIGCHLD;
    // SAFETY: takes no argument.
    let is_root = unsafe { libc::geteuid() } == 0;
    if is_root { flags } else { flags | libc::CLONE_NEWUSER }
}

/// Returns as soon as the init has reaped the program. The init exits a moment later, since the
/// kernel first has to take its mount namespace down.
fn sandbox(block: &Block) -> io::Result<()> {
    let (mut reader, mut writer) = io::pipe()?;
    if clone(init_flags() | libc::CLONE_NEWNS)? == 0 {
        or_fail(start_child(block).and_then(wait));
        or_fail(writer.write_all(b"."));
        super::exit(0);
    }
    drop(writer);
    reader.read_exact(&mut [0])
}

fn wait_all() -> io::Result<()> {
    loop {
        // SAFETY: a null status is allowed.
        match check(unsafe { libc::waitpid(-1, ptr::null_mut(), libc::__WALL) }) {
            Err(error) if error.raw_os_error() == Some(libc::ECHILD) => return Ok(()),
            Err(error) if error.kind() != io::ErrorKind::Interrupted => return Err(error),
            _ => {}
        }
    }
}

pub(crate) fn kill(pid: u32) {
    // SAFETY: takes only numbers.
    unsafe { libc::kill(pid as Child, libc::SIGKILL) };
}
