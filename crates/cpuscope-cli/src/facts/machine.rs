//! Every process or unit of the machine, grouped once for the screen, text, JSON, CSV and recordings.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::path::PathBuf;

use cpuscope::{Quantity, Usage};

use super::figure::Figure;
use crate::record::{Row, RowKind, bounded_name};

/// Stands for the user or the unit of a program whose processes belong to more than one.
const SEVERAL: &str = "(several)";

/// A row under this many cores tells nothing, so a brief list and a recording fold it away.
pub const TINY_CORES: f64 = 0.001;

/// A difference of totals that is smaller than this comes from rounding.
const ROUNDING_S: f64 = 1e-6;

/// What one entry stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    Process,
    /// A process with its descendants, so that the same time is in several entries.
    Tree,
    Program,
    /// A systemd unit, a container or another cgroup. These come from a reading by unit.
    Unit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Order {
    /// CPU use in the latest interval
    #[default]
    Cpu,
    /// Resident memory
    Memory,
    /// CPU time used so far
    Time,
}

impl Order {
    pub fn size_of(self, entry: &Entry) -> f64 {
        match self {
            Order::Cpu => entry.cpu_s,
            Order::Memory => entry.memory_bytes().unwrap_or(0) as f64,
            Order::Time => entry.lifetime_cpu_s.unwrap_or(0.0),
        }
    }

    /// Puts the larger entry first. In a tie a tree comes before the trees within it, so a list
    /// that is cut short still has the ancestors of all its entries.
    pub fn compare(self, a: &Entry, b: &Entry) -> Ordering {
        self.size_of(b).total_cmp(&self.size_of(a)).then(b.processes.cmp(&a.processes))
    }
}

/// What the cgroup of a unit tells, besides its CPU time.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Account {
    pub directory: PathBuf,
    pub limit_cores: Option<f64>,
    pub quota_cores: Option<f64>,
    pub throttled_s: Option<f64>,
    pub pressure_s: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub memory_limit_bytes: Option<u64>,
}

impl Account {
    fn of(unit: &Usage) -> Option<Box<Account>> {
        Some(Box::new(Account {
            directory: unit.cgroup()?.to_owned(),
            limit_cores: unit.limit_cores(),
            quota_cores: unit.quota_cores(),
            throttled_s: unit.throttled_time().map(|time| time.as_secs_f64()),
            pressure_s: unit.pressure_time().map(|time| time.as_secs_f64()),
            memory_bytes: unit.quantity(Quantity::CgroupMemory),
            memory_limit_bytes: unit.quantity(Quantity::MemoryLimit),
        }))
    }
}

/// A process, a tree, a program or a unit in one interval, or some time that belongs to none of them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Entry {
    pub kind: RowKind,
    /// `None` for a program. An entry of exited children has the PID and name of their parent.
    pub pid: Option<u32>,
    pub parent_pid: Option<u32>,
    pub name: String,
    pub user: Option<String>,
    /// The unit or container that a process or a program belongs to.
    pub unit: Option<String>,
    /// Only for an entry that is itself a unit.
    pub account: Option<Box<Account>>,
    /// The arguments, joined by spaces.
    pub command: Option<String>,
    pub processes: u32,
    /// How many of the processes were not in the previous list, even if their PIDs were.
    pub started: u32,
    pub window_s: f64,
    pub cpu_s: f64,
    pub system_s: f64,
    pub uncertainty_s: f64,
    /// The time of children that it reaped, which `cpu_s` leaves out.
    pub exited_children_s: f64,
    pub lifetime_cpu_s: Option<f64>,
    pub rss_bytes: Option<u64>,
    pub incomplete_reason: Option<String>,
}

impl Entry {
    fn of(usage: &Usage) -> Entry {
        let arguments = usage.command().filter(|arguments| !arguments.is_empty());
        Entry {
            kind: RowKind::Named,
            pid: usage.pid(),
            parent_pid: usage.parent_pid(),
            name: bounded_name(usage.name().unwrap_or_default()),
            user: usage.user().map(String::from),
            unit: usage.read_unit(),
            account: Account::of(usage),
            command: arguments.map(|arguments| arguments.join(" ")),
            processes: usage.processes(),
            started: usage.is_new().into(),
            window_s: usage.elapsed().as_secs_f64(),
            cpu_s: usage.cpu_time().as_secs_f64(),
            system_s: usage.system_time().as_secs_f64(),
            uncertainty_s: usage.uncertainty().as_secs_f64(),
            exited_children_s: usage.exited_children_time().unwrap_or_default().as_secs_f64(),
            lifetime_cpu_s: usage.lifetime_cpu_time().map(|time| time.as_secs_f64()),
            rss_bytes: usage.rss_bytes(),
            incomplete_reason: usage.incomplete_reason().map(String::from),
        }
    }

