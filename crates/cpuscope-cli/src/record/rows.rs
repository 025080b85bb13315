//! The rows of `by`, which tell who used the time.

use serde::{Deserialize, Serialize};

use super::rounding::seconds;

/// Rows of `by` past this many are merged into [`OTHERS`].
pub const MAX_ROWS: usize = 200;
/// The name of the row that stands for the smallest ones.
pub const OTHERS: &str = "(others)";
/// How the row without a name is shown.
pub const UNATTRIBUTED: &str = "(unattributed)";

/// One user of CPU time: a program, a process or a thread.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Row {
    /// `None` for time that cannot be given a name.
    pub name: Option<String>,
    #[serde(serialize_with = "seconds")]
    pub cpu_s: f64,
    /// The distinct processes or threads behind the row. `None` for unattributed time.
    pub count: Option<u32>,
    /// For a program: how many of `count` were first seen in this reading.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub started: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pid: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tid: Option<u64>,
}

impl Row {
    /// The name to show, not yet made printable.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(UNATTRIBUTED)
    }

    /// Whether this is the row that stands for the smallest ones.
    pub fn is_others(&self) -> bool {
        self.name.as_deref() == Some(OTHERS) && self.pid.is_none() && self.tid.is_none()
    }

    /// The thread id, or else the PID, if the row has one.
    pub fn id(&self) -> Option<u64> {
        self.tid.or(self.pid.map(u64::from))
    }

    /// Adds the row of another program, process or thread.
    pub fn add_other(&mut self, other: &Row) {
        self.add_amounts(other);
        self.count = add_known(self.count, other.count);
    }

    /// Adds a later row of the same program, process or thread. The two may count the same
    /// processes, so only the larger count is certain.
    pub fn add_later(&mut self, later: &Row) {
        self.add_amounts(later);
        self.count = self.count.max(later.count);
    }

    /// Adds the fields that are plain sums, however two rows are combined.
    fn add_amounts(&mut self, other: &Row) {
        self.cpu_s += other.cpu_s;
        self.started = add_known(self.started, other.started);
    }
}

/// Puts rows in their published form: none empty, largest first, and at most [`MAX_ROWS`], one of
/// which then stands for the smallest. The unattributed row is never merged.
pub fn tidy_rows(rows: &mut Vec<Row>) {
    // Less than half a nanosecond would be written as zero.
    rows.retain(|row| row.cpu_s >= 0.5e-9);
    sort_rows(rows);
    if rows.len() <= MAX_ROWS {
        return;
    }
    let unnamed = rows.iter().filter(|row| row.name.is_none()).count();
    let mut room = (MAX_ROWS - 1).saturating_sub(unnamed);
    let mut others = Row { name: Some(OTHERS.to_owned()), ..Row::default() };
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
