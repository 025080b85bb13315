//! Errors that choose the exit status.

use std::fmt;

use cpuscope::ErrorKind;

/// Any failure without a status of its own.
pub const FAILED: u8 = 1;
/// Bad usage or a bad value.
pub const USAGE: u8 = 2;
/// No such target, or it exited before there was an answer.
pub const NO_TARGET: u8 = 3;
/// Permission denied.
pub const DENIED: u8 = 4;
/// `wait` timed out, or `run` exceeded a budget.
pub const TIMED_OUT: u8 = 124;
/// cpuscope itself failed, where the status would otherwise be that of the user's command.
pub const OURS_FAILED: u8 = 125;
/// The user's command exists, but cannot be executed.
pub const CANNOT_EXECUTE: u8 = 126;
/// The user's command does not exist.
pub const COMMAND_NOT_FOUND: u8 = 127;

/// A message with an exit status, carried inside an [`anyhow::Error`].
#[derive(Debug)]
pub struct Failure {
    status: u8,
    message: String,
}

impl Failure {
    pub fn new(status: u8, message: impl Into<String>) -> Failure {
        Failure { status, message: message.into() }
    }

    pub fn status(&self) -> u8 {
        self.status
    }

    pub fn usage(message: impl Into<String>) -> Failure {
        Failure::new(USAGE, message)
    }

    pub fn no_target(message: impl Into<String>) -> Failure {
        Failure::new(NO_TARGET, message)
    }

    /// The user asked for `what`, and this build lacks the Cargo feature that provides it.
    pub fn left_out(what: &str, feature: &str) -> Failure {
        let remedy = format!("build with `--features {feature}`, or with the default features");
        Failure::new(FAILED, format!("this build leaves out {what}: {remedy}"))
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Failure {}

pub fn status_for(kind: ErrorKind) -> u8 {
    match kind {
        ErrorKind::InvalidInput => USAGE,
        ErrorKind::NotFound | ErrorKind::Exited => NO_TARGET,
        ErrorKind::PermissionDenied => DENIED,
        _ => FAILED,
    }
}

/// Whether the reader of our output has closed the pipe, as `head` does. That is a normal end.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = error.downcast_ref::<std::io::Error>();
    cause.is_some_and(|cause| cause.kind() == std::io::ErrorKind::BrokenPipe)
}

/// The exit status for an error, however much context was added to it.
pub fn status_of(error: &anyhow::Error) -> u8 {
    if let Some(failure) = error.downcast_ref::<Failure>() {
        return failure.status;
    }
    if let Some(error) = error.downcast_ref::<cpuscope::Error>() {
        return status_for(error.kind());
    }
    match error.downcast_ref::<std::io::Error>().map(std::io::Error::kind) {
        Some(std::io::ErrorKind::PermissionDenied) => DENIED,
        _ => FAILED,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use anyhow::{Error, anyhow};

    #[test]
    fn status_survives_context() {
        assert_eq!(status_of(&Error::new(Failure::usage("no")).context("outer")), 2);
        let denied = std::io::Error::from(std::io::ErrorKind::PermissionDenied);
        assert_eq!(status_of(&Error::new(denied).context("outer")), 4);
        assert_eq!(status_of(&anyhow!("other")), 1);
    }
}