    /// The entry of the children that this one reaped. They may have been another user's.
    fn of_its_children(&self) -> Entry {
        Entry {
            kind: RowKind::Children,
            pid: self.pid,
            name: self.name.clone(),
            unit: self.unit.clone(),
            account: self.account.clone(),
            window_s: self.window_s,
            cpu_s: self.exited_children_s,
            ..Entry::default()
        }
    }

    /// The name to show, not yet made printable.
    pub fn label(&self) -> String {
        match self.kind {
            RowKind::Children => children_label(&self.name),
            RowKind::Unattributed => "(interrupts and unseen processes)".to_owned(),
            RowKind::Named | RowKind::Others => self.name.clone(),
        }
    }

    /// A name that tells a program from the same one in another container.
    pub fn distinct_name(&self) -> String {
        match self.pid {
            Some(_) => self.name.clone(),
            None => program_name(&self.name, self.unit.as_deref()),
        }
    }

    pub fn memory_bytes(&self) -> Option<u64> {
        self.account.as_ref().map_or(self.rss_bytes, |account| account.memory_bytes)
    }

    /// Its name and time, as a row of a breakdown.
    pub fn to_row(&self) -> Row {
        let name = self.distinct_name();
        let name = if self.kind == RowKind::Children { children_label(&name) } else { name };
        Row { cpu_s: self.cpu_s, ..Row::new(self.kind, &name) }
    }

    /// Its CPU use in percent of core.
    pub fn rate(&self) -> Figure {
        Figure::percent(100.0 * self.cpu_s / self.window_s)
            .give_or_take(100.0 * self.uncertainty_s / self.window_s)
            .at_least_unless(self.incomplete_reason.is_none())
    }

    /// Adds another entry of the list whose total is `total`.
    pub fn add(&mut self, other: &Entry, total: &Entry) {
        // Only a process that is on a CPU has a stale clock, so however many entries are summed,
        // they are no less certain than the total.
        let most_s = total.uncertainty_s.max(self.uncertainty_s).max(other.uncertainty_s);
        if other.cpu_s > 0.0 {
            self.uncertainty_s = most_s.min(self.uncertainty_s + other.uncertainty_s);
        }
        self.cpu_s += other.cpu_s;
        self.system_s += other.system_s;
        self.exited_children_s += other.exited_children_s;
        self.processes += other.processes;
        self.started += other.started;
        self.lifetime_cpu_s = self.lifetime_cpu_s.zip(other.lifetime_cpu_s).map(|(a, b)| a + b);
        // A process that is exiting has no memory to read, which must not blank its program's.
        if let Some(bytes) = other.rss_bytes {
            *self.rss_bytes.get_or_insert(0) += bytes;
        }
        if self.user != other.user {
            self.user = Some(SEVERAL.into());
        }
        if self.unit != other.unit {
            self.unit = Some(SEVERAL.into());
        }
        if self.incomplete_reason.is_none() {
            self.incomplete_reason.clone_from(&other.incomplete_reason);
        }
    }
}

/// One list of `top`.
#[derive(Clone, Debug)]
pub struct Machine {
    /// What the whole machine used.
    pub total: Entry,
    /// The processes, trees, programs or units, in no order.
    pub entries: Vec<Entry>,
    /// The part of the total that no visible process used.
    unseen: Option<Entry>,
}

impl Machine {
    /// `everyone` is a reading of every process, which for units must be one by unit.
    pub fn of(everyone: &Usage, grouping: Grouping) -> Machine {
        Machine::new(everyone, grouping, true)
    }

    /// Has no entries for processes that used no time. Nearly all are such, so it is much cheaper.
    pub fn without_idle(everyone: &Usage, grouping: Grouping) -> Machine {
        Machine::new(everyone, grouping, false)
    }

