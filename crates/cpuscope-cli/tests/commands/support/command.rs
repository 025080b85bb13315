//! Building the `cpuscope` command, running it to its end, and checking how it ended.

use serde_json::Value;
use std::process::{Command, Output};
use workload::{Program, Report};

use super::json_lines;

pub const CPUSCOPE: &str = env!("CARGO_BIN_EXE_cpuscope");
pub const NOBODY: &str = "user 65534";

/// `arguments` are split at spaces. Add one that may hold a space with `arg`.
pub fn cpuscope(arguments: &str) -> Command {
    with(workload::command_for(CPUSCOPE), arguments)
}

/// `cpuscope` after the `steps` of a load, such as `refuse perf`.
pub fn cpuscope_after(steps: &str, arguments: &str) -> Command {
    with(Program::new().wrap(steps, CPUSCOPE), arguments)
}

/// `cpuscope` as a user who may not be able to reach the build directory. It needs root.
pub fn cpuscope_as_nobody(arguments: &str) -> Command {
    let mut command = with(Program::new().wrap(NOBODY, "/proc/self/fd/0"), arguments);
    command.stdin(std::fs::File::open(CPUSCOPE).unwrap());
    command
}

/// `cpuscope` after a shell's `prelude`, such as `ulimit -n 64`.
pub fn cpuscope_in_shell(prelude: &str, arguments: &str) -> Command {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("{prelude}; exec \"$0\" \"$@\""), CPUSCOPE]);
    with(shell, arguments)
}

fn with(mut command: Command, arguments: &str) -> Command {
    command.args(arguments.split_whitespace());
    command.env_remove("NO_COLOR").env_remove("CLICOLOR_FORCE").env_remove("CLICOLOR");
    command
}

#[derive(Debug)]
pub struct Outcome {
    pub status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Outcome {
    fn from(output: Output) -> Outcome {
        let text = |bytes| String::from_utf8(bytes).expect("cpuscope prints UTF-8");
        let (stdout, stderr) = (text(output.stdout), text(output.stderr));
        Outcome { status: output.status.code(), stdout, stderr }
    }
}

/// The exit status, stdout and stderr of a command that no signal ends.
pub fn outcome(command: &mut Command) -> (i32, String, String) {
    let Outcome { status, stdout, stderr } = command.finish();
    (status.unwrap(), stdout, stderr)
}

pub trait Finish {
    fn finish(&mut self) -> Outcome;

    /// Appends the load that takes `steps` as the command to run.
    fn launching(&mut self, steps: &str) -> Outcome;
}

impl Finish for Command {
    fn finish(&mut self) -> Outcome {
        Outcome::from(self.output().unwrap())
    }

    fn launching(&mut self, steps: &str) -> Outcome {
        self.arg("--").args(Program::new().args(steps)).finish()
    }
}

impl Outcome {
    #[track_caller]
    pub fn exits(self, status: i32) -> Outcome {
        assert_eq!(self.status, Some(status), "{self:?}");
        self
    }

    /// The stdout of a success that had nothing to say on stderr.
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!((self.status, self.stderr.as_str()), (Some(0), ""));
        self.stdout
    }

    /// The lines of a successful `report --format json`.
    #[track_caller]
    pub fn summaries(self) -> Vec<Value> {
        json_lines(&self.ok())
    }

    /// One line on stderr that holds all of `words`, and no number on stdout.
    #[track_caller]
    pub fn refuses(self, status: i32, words: &[&str]) {
        let one_line = self.stdout.is_empty() && self.stderr.lines().count() == 1;
        assert!(one_line, "{self:?}");
        self.exits(status).says(words);
    }

    #[track_caller]
    pub fn says(self, words: &[&str]) -> Outcome {
        assert!(words.iter().all(|word| self.stderr.contains(word)), "no {words:?} in {self:?}");
        self
    }

    pub fn lines(&self) -> Vec<Value> {
        json_lines(&self.stdout)
    }

    /// The only line of a successful `get --format json`.
    #[track_caller]
    pub fn reading(self) -> Value {
        let outcome = self.exits(0);
        let [reading] = &outcome.lines()[..] else { panic!("{outcome:?}") };
        assert_eq!(reading["type"], "reading");
        reading.clone()
    }

    /// The summary of `run --format json`.
    #[track_caller]
    pub fn summary(&self) -> Value {
        let line = self.stderr.lines().find(|line| line.starts_with('{'));
        let summary: Value = serde_json::from_str(line.expect(&self.stderr)).unwrap();
        assert_eq!(summary["type"], "summary");
        summary
    }

    pub fn reports(&self) -> Vec<Report> {
        Report::all_in(&self.stdout)
    }
}
