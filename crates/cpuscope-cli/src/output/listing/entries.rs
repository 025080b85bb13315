//! A reading of every process, taken apart into the rows of `top`.

use std::collections::HashMap;
use std::time::Duration;

use cpuscope::Usage;

use crate::text;

/// Stands for the user of a program whose processes belong to more than one.
const SEVERAL_USERS: &str = "(several)";

/// The name of the row for time that the kernel counted, and no process that we can see has.
const ELSEWHERE: &str = "(interrupts and unseen processes)";

/// What one row stands for. The rows of processes, and those of programs, add up to the machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Process,
    /// A process with its descendants, so that the same time is in several rows.
    Tree,
    Program,
}

impl Grouping {
    /// Whether a row can have several processes, whose resident memory is then summed.
    pub fn sums_processes(self) -> bool {
        self != Grouping::Process
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    /// `None` for a program, and for time used [elsewhere](elsewhere_s).
    pub pid: Option<u32>,
    pub name: String,
    /// Whether the time is that of exited children, which the process or program has reaped.
    pub is_of_children: bool,
    /// Whether an earlier row with this PID was another process's.
    pub is_new: bool,
    pub user: Option<String>,
    /// The arguments, joined by spaces.
    pub command: Option<String>,
    pub percent_of_core: f64,
    pub complete: bool,
    pub is_estimate: bool,
    pub rss_bytes: Option<u64>,
    pub processes: u32,
}

impl Entry {
    fn of(usage: &Usage) -> Entry {
        let arguments = usage.command().filter(|arguments| !arguments.is_empty());
        Entry {
            pid: usage.pid(),
            name: usage.name().unwrap_or_default().to_owned(),
            is_of_children: false,
            is_new: usage.is_new(),
            user: usage.user().map(String::from),
            command: arguments.map(|arguments| arguments.join(" ")),
            percent_of_core: usage.percent_of_core(),
            complete: usage.is_complete(),
            is_estimate: false,
            rss_bytes: usage.rss_bytes(),
            processes: usage.processes(),
        }
    }

    /// The row of the children of `parent` that exited. They may have been another user's.
    fn of_children(parent: &Usage, time: Duration) -> Entry {
        Entry {
            pid: parent.pid(),
            name: parent.name().unwrap_or_default().to_owned(),
            is_of_children: true,
            is_new: parent.is_new(),
            percent_of_core: parent.percent_of_core_for(time),
            complete: true,
            ..Entry::default()
        }
    }

    /// The name to show, not yet made printable.
    pub fn label(&self) -> String {
        if self.is_of_children { format!("(children of {})", self.name) } else { self.name.clone() }
    }

    /// Its use of `cpus` CPUs, with the mark of an estimate or a lower bound.
    pub fn percent_of(&self, cpus: f64) -> String {
        percent(self.percent_of_core / cpus, self.complete, self.is_estimate)
    }

    pub fn memory(&self) -> String {
        self.rss_bytes.map_or_else(|| "-".into(), text::bytes)
    }

