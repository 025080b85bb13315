//! Runs one tree of real processes in a cgroup, while a process outside that cgroup measures it.
//!
//! The measuring process is this test binary, run again for the same test, because launching and
//! dropping privilege each affect a whole process. It is never told of the cgroup. This needs root.

#![allow(dead_code, reason = "each test binary uses a part")]

use cpuscope::{By, Counter, ErrorKind, Launcher};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::time::Duration;
use std::{env, fmt, fs};
use tempfile::TempDir;
use workload::{Cgroup, Load, Program, Stolen};

/// Tells a test that it is the measuring process. It holds the interval in milliseconds, and then
/// the PID to attach to, if any.
const ORDER: &str = "CPUSCOPE_TEST_MEASURE";
/// No process of a trial lives longer than this, whatever goes wrong.
const LIMIT: &str = "limit 60000";
/// A group that owns nothing, so that the set-id copy grants nothing.
const UNUSED_GROUP: &str = "65533";

/// How far the truth itself can be off. The root runs for a moment between its report and its move
/// into the cgroup, and the last process can still be exiting when the cgroup is read.
pub const TRUTH_SLACK: Duration = Duration::from_millis(3);

/// How a tree is measured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Mode {
    pub launched: bool,
    pub root: bool,
}

impl Mode {
    pub fn all() -> Vec<Mode> {
        let mut modes = Vec::new();
        for launched in [true, false] {
            modes.push(Mode { launched, root: true });
            modes.push(Mode { launched, root: false });
        }
        modes
    }

    fn user_steps(self) -> &'static str {
        if self.root { "" } else { "user 65534" }
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let start = if self.launched { "launched" } else { "attached" };
        let user = if self.root { "root" } else { "user" };
        f.pad(&format!("{start}-{user}"))
    }
}

/// The steps of processes that are no part of the tree.
#[derive(Clone, Copy, Debug, Default)]
pub struct Neighbours<'a> {
    /// The measuring process takes these first, as a shell might before `exec`.
    pub prelude: &'a str,
    /// Beside an attached tree, with the same user and the same subreaper above it.
    pub stranger: &'a str,
}

/// One reading, as the measuring process printed it.
#[derive(Clone, Debug)]
pub struct Reading {
    pub elapsed: Duration,
    pub cpu_time: Duration,
    pub uncertainty: Duration,
    pub processes: u32,
    pub incomplete_reason: Option<String>,
}

impl Reading {
    fn parse(line: &str) -> Option<Reading> {
        let mut fields = line.strip_prefix("reading\t")?.split('\t');
        let mut number = || fields.next()?.parse::<u64>().ok();
        Some(Reading {
            elapsed: Duration::from_nanos(number()?),
            cpu_time: Duration::from_nanos(number()?),
            uncertainty: Duration::from_nanos(number()?),
            processes: number()? as u32,
            incomplete_reason: fields.next().map(str::to_owned),
        })
    }
}

/// What cpuscope said of a tree, and what the kernel counted.
#[derive(Clone, Debug)]
pub struct Outcome {
    pub readings: Vec<Reading>,
    pub truth: Duration,
    /// The most that a hypervisor can have taken from the machine meanwhile.
    pub stolen: Duration,
}

impl Outcome {
    pub fn total(&self) -> Duration {
        self.readings.iter().map(|reading| reading.cpu_time).sum()
    }

    /// The reasons of the readings that are not complete.
    pub fn reasons(&self) -> Vec<&str> {
        self.readings.iter().filter_map(|reading| reading.incomplete_reason.as_deref()).collect()
    }

    pub fn is_complete(&self) -> bool {
        self.reasons().is_empty()
    }

    pub fn is_over(&self) -> bool {
        self.total() > self.truth + TRUTH_SLACK
    }

    /// Whether more than 2% + 30 ms is missing from the total, beside the time that is `excused`.
    pub fn is_under(&self, excused: Duration) -> bool {
        self.total() + excused + self.truth / 50 + Duration::from_millis(30) < self.truth
    }
}

/// Copies of this test binary that any user can run. A tree can `reexec` them as `plain`, `set-id`
/// and `execute-only`.
pub struct Stage {
    directory: TempDir,
    test_name: String,
}

impl Stage {
    /// Call this first in a test. In the measuring process, it measures and never returns.
    pub fn new() -> Stage {
        if let Ok(order) = env::var(ORDER) {
            measure(&order);
            std::process::exit(0);
        }
        let directory = tempfile::tempdir().unwrap();
        fs::set_permissions(directory.path(), fs::Permissions::from_mode(0o755)).unwrap();
        for (name, mode) in [("plain", "755"), ("set-id", "2755"), ("execute-only", "711")] {
            // A file written by this process could be "busy", if another thread forked meanwhile.
            let mut install = Command::new("install");
            install.args(["-m", mode, "-g", UNUSED_GROUP]).arg(env::current_exe().unwrap());
            assert!(install.arg(directory.path().join(name)).status().unwrap().success());
        }
        // The test harness names each test's thread after the test.
        let test_name = std::thread::current().name().unwrap().to_owned();
        Stage { directory, test_name }
    }

