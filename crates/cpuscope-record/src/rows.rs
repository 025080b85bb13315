//! The rows of `by`, which tell who used the time.

use serde::{Deserialize, Serialize};

use super::Causes;
use super::flags::{is_false, is_true, yes};
use super::rounding::{round_seconds, seconds, thousandths};

/// Rows of `by` past this many are merged into [`OTHERS`].
pub const MAX_ROWS: usize = 200;
/// The name of the row that stands for the smallest ones.
pub const OTHERS: &str = "(others)";
/// How the row without a name is shown.
pub const UNATTRIBUTED: &str = "(unattributed)";

/// JSON can take six bytes for each byte of a name, and a line has up to 200 names.
const MAX_NAME_BYTES: usize = 512;

/// A name that a process chose, cut so that any line that holds it can be read back.
pub fn bounded_name(name: &str) -> String {
    if name.len() <= MAX_NAME_BYTES {
        return name.to_owned();
    }
    format!("{}..", &name[..name.floor_char_boundary(MAX_NAME_BYTES - 2)])
}

/// What a row stands for.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize,
)]
#[serde(rename_all = "lowercase")]
pub enum RowKind {
    /// Time that a program reaped from children that were too brief to be seen.
    Children,
    /// The sum of the smallest rows.
    Others,
    /// Time that cannot be given a name.
    Unattributed,
    /// A program, a process, a pool or a thread. A kind from a later release is read as this.
    #[default]
    #[serde(other)]
    Named,
}

impl RowKind {
    /// The kind of a row that states none. The first release told kinds only by these names.
    pub(super) fn implied_by(name: Option<&str>) -> RowKind {
        match name {
            None => RowKind::Unattributed,
            Some(OTHERS) => RowKind::Others,
            Some(name) if name.starts_with("(children of ") => RowKind::Children,
            Some(_) => RowKind::Named,
        }
    }
}

/// One user of CPU time: a program, a process, a pool, a thread or a unit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// `None` for time that cannot be given a name.
    pub name: Option<String>,
    /// Set it with [`Row::new`], and read it with [`Row::kind`]. An ordinary row leaves it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<RowKind>,
    #[serde(serialize_with = "seconds")]
    pub cpu_s: f64,
    /// How much of `cpu_s` is an estimate.
    #[serde(default, serialize_with = "seconds", skip_serializing_if = "is_zero")]
    pub estimated_s: f64,
    /// The distinct processes or threads behind the row. `None` if none of them was seen.
    pub count: Option<u32>,
    /// False if `count` may be too low, because processes came and went unseen.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub count_complete: bool,
    /// For a program or a pool: how many of `count` were first seen in this reading.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tid: Option<u64>,
    /// Whether the row is a pool of threads. Otherwise one without an id is a program.
    #[serde(default, skip_serializing_if = "is_false")]
    pub pool: bool,
    /// Whether the row is a systemd unit, a container or another cgroup.
    #[serde(default, skip_serializing_if = "is_false")]
    pub cgroup: bool,
    /// For a cgroup: its limits, and for how long some of its threads waited for a CPU.
    #[serde(serialize_with = "thousandths", skip_serializing_if = "Option::is_none")]
    pub quota_cores: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_limit_bytes: Option<u64>,
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub pressure_s: Option<f64>,
    /// For a process, a program or a cgroup: what it held at the reading. A summary's rows leave it out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
    /// The high-water mark of its largest process.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub peak_rss_bytes: Option<u64>,
    /// False if that is a lower bound, because a process ended after it was last read.
    #[serde(default = "yes", skip_serializing_if = "is_true")]
    pub peak_rss_complete: bool,
    /// With `--why`, these three are its shares of the reading's.
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub waiting_s: Option<f64>,
    #[serde(serialize_with = "seconds", skip_serializing_if = "Option::is_none")]
    pub throttled_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub blocked_s: Option<Causes>,
    /// From `top --record`, these four are its origin: they tell whose its busiest process is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub user: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<Vec<String>>,
    /// In a sum of rows: the time of the row whose origin it has.
    #[serde(skip)]
    pub origin_cpu_s: f64,
}

impl Default for Row {
    fn default() -> Row {
        Row {
            name: None,
            kind: None,
            cpu_s: 0.0,
            estimated_s: 0.0,
            count: None,
            count_complete: true,
            started: None,
            pid: None,
            tid: None,
            pool: false,
            cgroup: false,
            quota_cores: None,
            memory_limit_bytes: None,
            pressure_s: None,
            memory_bytes: None,
            peak_rss_bytes: None,
            peak_rss_complete: true,
            waiting_s: None,
            throttled_s: None,
            blocked_s: None,
            user: None,
            unit: None,
            started_by: None,
            command: None,
            origin_cpu_s: 0.0,
        }
    }
}

