//! A running load, as a test sees it.

use crate::{Program, Report, os};
use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio};

/// A child process that takes steps from the test. It is idle between them.
///
/// Dropping it kills it and its descendants, except a `daemon`, which ends with its steps.
/// Every method panics on failure.
#[derive(Debug)]
pub struct Load {
    child: Child,
    /// `None` once the child has been waited for, since its PID may then be reused.
    family: Option<os::Family>,
    input: Option<ChildStdin>,
    output: BufReader<ChildStdout>,
    reports: VecDeque<Report>,
}

impl Load {
    /// Starts an idle load, and returns once it is ready.
    pub fn start() -> Load {
        Load::spawn(Program::new().command("obey"))
    }

    /// Starts a load with `threads` busy threads, called `spinner`, beside its idle main one.
    pub fn spinning(threads: u32) -> Load {
        let mut load = Load::start();
        load.run(&format!("repeat {threads} [ thread spinner [ spin 120000 ] ]"));
        load
    }

    /// Starts a command, and waits until it or one of its descendants has reached the step `obey`.
    pub fn spawn(mut command: Command) -> Load {
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let (mut child, family) = os::Family::spawn(&mut command).expect("the load starts");
        let input = child.stdin.take();
        let output = BufReader::new(child.stdout.take().expect("a pipe"));
        let mut load =
            Load { child, family: Some(family), input, output, reports: VecDeque::new() };
        load.done();
        load
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// Has the load take `steps`, and returns its report from just after them.
    pub fn run(&mut self, steps: &str) -> Report {
        self.send(steps);
        self.done()
    }

    /// The load's report of this moment.
    pub fn report(&mut self) -> Report {
        self.run("")
    }

    /// The first half of [`run`](Load::run): it does not wait.
    pub fn send(&mut self, steps: &str) {
        let input = self.input.as_mut().expect("the load's input is open");
        input.write_all(format!("{steps}\n").as_bytes()).expect("the load is listening");
    }

    /// The second half of [`run`](Load::run).
    pub fn done(&mut self) -> Report {
        loop {
            if let Some(report) = self.read_line() {
                return report;
            }
        }
    }

    /// Waits for the next `report` step of any thread or descendant. Between [`send`](Load::send)
    /// and [`done`](Load::done), call it only if that report comes before the steps are done.
    pub fn next_report(&mut self) -> Report {
        loop {
            if let Some(report) = self.reports.pop_front() {
                return report;
            }
            assert_eq!(self.read_line(), None, "the load was done before it reported");
        }
    }

    /// Lets the load exit, and waits for it. Its descendants go on to the end of their steps.
    pub fn finish(&mut self) -> ExitStatus {
        self.input = None;
        let status = self.child.wait().expect("the load can be waited for");
        if let Some(family) = self.family.take() {
            family.release();
        }
        status
    }

    /// The child itself, say for its stderr if the command piped that. Do not wait for it.
    pub fn child(&mut self) -> &mut Child {
        &mut self.child
    }

    /// Reads one line. A `done` line is returned, and a `report` line is kept for `next_report`.
    fn read_line(&mut self) -> Option<Report> {
        let mut line = String::new();
        let length = self.output.read_line(&mut line).expect("the load's output is text");
        assert!(length > 0, "the load ended without an answer");
        if let Some(report) = Report::parse("report", &line) {
            self.reports.push_back(report);
        }
        Report::parse("done", &line)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        if let Some(family) = self.family.take() {
            family.kill();
            _ = self.child.kill();
            _ = self.child.wait();
        }
    }
}