    fn new(everyone: &Usage, grouping: Grouping, keeps_idle: bool) -> Machine {
        let mut total = Entry::of(everyone);
        // A program's idle processes count towards its memory, so none is left out.
        let keeps_idle = keeps_idle || grouping == Grouping::Program;
        let is_wanted = |usage: &Usage| keeps_idle || is_busy(usage);
        let entry = |usage: Usage| Entry::of(&usage);
        let entries = match grouping {
            Grouping::Process => everyone.each_process().take_while(is_wanted).map(entry).collect(),
            Grouping::Tree => everyone.each_tree().take_while(is_wanted).map(entry).collect(),
            Grouping::Program => programs_of(everyone.each_process().map(entry), &total),
            Grouping::Unit => everyone.each_unit().map(unit_entry).collect(),
        };
        let processes_s = total.cpu_s;
        if let Some(machine) = everyone.machine_time() {
            raise_to_kernels_account(&mut total, machine.as_secs_f64());
        }
        let unseen = if grouping == Grouping::Tree {
            // Trees overlap, so their sum is no measure of what was seen.
            remainder(&total, &[Entry { cpu_s: processes_s, ..Entry::default() }])
        } else {
            remainder(&total, &entries)
        };
        Machine { total, entries, unseen }
    }

    /// The entries, and then the time that they leave out: that of exited children, and that of
    /// no visible process. Unless they are trees, these rows add up to the total.
    pub fn into_rows(self) -> Vec<Entry> {
        let mut rows = self.entries;
        let parents = rows.iter().filter(|entry| entry.exited_children_s > 0.0);
        let children: Vec<Entry> = parents.map(Entry::of_its_children).collect();
        rows.extend(children);
        rows.extend(self.unseen);
        rows
    }
}

/// A slice has no time but that of its units that have ended, so it is listed as those.
fn unit_entry(unit: Usage) -> Entry {
    let entry = Entry::of(&unit);
    if unit.exited_children_time().is_some() { entry.of_its_children() } else { entry }
}

/// The name of a program, with its container if `unit` is one. Two containers often run programs
/// of the same name that have nothing to do with each other.
pub fn program_name(name: &str, unit: Option<&str>) -> String {
    match unit.filter(|unit| unit.starts_with("container ")) {
        Some(container) => format!("{name} in {container}"),
        None => name.to_owned(),
    }
}

/// The name of the row of the children that the program `parent` reaped.
pub fn children_label(parent: &str) -> String {
    format!("(children of {parent})")
}

/// The library lists the processes for which this holds before all others.
pub fn is_busy(usage: &Usage) -> bool {
    !(usage.cpu_time() + usage.exited_children_time().unwrap_or_default()).is_zero()
}

/// Sums by name and container the processes of the list whose total is `total`.
pub fn programs_of(processes: impl Iterator<Item = Entry>, total: &Entry) -> Vec<Entry> {
    let mut programs: HashMap<String, Entry> = HashMap::new();
    for process in processes {
        let name = program_name(&process.name, process.unit.as_deref());
        if let Some(program) = programs.get_mut(&name) {
            program.add(&process, total);
        } else {
            let program = Entry { pid: None, parent_pid: None, command: None, ..process };
            programs.insert(name, program);
        }
    }
    programs.into_values().collect()
}

/// The kernel's account of the machine also has interrupts, and processes that are hidden or
/// outside this container. It replaces the sum of the processes if it is clearly higher.
fn raise_to_kernels_account(total: &mut Entry, machine_s: f64) {
    // The kernel samples that account at each tick, so its error grows with the root of the time.
    // With a tick of 4 ms this is one standard deviation, with a share of the rounding to 10 ms.
    let error_s = (0.2 * machine_s.sqrt() + 0.02) / 3.0;
    if machine_s - total.cpu_s > 3.0 * error_s {
        total.cpu_s = machine_s;
        total.uncertainty_s = total.uncertainty_s.max(error_s);
    }
}

fn remainder(total: &Entry, entries: &[Entry]) -> Option<Entry> {
    let listed_s: f64 = entries.iter().map(|entry| entry.cpu_s + entry.exited_children_s).sum();
    let cpu_s = total.cpu_s - listed_s;
    if cpu_s < ROUNDING_S {
        return None;
    }
    let Entry { window_s, uncertainty_s, .. } = *total;
    Some(Entry { kind: RowKind::Unattributed, window_s, cpu_s, uncertainty_s, ..Entry::default() })
}

