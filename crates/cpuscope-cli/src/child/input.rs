//! The standard input of a command that is run more than once.
//!
//! Every run must get the same input. Otherwise the first would read it all, and the others would
//! pass for cheap. A file can be read again, and a pipe cannot. But CI systems and `ssh` give
//! every command a pipe that stays empty, so a pipe is refused only once something comes down it.

use std::fs::{self, File};
use std::io::{self, IsTerminal, PipeReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use crate::failure::{Failure, OURS_FAILED};

#[derive(Debug)]
pub enum Input {
    /// Our own, which reading does not use up: a terminal, a device, or a pipe that has ended.
    Inherited,
    Nothing,
    /// A file that is opened for each run.
    Named(PathBuf),
    /// Our own, which is a file. Each run starts to read it where we found it.
    Rewound(File, u64),
    /// Our own is a pipe that is open and has been empty so far. The runs read an empty pipe in
    /// its place, so that whatever arrives stays in ours, where it can be seen.
    IdlePipe {
        ours: File,
        stand_in: PipeReader,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Pipe {
    HasData,
    Idle,
    Ended,
}

impl Input {
    /// Our own standard input, for several runs.
    pub fn repeated() -> Result<Input, Failure> {
        let Ok(mut stdin) = copy_of_stdin() else { return Ok(Input::Inherited) };
        match state_of_pipe(&stdin) {
            Some(Pipe::HasData) => return Err(refusal_of_pipe()),
            Some(Pipe::Idle) => {
                let stand_in = stand_in_for(&stdin).map_err(cannot_stand_in)?;
                return Ok(Input::IdlePipe { ours: stdin, stand_in });
            }
            Some(Pipe::Ended) => return Ok(Input::Inherited),
            None => {}
        }
        let is_file = stdin.metadata().is_ok_and(|about| about.is_file());
        match stdin.stream_position() {
            Ok(start) if is_file => Ok(Input::Rewound(stdin, start)),
            _ => Ok(Input::Inherited),
        }
    }

    /// As [`repeated`](Self::repeated), for commands that cannot show a prompt.
    pub fn repeated_unless_terminal() -> Result<Input, Failure> {
        if io::stdin().is_terminal() { Ok(Input::Nothing) } else { Input::repeated() }
    }

    /// Call it before each run.
    pub fn give_to(&self, command: &mut Command) -> Result<(), Failure> {
        match self {
            Input::Inherited => {}
            Input::Nothing => _ = command.stdin(Stdio::null()),
            Input::Named(path) => _ = command.stdin(open(path)?),
            Input::Rewound(file, start) => {
                // The command's descriptor shares its offset with our copy.
                (&*file).seek(SeekFrom::Start(*start)).map_err(|cause| {
                    Failure::new(OURS_FAILED, format!("cannot rewind standard input: {cause}"))
                })?;
            }
            Input::IdlePipe { stand_in, .. } => {
                self.check()?;
                command.stdin(stand_in.try_clone().map_err(cannot_stand_in)?);
            }
        }
        Ok(())
    }

    /// Call it after each run. A slow writer may have sent something meanwhile.
    pub fn check(&self) -> Result<(), Failure> {
        match self {
            Input::IdlePipe { ours, .. } if state_of_pipe(ours) == Some(Pipe::HasData) => {
                Err(refusal_of_pipe())
            }
            _ => Ok(()),
        }
    }
}

/// An empty pipe that ends as soon as `ours` has ended or has data, so that no run waits forever.
fn stand_in_for(ours: &File) -> io::Result<PipeReader> {
    let ours = ours.try_clone()?;
    let (reader, writer) = io::pipe()?;
    std::thread::Builder::new().spawn(move || {
        while state_of_pipe(&ours) == Some(Pipe::Idle) {
            std::thread::sleep(Duration::from_millis(20));
        }
        drop(writer);
    })?;
    Ok(reader)
}

fn cannot_stand_in(cause: io::Error) -> Failure {
    Failure::new(OURS_FAILED, format!("cannot make a pipe for standard input: {cause}"))
}

fn refusal_of_pipe() -> Failure {
    Failure::usage(
        "standard input is a pipe, which only one run could read: save it and give --input FILE, \
         or add `< /dev/null` if it is not meant for the command",
    )
}

fn open(path: &Path) -> Result<File, Failure> {
    let cannot = |cause: &dyn std::fmt::Display| {
        Failure::usage(format!("cannot read --input {}: {cause}", path.display()))
    };
    // Opening a named pipe would block, so its type is checked first.
    let kind = fs::metadata(path).map_err(|cause| cannot(&cause))?.file_type();
    if kind.is_dir() || is_pipe(kind) {
        return Err(cannot(&"it must be a file, so that each run can read it"));
    }
    File::open(path).map_err(|cause| cannot(&cause))
}

#[cfg(unix)]
fn copy_of_stdin() -> io::Result<File> {
    use std::os::fd::AsFd;
    io::stdin().as_fd().try_clone_to_owned().map(File::from)
}

#[cfg(windows)]
fn copy_of_stdin() -> io::Result<File> {
    use std::os::windows::io::AsHandle;
    io::stdin().as_handle().try_clone_to_owned().map(File::from)
}

#[cfg(unix)]
pub(super) fn is_pipe(kind: fs::FileType) -> bool {
    use std::os::unix::fs::FileTypeExt;
    kind.is_fifo() || kind.is_socket()
}

#[cfg(windows)]
fn is_pipe(_: fs::FileType) -> bool {
    false
}

/// `None` if `file` is no pipe or socket.
#[cfg(unix)]
#[allow(unsafe_code, reason = "calls to the C library")]
fn state_of_pipe(file: &File) -> Option<Pipe> {
    use std::os::fd::AsRawFd;

    if !is_pipe(file.metadata().ok()?.file_type()) {
        return None;
    }
    let mut polled = libc::pollfd { fd: file.as_raw_fd(), events: libc::POLLIN, revents: 0 };
    let mut unread_bytes: libc::c_int = 0;
    // SAFETY: each call writes only to the local that it is given.
    unsafe {
        libc::poll(&mut polled, 1, 0);
        libc::ioctl(polled.fd, libc::FIONREAD, &mut unread_bytes);
    }
    Some(match (unread_bytes, polled.revents) {
        (1.., _) => Pipe::HasData,
        (_, 0) => Pipe::Idle,
        _ => Pipe::Ended,
    })
}

/// `None` if `file` is no pipe.
#[cfg(windows)]
#[allow(unsafe_code, reason = "a call to Windows")]
fn state_of_pipe(file: &File) -> Option<Pipe> {
    use std::os::windows::io::AsRawHandle;
    use std::ptr::null_mut;
    use windows_sys::Win32::System::Pipes::PeekNamedPipe;

    let mut unread_bytes = 0u32;
    let handle = file.as_raw_handle();
    // SAFETY: the handle is open, and the call writes only to the local that it is given.
    let peeked =
        unsafe { PeekNamedPipe(handle, null_mut(), 0, null_mut(), &mut unread_bytes, null_mut()) };
    if peeked == 0 {
        let has_ended = io::Error::last_os_error().kind() == io::ErrorKind::BrokenPipe;
        return has_ended.then_some(Pipe::Ended);
    }
    Some(if unread_bytes > 0 { Pipe::HasData } else { Pipe::Idle })
}
