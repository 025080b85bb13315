//! What a load says about itself.

use crate::os;
use std::time::Duration;

/// A process's own account of its CPU time since it started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Report {
    pub pid: u32,
    /// The monotonic clock, which all processes share.
    pub at: Duration,
    /// The time of all its threads, exited ones too.
    pub cpu: Duration,
    pub user: Duration,
    pub system: Duration,
    /// The time of the descendants that were waited for. Windows does not keep it.
    pub children: Option<Duration>,
}

impl Report {
    /// The report of the calling process.
    pub fn own() -> Report {
        let (user, system, children) = os::accounts();
        let (at, cpu) = (os::monotonic(), os::process_cpu());
        Report { pid: std::process::id(), at, cpu, user, system, children }
    }

    /// Its own time and that of the descendants that were waited for: what `wait4` would give.
    pub fn with_children(&self) -> Duration {
        self.cpu + self.children.expect("this OS keeps no account of children")
    }

    /// The `report` lines in a load's output. Other lines are passed over.
    pub fn all_in(output: impl AsRef<[u8]>) -> Vec<Report> {
        let text = String::from_utf8_lossy(output.as_ref());
        text.lines().filter_map(|line| Report::parse("report", line)).collect()
    }

    pub(crate) fn parse(kind: &str, line: &str) -> Option<Report> {
        let pairs = line.strip_prefix(kind)?;
        let number = |key: &str| -> Option<u64> {
            pairs.split_whitespace().find_map(|pair| pair.strip_prefix(key))?.parse().ok()
        };
        let time = |key: &str| number(key).map(Duration::from_nanos);
        Some(Report {
            pid: number("pid=")?.try_into().ok()?,
            at: time("at_ns=")?,
            cpu: time("cpu_ns=")?,
            user: time("user_ns=")?,
            system: time("system_ns=")?,
            children: time("children_ns="),
        })
    }

    pub(crate) fn line(&self, kind: &str) -> String {
        let [at, cpu, user, system] =
            [self.at, self.cpu, self.user, self.system].map(|time| time.as_nanos());
        let children = self.children.map(|time| format!(" children_ns={}", time.as_nanos()));
        format!(
            "{kind} pid={} at_ns={at} cpu_ns={cpu} user_ns={user} system_ns={system}{}\n",
            self.pid,
            children.unwrap_or_default()
        )
    }
}