    pub fn executable(&self) -> PathBuf {
        self.directory.path().join("plain")
    }

    /// Measures a tree whose root takes `steps`, until all of it has exited.
    pub fn run(&self, mode: Mode, interval: Duration, steps: &str) -> Outcome {
        self.run_beside(Neighbours::default(), mode, interval, steps)
    }

    pub fn run_beside(
        &self,
        neighbours: Neighbours,
        mode: Mode,
        interval: Duration,
        steps: &str,
    ) -> Outcome {
        let Neighbours { prelude, stranger } = neighbours;
        let cgroup = Cgroup::create();
        let stolen = Stolen::from_now();
        let program = Program::at(&self.executable());
        // The watch on births must be on time to keep its promise, however busy the machine is. A
        // launched tree would inherit the priority, and needs no watch to find its orphans.
        let priority = if mode.launched { "" } else { "nice -15" };
        let setup = format!("{priority} {} {prelude}", mode.user_steps());
        let mut measurer = program.wrap(&setup, self.executable());
        measurer.args(["--exact", &self.test_name, "--include-ignored", "--nocapture", "--quiet"]);

        // Every process gets this pipe as its stderr, so it closes when the last one has exited.
        let (messages, stderr) = std::io::pipe().unwrap();
        let mut messages = BufReader::new(messages).lines().map(Result::unwrap);
        measurer.stderr(stderr.try_clone().unwrap());

        // The root is idle, waiting for its steps, while it is moved into the cgroup.
        let mut attached = None;
        let mut load;
        let mut truth = Duration::ZERO;
        if mode.launched {
            drop(stderr);
            measurer.env(ORDER, interval.as_millis().to_string());
            load = Load::spawn(measurer);
            let root = load.report();
            cgroup.add(root.pid);
            truth += root.cpu;
        } else {
            // Two processes stand above the root, outside the cgroup. One reaps orphans as init
            // does. The other waits for the root and then stays, as a shell does.
            let user = mode.user_steps();
            let shell = "child [ setsid child [ obey ] wait obey ]";
            let above = format!("subreaper child [ setsid {stranger} ] {shell} wait-all");
            let mut command = program.command(&format!("{LIMIT} {user} {above}"));
            command.stderr(stderr);
            load = Load::spawn(command);
            let root = load.report();
            cgroup.add(root.pid);
            measurer.env(ORDER, format!("{} {}", interval.as_millis(), root.pid));
            attached = Some(measurer.stdout(Stdio::null()).spawn().unwrap());
            drop(measurer);
        }
        let greeting = messages.next();
        assert_eq!(greeting, Some("ready".to_owned()), "{mode}");

        load.send(&format!("{steps} exit 0"));
        let reader = std::thread::spawn(move || messages.collect::<Vec<String>>());
        let statuses = [attached.map(|mut child| child.wait().unwrap()), Some(load.finish())];
        let lines = reader.join().unwrap();
        let readings: Option<Vec<_>> = lines.iter().map(|line| Reading::parse(line)).collect();
        let readings = readings.unwrap_or_else(|| panic!("{mode}: {}", lines.join("\n")));
        assert!(statuses.iter().flatten().all(|status| status.success()), "{mode}: {statuses:?}");
        truth += cgroup.cpu_time();
        Outcome { readings, truth, stolen: stolen.so_far() }
    }
}

/// The measuring process. It prints to stderr, since stdin and stdout are a launched root's.
fn measure(order: &str) {
    let mut numbers = order.split(' ').map(|number| number.parse::<u32>().unwrap());
    let interval = Duration::from_millis(numbers.next().unwrap().into());
    let (mut counter, _launched) = match numbers.next() {
        Some(pid) => (Counter::builder(pid).tree(true).by(By::Program).build().unwrap(), None),
        None => {
            let launcher = Launcher::new().by(By::Program).wait_all(true);
            let mut root = Program::new().command(&format!("{LIMIT} obey"));
            let (counter, launched) = launcher.spawn(&mut root).unwrap();
            (counter, Some(launched))
        }
    };
    print_line("ready".to_owned());
    loop {
        let usage = match counter.next_usage(interval) {
            Ok(usage) => usage,
            Err(error) if error.kind() == ErrorKind::Exited => return,
            Err(error) => panic!("{error:?}"),
        };
        let mut line = "reading".to_owned();
        for time in [usage.elapsed(), usage.cpu_time(), usage.uncertainty()] {
            line += &format!("\t{}", time.as_nanos());
        }
        line += &format!("\t{}", usage.processes());
        if !usage.is_complete() {
            line += &format!("\t{}", usage.incomplete_reason().expect("a reason"));
        }
        print_line(line);
    }
}

/// Prints with one write, so that no other process's message lands in the middle.
fn print_line(line: String) {
    std::io::stderr().write_all((line + "\n").as_bytes()).unwrap();
}
