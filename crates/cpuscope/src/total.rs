//! Consecutive readings of one counter, joined into one.

use crate::Usage;
use crate::meter::Detail;
use crate::model::row_totals::RowTotals;
use crate::model::why::{Limit, sum_of_known};
use std::time::Duration;

/// How far apart the readings of a total are taken. A thread that ends takes its last stretch with
/// it, so rows by thread need many readings, and not one at the end.
pub(crate) const INTERVAL: Duration = Duration::from_millis(100);

/// Joins consecutive readings of one counter into one.
///
/// ```
/// use std::time::Duration;
///
/// let mut counter = cpuscope::Counter::new(std::process::id())?;
/// let mut total = cpuscope::Total::default();
/// total.add(counter.next_usage(Duration::from_millis(20))?);
/// let whole = total.finish(counter.next_usage(Duration::from_millis(20))?);
/// println!("{:?} of CPU in {:?}", whole.cpu_time(), whole.elapsed());
/// # Ok::<(), cpuscope::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct Total {
    /// All the readings so far, without their rows.
    so_far: Option<Usage>,
    rows: RowTotals,
}

impl Total {
    /// Adds the reading that follows those so far.
    pub fn add(&mut self, usage: Usage) {
        self.so_far = Some(self.joined_with(usage));
    }

    /// One reading from the start of the first to the end of `last`.
    pub fn finish(mut self, last: Usage) -> Usage {
        let mut whole = self.joined_with(last);
        whole.detail.rows = self.rows.into_rows();
        whole
    }

    fn joined_with(&mut self, mut later: Usage) -> Usage {
        for row in later.detail.rows.drain(..) {
            self.rows.add(row);
        }
        let Some(mut whole) = self.so_far.take() else { return later };
        whole.extend_window(&later);
        whole.detail = join(whole.detail, later.detail);
        whole
    }
}

/// What tells of the end of a window, such as memory, is taken from `later`. Every field is
/// named, so that a new one cannot pass for a total with only its last reading.
fn join(mut earlier: Detail, later: Detail) -> Detail {
    if let Some(held_back) = &later.held_back {
        earlier.held_back.get_or_insert_default().add_later(held_back);
    }
    if let Some(evidence) = &later.evidence {
        earlier.evidence.get_or_insert_default().add_later(evidence);
    }
    earlier.quantities.add_later(&later.quantities);
    earlier.ended_runs.extend(later.ended_runs);
    Detail {
        pid: later.pid.or(earlier.pid),
        name: later.name.or(earlier.name),
        // A percentage of either limit would be false.
        limit: if later.limit == earlier.limit { later.limit } else { Limit::default() },
        held_back: earlier.held_back,
        evidence: earlier.evidence,
        busiest_pid: later.busiest_pid.filter(|_| later.busiest_pid == earlier.busiest_pid),
        exited_children: sum_of_known(earlier.exited_children, later.exited_children),
        left_out: sum_of_known(earlier.left_out, later.left_out),
        machine: sum_of_known(earlier.machine, later.machine),
        ended_runs: earlier.ended_runs,
        memory: later.memory,
        quantities: earlier.quantities,
        listing: later.listing,
        identity: later.identity,
        units: earlier.units.followed_by(later.units),
        cgroup: later.cgroup,
        pressure: sum_of_known(earlier.pressure, later.pressure),
        parent_pid: None,
        lifetime_cpu: None,
        rows: Vec::new(),
    }
}
