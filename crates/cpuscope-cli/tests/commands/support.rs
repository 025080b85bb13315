//! Running `cpuscope` and reading what it prints.

#![allow(dead_code, reason = "some of it serves only the tests of one OS")]

#[cfg(target_os = "linux")]
pub use crate::truth::{Stolen, pin, state, until};
pub use crate::truth::{Truth, ms, sources, unique};
use serde_json::Value;
use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::Duration;
use workload::{Load, Program, Report};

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

pub trait Finish {
    fn finish(&mut self) -> Outcome;

    /// Appends the load that takes `steps` as the command to run.
    fn launching(&mut self, steps: &str) -> Outcome;
}

impl Finish for Command {
    fn finish(&mut self) -> Outcome {
        let output = self.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).expect("cpuscope prints UTF-8");
        let (stdout, stderr) = (text(output.stdout), text(output.stderr));
        Outcome { status: output.status.code(), stdout, stderr }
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

pub fn json_lines(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).expect(line)).collect()
}

pub fn csv_rows(text: &str) -> Vec<HashMap<String, String>> {
    csv::Reader::from_reader(text.as_bytes()).deserialize().map(Result::unwrap).collect()
}

#[track_caller]
pub fn number(line: &Value, key: &str) -> f64 {
    line[key].as_f64().unwrap_or_else(|| panic!("no {key} in {line}"))
}

#[track_caller]
pub fn seconds(line: &Value, key: &str) -> Duration {
    Duration::from_secs_f64(number(line, key))
}

/// The time of the rows called `name`, after checking that all the rows add up.
#[track_caller]
pub fn time_of(line: &Value, name: impl Into<Value>) -> Duration {
    let (rows, name) = (line["by"].as_array().unwrap(), name.into());
    let sum: f64 = rows.iter().map(|row| number(row, "cpu_s")).sum();
    assert!((sum - number(line, "cpu_s")).abs() <= 1e-6 * (rows.len() + 1) as f64, "{line}");
    rows.iter().filter(|row| row["name"] == name).map(|row| seconds(row, "cpu_s")).sum()
}

/// Checks a reading of a load with `spinners`, which `get` takes.
#[track_caller]
pub fn true_reading(load: &mut Load, spinners: u32, get: impl FnOnce() -> Value) -> Value {
    let before = load.report();
    let reading = get();
    let truth = Truth::of_spinners(before, load.report(), seconds(&reading, "window_s"), spinners);
    truth.check_time(seconds(&reading, "cpu_s"), seconds(&reading, "uncertainty_s"), &reading);
    assert!(spinners == 0 || number(&reading, "cpu_s") > 0.0, "{reading}");
    reading
}

/// Checks that no reading is more than the CPUs can give, and that together they are the truth.
#[track_caller]
pub fn check_total(readings: &[Value], truth: Truth) {
    let (mut total, mut doubts) = (Duration::ZERO, Vec::new());
    for reading in readings {
        let (cpu, doubt) = (seconds(reading, "cpu_s"), seconds(reading, "uncertainty_s"));
        let most = seconds(reading, "window_s") * cpuscope::cpu_count() + doubt;
        assert!(cpu <= most + Duration::from_micros(10), "{reading}");
        total += cpu;
        doubts.push(doubt);
    }
    // What one reading gains, its neighbour loses. So the total is off only at its two ends.
    let doubt = doubts.into_iter().max().expect("a reading").min(ms(25)) * 2;
    truth.check_time(total, doubt, readings.last());
}

/// A running `watch --format json`. It is killed when dropped.
pub struct Watch {
    child: Child,
    output: BufReader<ChildStdout>,
    pub start: Value,
    pub events: Vec<Value>,
}

