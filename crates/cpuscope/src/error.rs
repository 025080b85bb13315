//! The one error type.

use std::{fmt, io};

/// Why there is no reading.
///
/// The message names the target, the cause and, where there is one, the remedy.
///
/// ```
/// let error = cpuscope::Counter::new(0).unwrap_err();
/// println!("{:?}: {error}", error.kind());
/// ```
#[derive(Clone)]
pub struct Error(Box<Inner>);

#[derive(Clone)]
struct Inner {
    kind: ErrorKind,
    message: String,
    os_code: Option<i32>,
}

/// The broad cause of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// There is no such target.
    NotFound,
    /// The target has ended.
    Exited,
    /// The OS refuses to tell, or to run the command.
    PermissionDenied,
    /// This OS or machine cannot do what was asked.
    Unsupported,
    /// An argument makes no sense, such as PID 0 or a thread's id.
    InvalidInput,
    /// Anything else.
    Other,
}

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// The system, or this process, is out of file descriptors. Linux and macOS agree on the numbers.
const ENFILE: i32 = 23;
const EMFILE: i32 = 24;

impl Error {
    /// The broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The `errno` or Windows error code behind this error, if there is one.
    pub fn raw_os_error(&self) -> Option<i32> {
        self.0.os_code
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Error {
        let message = message.into();
        Error(Box::new(Inner { kind, message, os_code: None }))
    }

    pub(crate) fn with_os_code(mut self, code: Option<i32>) -> Error {
        self.0.os_code = code;
        self
    }

    /// A failed OS call. `attempt` completes the words "cannot …".
    pub(crate) fn os(attempt: impl fmt::Display, cause: impl Into<io::Error>) -> Error {
        let cause = cause.into();
        let kind = match cause.kind() {
            io::ErrorKind::PermissionDenied => ErrorKind::PermissionDenied,
            io::ErrorKind::Unsupported => ErrorKind::Unsupported,
            _ => ErrorKind::Other,
        };

        let remedy = match cause.raw_os_error() {
            Some(EMFILE) if cfg!(unix) => "; raise the limit with `ulimit -n`",
            _ => "",
        };
        Error::new(kind, format!("cannot {attempt}: {cause}{remedy}"))
            .with_os_code(cause.raw_os_error())
    }

    pub(crate) fn invalid(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn unsupported(message: impl Into<String>) -> Error {
        Error::new(ErrorKind::Unsupported, message)
    }

    pub(crate) fn no_process(pid: u32) -> Error {
        Error::new(ErrorKind::NotFound, format!("no process has PID {pid}"))
    }

    pub(crate) fn exited(pid: u32) -> Error {
        Error::new(ErrorKind::Exited, format!("process {pid} has exited"))
    }

    /// The process was already dead when we first looked, though the OS still lists it.
    pub(crate) fn zombie(pid: u32) -> Error {
        Error::new(ErrorKind::Exited, format!("process {pid} has exited and is only a zombie"))
    }

    /// A command that could not be started: `NotFound` if it does not exist, `Other` if the
    /// machine is out of something, and `PermissionDenied` if it exists but cannot be executed.
    pub(crate) fn launch(command: &std::process::Command, cause: io::Error) -> Error {
        let program = command.get_program().display();
        let code = cause.raw_os_error();
        let out_of_descriptors = cfg!(unix) && matches!(code, Some(ENFILE | EMFILE));
        let kind = match cause.kind() {
            io::ErrorKind::NotFound => ErrorKind::NotFound,
            io::ErrorKind::OutOfMemory | io::ErrorKind::WouldBlock => ErrorKind::Other,
            _ if out_of_descriptors => ErrorKind::Other,
            _ => ErrorKind::PermissionDenied,
        };
        let message = match kind {
            ErrorKind::NotFound => {
                format!("cannot run {program}: not found; check the name and PATH")
            }
            _ => format!("cannot run {program}: {cause}"),
        };
        Error::new(kind, message).with_os_code(code)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Error")
            .field("kind", &self.0.kind)
            .field("message", &self.0.message)
            .field("os_code", &self.0.os_code)
            .finish()
    }
}

impl std::error::Error for Error {}