    fn add(&mut self, other: &Entry) {
        self.percent_of_core += other.percent_of_core;
        self.complete &= other.complete;
        self.processes += other.processes;
        self.rss_bytes = self.rss_bytes.zip(other.rss_bytes).map(|(ours, theirs)| ours + theirs);
        if self.user != other.user {
            self.user = Some(SEVERAL_USERS.into());
        }
    }
}

fn percent(value: f64, is_complete: bool, is_estimate: bool) -> String {
    let sign = if is_estimate && is_complete { "~" } else { "" };
    format!("{sign}{}", text::percent_or_more(value, is_complete))
}

/// The seconds for which the machine was busy beyond its visible processes: with interrupts, or
/// with processes that are hidden or outside this container. `None` if there is no sign of any.
pub fn elsewhere_s(everyone: &Usage) -> Option<f64> {
    let machine_s = everyone.machine_time()?.as_secs_f64();
    excess_beyond_noise(machine_s, everyone.cpu_time().as_secs_f64())
}

/// The kernel samples the machine's account at each tick, so its error grows with the root of the
/// time. With a tick of 4 ms this allows three standard deviations, and the rounding to 10 ms.
fn excess_beyond_noise(machine_s: f64, processes_s: f64) -> Option<f64> {
    let noise_s = 0.2 * machine_s.sqrt() + 0.02;
    let excess_s = machine_s - processes_s;
    if excess_s > noise_s { Some(excess_s) } else { None }
}

fn percent_of_core_elsewhere(everyone: &Usage) -> Option<f64> {
    Some(100.0 * elsewhere_s(everyone)? / everyone.elapsed().as_secs_f64())
}

/// A row for each process, and one for the exited children of each that had any.
pub fn of_processes(everyone: &Usage) -> Vec<Entry> {
    let mut entries = Vec::with_capacity(everyone.processes() as usize);
    for process in everyone.each_process() {
        entries.push(Entry::of(&process));
        if let Some(time) = process.exited_children_time().filter(|time| !time.is_zero()) {
            entries.push(Entry::of_children(&process, time));
        }
    }
    if let Some(percent_of_core) = percent_of_core_elsewhere(everyone) {
        let name = ELSEWHERE.into();
        entries.push(Entry {
            name,
            percent_of_core,
            complete: true,
            is_estimate: true,
            ..Entry::default()
        });
    }
    entries
}

pub fn of_trees(everyone: &Usage) -> Vec<Entry> {
    everyone.each_tree().map(|tree| Entry::of(&tree)).collect()
}

/// Sums the rows of processes by name, in the order in which the names first come.
pub fn of_programs(processes: &[Entry]) -> Vec<Entry> {
    let mut programs: Vec<Entry> = Vec::new();
    let mut places: HashMap<(&str, bool), usize> = HashMap::new();
    for process in processes {
        let key = (process.name.as_str(), process.is_of_children);
        if let Some(&place) = places.get(&key) {
            programs[place].add(process);
        } else {
            places.insert(key, programs.len());
            programs.push(Entry { pid: None, command: None, is_new: false, ..process.clone() });
        }
    }
    programs
}

/// What the whole machine used.
#[derive(Clone, Debug, Default)]
pub struct Total {
    pub processes: u32,
    pub percent_of_core: f64,
    pub is_estimate: bool,
    pub incomplete_reason: Option<String>,
}

impl Total {
    pub fn of(everyone: &Usage) -> Total {
        let elsewhere = percent_of_core_elsewhere(everyone);
        Total {
            processes: everyone.processes(),
            percent_of_core: everyone.percent_of_core() + elsewhere.unwrap_or(0.0),
            is_estimate: elsewhere.is_some(),
            incomplete_reason: everyone.incomplete_reason().map(String::from),
        }
    }

    /// `212 processes`, `90.4% of a core` and `45.2% of the machine`.
    pub fn phrases(&self, cpus: f64) -> [String; 3] {
        let is_complete = self.incomplete_reason.is_none();
        let percent_of =
            |cpus: f64| percent(self.percent_of_core / cpus, is_complete, self.is_estimate);
        [
            format!("{} processes", text::count(self.processes.into())),
            format!("{} of a core", percent_of(1.0)),
            format!("{} of the machine", percent_of(cpus)),
        ]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_noise_of_the_kernels_account_is_not_taken_for_unseen_processes() {
        let excesses = [(0.02, 0.0), (1.0, 0.9), (1.0, 1.1), (1.0, 0.25)]
            .map(|(machine_s, processes_s)| excess_beyond_noise(machine_s, processes_s));
        assert_eq!(excesses, [None, None, None, Some(0.75)]);
    }

    #[test]
    fn a_program_sums_its_processes_and_keeps_their_exited_children_apart() {
        let process = |pid, name: &str, user: &str, percent_of_core| Entry {
            pid: Some(pid),
            name: name.into(),
            user: Some(user.into()),
            command: Some("secret".into()),
            percent_of_core,
            complete: true,
            rss_bytes: Some(100),
            processes: 1,
            ..Entry::default()
        };
        let programs = of_programs(&[
            process(1, "nginx", "root", 1.0),
            Entry { is_of_children: true, ..process(1, "nginx", "root", 30.0) },
            process(2, "sh", "ann", 5.0),
            Entry { complete: false, ..process(3, "nginx", "www", 20.0) },
        ]);
        let [nginx, children, sh] = &programs[..] else { panic!("{programs:?}") };
        assert_eq!((nginx.percent_of_core, nginx.processes, nginx.complete), (21.0, 2, false));
        assert_eq!((nginx.rss_bytes, nginx.user.as_deref()), (Some(200), Some(SEVERAL_USERS)));
        assert_eq!(
            (children.label().as_str(), children.percent_of_core),
            ("(children of nginx)", 30.0)
        );
        assert_eq!((sh.pid, &sh.command, sh.user.as_deref()), (None, &None, Some("ann")));
    }
}