impl Watch {
    /// Returns once the baseline has been taken.
    pub fn start(command: &mut Command) -> Watch {
        command.args(["--format", "json"]);
        // So that it ends by itself whatever becomes of the test.
        if !command.get_args().any(|argument| argument == "--duration") {
            command.args(["--duration", "2m"]);
        }
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let mut watch = Watch { child, output, start: Value::Null, events: Vec::new() };
        watch.start = watch.line();
        assert_eq!(watch.start["type"], "start");
        watch
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn line(&mut self) -> Value {
        let mut line = String::new();
        if self.output.read_line(&mut line).unwrap() == 0 {
            panic!("the watch ended early: {:?}", self.finish());
        }
        serde_json::from_str(&line).expect(&line)
    }

    pub fn reading(&mut self) -> Value {
        loop {
            match self.line() {
                line if line["type"] == "reading" => return line,
                line => self.events.push(line),
            }
        }
    }

    /// The readings so far, up to one whose whole window comes after this call.
    pub fn catch_up(&mut self) -> Vec<Value> {
        let now = jiff::Timestamp::now();
        let is_later = |reading: &Value| {
            reading["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap() > now
        };
        let mut readings = vec![self.reading()];
        while !readings.last().is_some_and(is_later) {
            readings.push(self.reading());
        }
        readings.push(self.reading());
        readings
    }

    /// Waits for the end, and returns what has not been read.
    pub fn finish(&mut self) -> Outcome {
        let (mut stdout, mut stderr) = (String::new(), String::new());
        self.output.read_to_string(&mut stdout).unwrap();
        self.child.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
        Outcome { status: self.child.wait().unwrap().code(), stdout, stderr }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}

/// A watch of a load, whose readings come with the truth about it and the children it waited for.
pub struct Watched {
    pub watch: Watch,
    around_baseline: [Report; 2],
}

impl Watched {
    pub fn start(load: &mut Load, command: &mut Command) -> Watched {
        let before = load.report();
        let watch = Watch::start(command);
        Watched { watch, around_baseline: [before, load.report()] }
    }

    pub fn catch_up(&mut self, load: &mut Load) -> (Vec<Value>, Truth) {
        let before = load.report();
        let readings = self.watch.catch_up();
        let around = [before, load.report()];
        let time = |report: Report| report.cpu + report.children.unwrap_or_default();
        let [earliest, latest] = std::mem::replace(&mut self.around_baseline, around).map(time);
        (readings, Truth { least: time(around[0]) - latest, most: time(around[1]) - earliest })
    }

    /// Has the load take `steps`, and checks the readings up to their end.
    #[track_caller]
    pub fn check(&mut self, load: &mut Load, steps: &str) -> Vec<Value> {
        load.run(steps);
        let (readings, truth) = self.catch_up(load);
        check_total(&readings, truth);
        readings
    }
}

/// Signals a child that has not been waited for.
#[cfg(unix)]
#[allow(unsafe_code)]
pub fn signal(child: u32, signal: libc::c_int) {
    // SAFETY: takes only numbers.
    assert_eq!(unsafe { libc::kill(child as libc::pid_t, signal) }, 0);
}

/// Runs the calling test again as PID 1 of new PID and mount namespaces, and `test` only there.
/// It can then choose PIDs and change `/proc` without touching the machine's.
#[cfg(target_os = "linux")]
pub fn in_own_namespaces<Test: FnOnce()>(test: Test) {
    const INSIDE: &str = "CPUSCOPE_TEST_INSIDE_NAMESPACES";
    if std::env::var_os(INSIDE).is_some() {
        assert_eq!(std::process::id(), 1);
        return test();
    }
    let path = std::any::type_name::<Test>().trim_end_matches("::{{closure}}");
    let mut unshare = Command::new("unshare");
    unshare.args(["--pid", "--kill-child", "--mount-proc"]).arg(std::env::current_exe().unwrap());
    unshare.args(["--ignored", "--exact", path.split_once("::").unwrap().1]).env(INSIDE, "1");
    let Outcome { status, stdout, stderr } = unshare.finish();
    assert!(status == Some(0) && stdout.contains(" 1 passed"), "{stdout}{stderr}");
}

/// Within [`in_own_namespaces`]: makes the next process take the first free PID from `pid` on.
#[cfg(target_os = "linux")]
pub fn give_out_next(pid: u32) {
    assert_eq!(std::process::id(), 1, "the machine's own PIDs are not for tests to choose");
    std::fs::write("/proc/sys/kernel/ns_last_pid", (pid - 1).to_string()).unwrap();
}
