//! What the tests of real processes share: the truth about a load, as bounds that hold however
//! busy the machine is.

#![allow(dead_code, reason = "each test binary uses a part")]

use cpuscope::{Counter, CounterBuilder, Error, ErrorKind, Source, Usage};
use std::fmt::Debug;
use std::time::{Duration, Instant};
use workload::{Load, Report};

/// Longer than any test, so a wait that returns was ended by something else.
pub const FOREVER: Duration = Duration::from_secs(100);

/// How far a load's own report can be behind for each of its other threads that is running.
const REPORT_LAG: Duration = ms(if cfg!(windows) { 20 } else { 10 });

pub const fn ms(milliseconds: u64) -> Duration {
    Duration::from_millis(milliseconds)
}

/// Every source of this OS that needs no permission.
pub fn sources() -> Vec<Source> {
    let stock_wine = std::env::var_os("CROSS_WINE_STOCK").is_some();
    match std::env::consts::OS {
        "linux" => vec![Source::Auto, Source::Clock, Source::Procfs],
        "windows" if stock_wine => vec![Source::Auto, Source::Snapshot],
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

/// Waits for something that must come, but of which there is no notice.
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

/// The least and the most CPU time that can have been used.
#[derive(Clone, Copy, Debug, Default)]
pub struct Truth {
    pub least: Duration,
    pub most: Duration,
}

impl Truth {
    /// Of a window `elapsed` long that lies between two reports of a load with `spinners`.
    pub fn of_spinners(before: Report, after: Report, elapsed: Duration, spinners: u32) -> Truth {
        let (used, lag) = (after.cpu - before.cpu, REPORT_LAG * spinners);
        let outside = (after.at - before.at).saturating_sub(elapsed);
        Truth { least: used.saturating_sub(outside * (spinners + 1) + lag), most: used + lag }
    }

    /// Adds a process that reported just before it went to sleep or exited.
    pub fn and(self, report: Report) -> Truth {
        let afterwards = ms(if cfg!(windows) { 60 } else { 10 });
        Truth { least: self.least + report.cpu, most: self.most + report.cpu + afterwards }
    }

    #[track_caller]
    pub fn check(self, usage: &Usage) {
        self.check_time(usage.cpu_time(), usage.uncertainty(), usage);
    }

    #[track_caller]
    pub fn check_time(self, time: Duration, uncertainty: Duration, context: impl Debug) {
        let agrees = time + uncertainty >= self.least && time <= self.most + uncertainty;
        assert!(agrees, "{time:?} ± {uncertainty:?} is not within {self:?}: {context:?}");
    }
}

/// The time for which a hypervisor has taken this machine's CPUs away. perf counts it as used,
/// and of a process that the kernel has kept no account of, perf's count is all there is.
#[derive(Clone, Copy)]
pub struct Stolen(Duration);

impl Stolen {
    pub fn from_now() -> Stolen {
        let stat = std::fs::read_to_string("/proc/stat").unwrap_or_default();
        let ticks = stat.split_whitespace().nth(8).and_then(|ticks| ticks.parse().ok());
        Stolen(ms(10 * ticks.unwrap_or(0)))
    }

    pub fn so_far(self) -> Duration {
        Stolen::from_now().0 - self.0 + ms(10)
    }

    pub fn allow(self, truth: Truth) -> Truth {
        Truth { most: truth.most + self.so_far(), ..truth }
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
        truth.check(&usage);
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