impl Row {
    /// An empty row. Make every row with an untrusted name in this way, so that a program that
    /// calls itself "(others)" is still a program.
    pub fn new(kind: RowKind, name: &str) -> Row {
        if kind == RowKind::Unattributed {
            return Row::default();
        }
        let is_ordinary = kind == RowKind::Named && RowKind::implied_by(Some(name)) == kind;
        let kind = if is_ordinary { None } else { Some(kind) };
        Row { name: Some(bounded_name(name)), kind, ..Row::default() }
    }

    pub fn kind(&self) -> RowKind {
        match (&self.name, self.kind) {
            (None, _) => RowKind::Unattributed,
            (_, Some(kind)) => kind,
            _ if self.id().is_some() => RowKind::Named,
            (name, None) => RowKind::implied_by(name.as_deref()),
        }
    }

    /// The name to show, not yet made printable.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(UNATTRIBUTED)
    }

    /// What matches a row with its like in another run.
    pub fn identity(&self) -> (RowKind, &str) {
        (self.kind(), self.label())
    }

    /// Whether this is the row that stands for the smallest ones.
    pub fn is_others(&self) -> bool {
        self.kind() == RowKind::Others
    }

    /// Whether no process was seen to use this time.
    pub fn is_unseen(&self) -> bool {
        matches!(self.kind(), RowKind::Children | RowKind::Unattributed)
    }

    /// The time for which it wanted to run and could not.
    pub fn held_back_s(&self) -> f64 {
        let blocked = self.blocked_s.unwrap_or_default();
        let queued_s = self.waiting_s.unwrap_or(0.0) + self.throttled_s.unwrap_or(0.0);
        // Pressure is another measure of the same time.
        queued_s.max(self.pressure_s.unwrap_or(0.0))
            + blocked.disk
            + blocked.stopped
            + blocked.output
            + blocked.memory
    }

    /// The thread id, or else the PID, if the row has one.
    pub fn id(&self) -> Option<u64> {
        self.tid.or(self.pid.map(u64::from))
    }

    /// Adds the row of another program, process or thread.
    pub fn add_other(&mut self, other: &Row) {
        self.add_amounts(other);
        self.count = add_known(self.count, other.count);
        if let Some(bytes) = other.memory_bytes {
            self.memory_bytes = Some(bytes.saturating_add(self.memory_bytes.unwrap_or(0)));
        }
    }

    /// Adds a later row of the same program, process or thread. The two may count the same
    /// processes, so only the larger count is certain. The sum has the origin of its largest row.
    pub fn add_later(&mut self, later: &Row) {
        self.add_amounts(later);
        self.count = self.count.max(later.count);
        self.quota_cores = later.quota_cores;
        self.memory_limit_bytes = later.memory_limit_bytes;
        add_if_known(&mut self.pressure_s, later.pressure_s);
        self.take_origin_if_larger(later, later.cpu_s);
    }

    pub fn has_origin(&self) -> bool {
        let names = [&self.user, &self.unit, &self.started_by];
        names.iter().any(|name| name.is_some()) || self.command.is_some()
    }

    /// Takes the origin of `other`, which used `cpu_s`, unless it has that of a larger row.
    pub fn take_origin_if_larger(&mut self, other: &Row, cpu_s: f64) {
        if other.has_origin() && cpu_s > self.origin_cpu_s {
            self.user.clone_from(&other.user);
            self.unit.clone_from(&other.unit);
            self.started_by.clone_from(&other.started_by);
            self.command.clone_from(&other.command);
            self.origin_cpu_s = cpu_s;
        }
    }

    /// The mean of a row to which those of `runs` runs were added.
    pub fn divided_by(self, runs: f64) -> Row {
        Row {
            cpu_s: self.cpu_s / runs,
            estimated_s: self.estimated_s / runs,
            count: self.count.map(|count| (f64::from(count) / runs).round().max(1.0) as u32),
            waiting_s: self.waiting_s.map(|seconds| seconds / runs),
            throttled_s: self.throttled_s.map(|seconds| seconds / runs),
            blocked_s: self.blocked_s.map(|it| Causes::from_fn(|cause| it[cause] / runs)),
            ..self
        }
    }

    /// Adds the fields that combine in the same way for any two rows.
    fn add_amounts(&mut self, other: &Row) {
        self.cpu_s += other.cpu_s;
        self.estimated_s += other.estimated_s;
        self.count_complete &= other.count_complete;
        self.peak_rss_bytes = self.peak_rss_bytes.max(other.peak_rss_bytes);
        self.peak_rss_complete &= other.peak_rss_complete;
        self.pool |= other.pool;
        self.cgroup |= other.cgroup;
        self.started = add_known(self.started, other.started);
        add_if_known(&mut self.waiting_s, other.waiting_s);
        add_if_known(&mut self.throttled_s, other.throttled_s);
        add_if_known(&mut self.blocked_s, other.blocked_s);
    }
}

