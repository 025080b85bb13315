//! Asking Docker and Podman for the names of their containers, which no cgroup holds.

use crate::decode::cgroup_names::named_containers;
use rustix::event::{PollFd, PollFlags, Timespec};
use rustix::io::Errno;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::{ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

/// A daemon that hangs must not hang us.
const PATIENCE: Duration = Duration::from_secs(5);

/// The commands to ask, which are looked for in `PATH`.
pub(super) fn usual_commands() -> Vec<PathBuf> {
    vec!["docker".into(), "podman".into()]
}

/// What the engines said.
#[derive(Debug, Default)]
pub(super) struct Answers {
    /// The name and id of each running container.
    pub containers: Vec<(String, String)>,
    /// Why an engine that is installed gave no list, in words.
    pub failures: Vec<String>,
    pub has_engine: bool,
}

pub(super) fn ask(commands: &[PathBuf]) -> Answers {
    let mut answers = Answers::default();
    for command in commands {
        match list_containers(command) {
            Ok(listing) => answers.containers.extend(named_containers(&listing)),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
            Err(cause) => answers.failures.push(format!("`{} ps` {cause}", command.display())),
        }
        answers.has_engine = true;
    }
    answers
}

fn list_containers(command: &Path) -> io::Result<String> {
    let mut child = Command::new(command)
        .args(["ps", "--no-trunc", "--format", "{{.ID}} {{.Names}}"])
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let listing = child.stdout.take().map_or(Ok(Vec::new()), read_patiently);
    if listing.is_err() {
        let _ = child.kill();
    }
    // There is no status to be had if our host ignores SIGCHLD.
    let has_failed = child.wait().is_ok_and(|status| !status.success());
    let listing = listing?;
    if has_failed {
        return Err(io::Error::other("failed, as it does for a user who may not use its daemon"));
    }
    Ok(String::from_utf8_lossy(&listing).into_owned())
}

fn read_patiently(mut output: ChildStdout) -> io::Result<Vec<u8>> {
    let start = Instant::now();
    let mut bytes = Vec::new();
    let mut buffer = [0; 4096];
    while let Some(left) = PATIENCE.checked_sub(start.elapsed()) {
        let left = Timespec::try_from(left).unwrap_or_default();
        match rustix::event::poll(&mut [PollFd::new(&output, PollFlags::IN)], Some(&left)) {
            Ok(0) | Err(Errno::INTR) => continue,
            other => other?,
        };
        match output.read(&mut buffer)? {
            0 => return Ok(bytes),
            length => bytes.extend(&buffer[..length]),
        }
    }
    Err(io::Error::other(format!("did not answer within {PATIENCE:?}")))
}
