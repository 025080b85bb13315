//! What the tests of real processes share.

#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

use cpuscope::{Counter, CounterBuilder, Error, ErrorKind, Source, Usage};
use std::fmt::Debug;
use std::time::{Duration, Instant};
use workload::{Load, Report};
pub use workload::{Stolen, Truth};

/// Longer than any test, so a wait that returns was ended by something else.
pub const FOREVER: Duration = Duration::from_secs(100);

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Every source of this OS that needs no permission.
pub fn sources() -> Vec<Source> {
    match std::env::consts::OS {
        "linux" => vec![Source::Auto, Source::Clock, Source::Procfs],
        "windows" => vec![Source::Auto, Source::Times, Source::Snapshot],
        _ => vec![Source::Auto],
    }
}

/// A counter whose every `usage` is fresh.
pub fn eager(builder: CounterBuilder) -> Counter {
    builder.min_interval(Duration::ZERO).build().unwrap()
}

/// A fresh reading of an [`eager`] counter, once the clock has moved.
pub fn read(counter: &mut Counter) -> Usage {
    try_read(counter).unwrap()
}

pub fn try_read(counter: &mut Counter) -> Result<Usage, Error> {
    std::thread::sleep(ms(if cfg!(windows) { 20 } else { 1 }));
    counter.usage().map(|usage| usage.expect("the clock has moved"))
}

/// Polls until `has_come` is true, and fails after a minute.
#[track_caller]
pub fn until(what: &str, mut has_come: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_come() {
        assert!(start.elapsed() < Duration::from_secs(60), "waited in vain until {what}");
        std::thread::sleep(ms(5));
    }
}

/// Linux: the state letter of the main thread of `pid`, unless it has been reaped.
pub fn state(pid: u32) -> Option<char> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.chars().next()
}

/// Linux: the step that keeps a load on the first CPU that this process may use.
pub fn pin() -> String {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let allowed = status.split("Cpus_allowed_list:").nth(1).unwrap().trim_start();
    format!("pin {}", allowed.chars().take_while(char::is_ascii_digit).collect::<String>())
}

/// The kernel gives a process's `cutime` and `cstime` in steps of 10 ms each.
pub const CUTIME_ROUNDING: Duration = ms(20);

/// How far a reading may be from the truth. It follows from how the OS keeps time, and not from the
/// reading's own uncertainty, so that an inflated uncertainty cannot loosen a test.
pub fn tolerance(usage: &Usage) -> Duration {
    let longest_tick = ms(10);
    let processes = usage.processes().max(1);
    match usage.source() {
        // Windows charges whole ticks of 15.6 ms, to user and to kernel time.
        _ if cfg!(windows) => ms(32) * processes,
        // `utime` and `stime` come in steps of 10 ms each.
        Source::Procfs => longest_tick + ms(20) * processes,
        _ => longest_tick,
    }
}

/// The same for a tree in which one member reaps children.
pub fn tree_tolerance(usage: &Usage) -> Duration {
    tolerance(usage) + CUTIME_ROUNDING
}

/// Checks that most readings claim an uncertainty of at most the tolerance for each end of their
/// window. A read that was preempted is rightly less certain, so a few may claim more.
#[track_caller]
pub fn check_uncertainty_is_modest(readings: &[Usage], tolerance: fn(&Usage) -> Duration) {
    let modest = readings.iter().filter(|usage| usage.uncertainty() <= 2 * tolerance(usage));
    assert!(2 * modest.count() > readings.len(), "{readings:?}");
}

/// Checks of a reading against the truth. Each checks two things: that the reading is within the
/// tolerance, and that the uncertainty that it claims covers its error.
pub trait CheckUsage: Sized {
    #[track_caller]
    fn check_within(self, tolerance: Duration, usage: &Usage);

    #[track_caller]
    fn check(self, usage: &Usage) {
        self.check_within(tolerance(usage), usage);
    }

    #[track_caller]
    fn check_tree(self, usage: &Usage) {
        self.check_within(tree_tolerance(usage), usage);
    }
}

impl CheckUsage for Truth {
    fn check_within(mut self, tolerance: Duration, usage: &Usage) {
        // The load's own account has the cost of its children's exits, which macOS shows to nobody
        // else. A reading may lack that.
        if cfg!(target_os = "macos") && !usage.is_complete() {
            self.least /= 2;
        }
        self.check_time(usage.cpu_time(), tolerance, usage);
        self.check_time(usage.cpu_time(), usage.uncertainty(), ("its own uncertainty", usage));
    }
}

/// A counter of a load, whose readings come with the truth: the load reports just before and just
/// after each of them.
pub struct Bracket {
    pub counter: Counter,
    around_baseline: [Report; 2],
    with_children: bool,
}

impl Bracket {
    pub fn process(load: &mut Load, builder: CounterBuilder) -> Bracket {
        let before = load.report();
        let counter = eager(builder);
        Bracket { counter, around_baseline: [before, load.report()], with_children: false }
    }

    /// The truth takes in the children that the load has waited for, where the OS keeps those.
    pub fn tree(load: &mut Load, builder: CounterBuilder) -> Bracket {
        Bracket { with_children: cfg!(unix), ..Bracket::process(load, builder.tree(true)) }
    }

    pub fn read(&mut self, load: &mut Load) -> (Usage, Truth) {
        let before = load.report();
        let usage = read(&mut self.counter);
        let around = [before, load.report()];
        let time =
            |report: Report| if self.with_children { report.with_children() } else { report.cpu };
        let [earliest, latest] = std::mem::replace(&mut self.around_baseline, around).map(time);
        (usage, Truth { least: time(around[0]) - latest, most: time(around[1]) - earliest })
    }

    /// Has the load take `steps`, and checks the reading of them.
    #[track_caller]
    pub fn check(&mut self, load: &mut Load, steps: &str) -> Usage {
        load.run(steps);
        let (usage, truth) = self.read(load);
        if self.with_children {
            truth.check_tree(&usage);
        } else {
            truth.check(&usage);
        }
        usage
    }
}

/// The readings of a counter until its target has exited.
pub fn to_the_end(counter: &mut Counter, interval: Duration) -> Vec<Usage> {
    let mut readings = Vec::new();
    loop {
        match counter.next_usage(interval) {
            Ok(usage) => readings.push(usage),
            Err(error) if error.kind() == ErrorKind::Exited => return readings,
            Err(error) => panic!("{error:?}"),
        }
    }
}

pub fn total(readings: &[Usage]) -> Duration {
    readings.iter().map(Usage::cpu_time).sum()
}

/// The time of the rows called `name`, after checking that all the rows add up.
#[track_caller]
pub fn time_of(usage: &Usage, name: Option<&str>) -> Duration {
    let rows = usage.rows();
    assert_eq!(rows.iter().map(|row| row.cpu_time()).sum::<Duration>(), usage.cpu_time());
    rows.iter().filter(|row| row.name() == name).map(|row| row.cpu_time()).sum()
}

/// Checks that `result` is one line of the given kind that holds all of `words`.
#[track_caller]
pub fn fails<T: Debug>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    let message = error.to_string();
    assert_eq!(error.kind(), kind, "{message}");
    assert!(
        !message.contains('\n') && words.iter().all(|word| message.contains(word)),
        "{message}"
    );
}

/// A program name that no other test, in this run or another, uses.
pub fn unique(stem: &str) -> String {
    format!("{stem}-{}", std::process::id())
}