/// Puts rows in their published form: none empty, largest first, and at most [`MAX_ROWS`], one of
/// which then stands for the smallest. The unattributed row is never merged.
pub fn tidy_rows(rows: &mut Vec<Row>) {
    rows.retain(|row| {
        !is_zero(&row.cpu_s) || !is_zero(&row.held_back_s()) || row.memory_bytes.is_some()
    });
    sort_rows(rows);
    if rows.len() <= MAX_ROWS {
        return;
    }
    let unnamed = rows.iter().filter(|row| row.name.is_none()).count();
    let mut room = (MAX_ROWS - 1).saturating_sub(unnamed);
    let mut others = Row::new(RowKind::Others, OTHERS);
    rows.retain(|row| {
        if row.name.is_none() {
            return true;
        }
        if room > 0 && !row.is_others() {
            room -= 1;
            return true;
        }
        others.add_other(row);
        false
    });
    rows.push(others);
    sort_rows(rows);
}

fn sort_rows(rows: &mut [Row]) {
    rows.sort_by(|a, b| {
        let by_identity = || (&a.name, a.pid, a.tid).cmp(&(&b.name, b.pid, b.tid));
        b.cpu_s.total_cmp(&a.cpu_s).then_with(by_identity)
    });
}

/// Whether a time would be written as zero.
fn is_zero(seconds: &f64) -> bool {
    round_seconds(*seconds) == 0.0
}

fn add_if_known<T: Default + std::ops::AddAssign>(total: &mut Option<T>, amount: Option<T>) {
    if let Some(amount) = amount {
        *total.get_or_insert_default() += amount;
    }
}

/// The sum of those counts that are known.
fn add_known(a: Option<u32>, b: Option<u32>) -> Option<u32> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.saturating_add(b)),
        _ => a.or(b),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_id_may_need_64_bits() {
        let json = r#"{"name":"t","cpu_s":1.0,"count":1,"pid":7,"tid":1099511627776}"#;
        let row: Row = serde_json::from_str(json).unwrap();
        assert_eq!(row.id(), Some(1 << 40));
        assert_eq!(serde_json::to_string(&row).unwrap(), json);
    }

    #[test]
    fn a_kind_survives_a_recording_and_an_old_one_is_told_by_its_name() {
        let read = |json: &str| serde_json::from_str::<Row>(json).unwrap().kind();
        for kind in [RowKind::Named, RowKind::Children, RowKind::Others] {
            for name in ["cc1", OTHERS, "(children of make)"] {
                assert_eq!(read(&serde_json::to_string(&Row::new(kind, name)).unwrap()), kind);
            }
        }
        assert_eq!(read(r#"{"name":"(others)","cpu_s":1}"#), RowKind::Others);
        assert_eq!(read(r#"{"name":"(children of make)","cpu_s":1}"#), RowKind::Children);
        assert_eq!(read(r#"{"name":"a","kind":"newer","cpu_s":1}"#), RowKind::Named);
    }

    #[test]
    fn tidy_rows_keep_the_sum_and_the_unattributed_row() {
        let mut rows: Vec<Row> = (0..300)
            .map(|n| Row {
                name: Some(format!("p{n}")),
                cpu_s: f64::from(n),
                count: Some(1),
                ..Row::default()
            })
            .collect();
        rows.push(Row { cpu_s: 0.5, ..Row::default() });
        tidy_rows(&mut rows);
        assert_eq!(rows.len(), MAX_ROWS);
        assert_eq!(rows.iter().map(|row| row.cpu_s).sum::<f64>(), 44850.5);
        assert!(rows.is_sorted_by(|a, b| a.cpu_s >= b.cpu_s));
        assert_eq!((rows[0].label(), rows[0].count), (OTHERS, Some(101)));
        assert_eq!(rows[199].label(), UNATTRIBUTED);
    }
}
