//! Processes that run beside a test.

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use workload::{Load, Program};

use super::until_some;

pub fn unique_name() -> String {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    format!("app-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed))
}

/// A program with a name that nothing else on the host has.
pub struct App {
    pub name: String,
    pub program: Program,
    pub folder: tempfile::TempDir,
}

impl App {
    pub fn new() -> App {
        let (name, folder) = (unique_name(), tempfile::tempdir().unwrap());
        App { program: Program::named(folder.path(), &name), name, folder }
    }

    pub fn start(&self) -> Load {
        Load::spawn(self.program.command("obey"))
    }
}

/// A process in the background, which is killed when this is dropped.
pub struct Background {
    pub child: Child,
    stderr: BufReader<ChildStderr>,
}

impl Background {
    pub fn start(command: &mut Command) -> Background {
        let mut child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        Background { stderr: BufReader::new(child.stderr.take().unwrap()), child }
    }

    /// Waits for a message with `words` in it, and returns what follows them.
    pub fn says(&mut self, words: &str) -> String {
        let mut said = String::new();
        while !said.contains(words) {
            assert!(self.stderr.read_line(&mut said).unwrap() > 0, "no {words:?} in {said:?}");
        }
        said.split_once(words).unwrap().1.trim().to_owned()
    }

    /// The exit status, and what it said that has not been read yet.
    pub fn end(&mut self) -> (Option<i32>, String) {
        let status = until_some("it has exited", || self.child.try_wait().unwrap());
        let mut said = String::new();
        self.stderr.read_to_string(&mut said).unwrap();
        (status.code(), said)
    }

    #[cfg(unix)]
    pub fn signal(&self, number: libc::c_int) {
        signal(self.child.id(), number);
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// Signals a child that has not been waited for.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn signal(child: u32, signal: libc::c_int) {
    // SAFETY: takes only numbers.
    assert_eq!(unsafe { libc::kill(child as libc::pid_t, signal) }, 0);
}