/// Arranges trees so that each is followed by its descendants. Siblings keep their order, and an
/// entry whose parent is not among `trees` is a root. Returns each one's index and depth.
pub fn outline(trees: &[&Entry]) -> Vec<(usize, usize)> {
    let index_of: HashMap<u32, usize> =
        trees.iter().enumerate().filter_map(|(index, tree)| Some((tree.pid?, index))).collect();
    let mut children = vec![Vec::new(); trees.len()];
    // This is a stack, so it is filled backwards.
    let mut to_visit = Vec::new();
    for (index, tree) in trees.iter().enumerate().rev() {
        match tree.parent_pid.and_then(|pid| index_of.get(&pid)) {
            Some(&parent) => children[parent].push(index),
            None => to_visit.push((index, 0)),
        }
    }
    let mut outline = Vec::with_capacity(trees.len());
    while let Some((index, depth)) = to_visit.pop() {
        outline.push((index, depth));
        to_visit.extend(children[index].iter().map(|&child| (child, depth + 1)));
    }
    outline
}

#[cfg(test)]
impl Machine {
    /// A machine on which `entries` are all that ran, for one second.
    pub fn example(entries: Vec<Entry>) -> Machine {
        let mut total = Entry { window_s: 1.0, ..Entry::default() };
        entries.iter().for_each(|entry| total.add(entry, entry));
        Machine { total, entries, unseen: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn process(pid: u32, name: &str, cpu_s: f64) -> Entry {
        Entry {
            pid: Some(pid),
            name: name.into(),
            command: Some("secret".into()),
            processes: 1,
            window_s: 1.0,
            cpu_s,
            uncertainty_s: 0.004,
            rss_bytes: Some(100),
            ..Entry::default()
        }
    }

    #[test]
    fn the_noise_of_the_kernels_account_is_not_taken_for_unseen_processes() {
        let unseen =
            [(0.02, 0.0), (1.0, 0.9), (1.0, 1.1), (1.0, 0.25)].map(|(machine_s, cpu_s)| {
                let mut total = process(1, "a", cpu_s);
                raise_to_kernels_account(&mut total, machine_s);
                remainder(&total, &[process(1, "a", cpu_s)]).map(|entry| entry.cpu_s)
            });
        assert_eq!(unseen, [None, None, None, Some(0.75)]);
    }

    #[test]
    fn a_program_sums_its_processes_and_keeps_their_exited_children_apart() {
        let master = Entry { exited_children_s: 0.3, ..process(1, "nginx", 0.25) };
        let worker = Entry { user: Some("www".into()), ..process(2, "nginx", 0.5) };
        let nearly_idle = (3..1000).map(|pid| process(pid, "nginx", 1e-9));
        let total = Entry { uncertainty_s: 0.008, ..Entry::default() };
        let programs = programs_of([master, worker].into_iter().chain(nearly_idle), &total);
        let rows = Machine::example(programs).into_rows();
        let [nginx, children] = &rows[..] else { panic!("{rows:?}") };
        assert_eq!((nginx.rate().to_string().as_str(), nginx.processes), ("75.0%", 999));
        assert_eq!((nginx.rss_bytes, nginx.user.as_deref()), (Some(99_900), Some(SEVERAL)));
        assert_eq!((nginx.pid, &nginx.command), (None, &None));
        assert_eq!((children.label().as_str(), children.cpu_s), ("(children of nginx)", 0.3));
    }

    #[test]
    fn a_program_is_summed_across_units_but_not_across_containers() {
        let units = ["a.service", "b.service", "container 1", "container 1", "container 2"];
        let spin = |unit: &str| Entry { unit: Some(unit.into()), ..process(1, "spin", 0.25) };
        let mut programs = programs_of(units.into_iter().map(spin), &Entry::default());
        programs.sort_by_key(Entry::distinct_name);
        let rows: Vec<Row> = programs.iter().map(Entry::to_row).collect();
        assert_eq!(
            rows.iter().map(|row| (row.label(), row.cpu_s)).collect::<Vec<_>>(),
            [("spin", 0.5), ("spin in container 1", 0.5), ("spin in container 2", 0.25)]
        );
        assert_eq!(programs[0].unit.as_deref(), Some(SEVERAL));
    }

    #[test]
    fn descendants_follow_their_ancestor_in_the_order_given() {
        let tree = |pid, parent| Entry { parent_pid: Some(parent), ..process(pid, "", 0.0) };
        let trees = [tree(1, 0), tree(30, 1), tree(7, 99), tree(20, 1), tree(31, 30)];
        let outline = outline(&trees.each_ref());
        assert_eq!(outline, [(0, 0), (1, 1), (4, 2), (3, 1), (2, 0)]);
    }
}
