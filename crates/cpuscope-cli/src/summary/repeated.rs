//! The summaries of several runs of one command become their statistics, and their mean.

use std::collections::{BTreeMap, HashSet};

use super::memory::keep_highest;
use crate::record::quantities::QUANTITIES;
use crate::record::{
    MAX_ROWS, OTHERS, Row, RowKind, RowSpread, Spread, Statistics, Summary, tidy_rows,
};
use crate::statistics::{Estimate, Scatter};

/// Rows are matched by kind and name, since no PID is in two runs.
type Identity<'a> = (RowKind, &'a str);

pub fn statistics_of(runs: &[Summary]) -> Statistics {
    Statistics {
        target: runs.first().map(|run| run.target.clone()).unwrap_or_default(),
        runs: runs.len() as u64,
        cpu: spread_of_runs(runs, |run| run.cpu_s),
        wall: spread_of_runs(runs, |run| run.duration_s),
        complete: runs.iter().all(|run| run.complete),
        incomplete_reason: runs.iter().find_map(|run| run.incomplete_reason.clone()),
        left_running: runs.iter().filter_map(|run| run.left_running).max(),
        by: row_spreads(runs),
        over_budget: None,
    }
}

/// What one run costs on average. Memory has its highest peak, and rates have only their mean.
pub fn mean_of_runs(runs: &[Summary]) -> Summary {
    let mut mean = Summary {
        target: runs.first().map(|run| run.target.clone()).unwrap_or_default(),
        complete: runs.iter().all(|run| run.complete),
        incomplete_reason: runs.iter().find_map(|run| run.incomplete_reason.clone()),
        waiting_complete: runs.iter().all(|run| run.waiting_complete),
        peak_rss_complete: runs.iter().all(|run| run.peak_rss_complete),
        peak_pss_complete: runs.iter().all(|run| run.peak_pss_complete),
        exit_code: runs
            .iter()
            .filter_map(|run| run.exit_code)
            .max_by_key(|code| code.unsigned_abs()),
        left_running: runs.iter().filter_map(|run| run.left_running).max(),
        // Each run has other PIDs, so their evidence cannot be added up. The last speaks for all.
        evidence: runs.last().and_then(|run| run.evidence.clone()),
        by: rows_by_identity(runs).map(|rows| mean_rows(rows, runs.len())),
        ..Summary::default()
    };
    for quantity in QUANTITIES {
        let sum: Option<f64> = runs.iter().map(|run| quantity.number_in_summary(run)).sum();
        if let Some((total, sum)) = quantity.total.zip(sum) {
            (total.set)(&mut mean, sum / runs.len() as f64);
        }
    }
    for quantity in cpuscope::Quantity::all() {
        let sum: Option<u64> = runs.iter().map(|run| run.amounts.get(quantity)).sum();
        mean.amounts.0.set(quantity, sum.and_then(|sum| sum.checked_div(runs.len() as u64)));
    }
    for run in runs {
        keep_highest(&mut mean, run);
    }
    if mean.duration_s > 0.0 {
        mean.mean_percent_of_core = 100.0 * mean.cpu_s / mean.duration_s;
    }
    mean
}

fn spread_of_runs(runs: &[Summary], value: fn(&Summary) -> f64) -> Spread {
    spread_of(&runs.iter().map(value).collect::<Vec<f64>>())
}

fn spread_of(values: &[f64]) -> Spread {
    let Some((mean, scatter)) = Estimate::mean(values).zip(Scatter::of(values)) else {
        return Spread { mean: values.first().copied().unwrap_or(0.0), ..Spread::default() };
    };
    let interval = mean.interval();
    Spread {
        mean: mean.value,
        stddev: Some(mean.stddev()),
        // No time is negative, however few the runs.
        low: Some(interval.low.max(0.0)),
        high: Some(interval.high),
        typical: Estimate::typical(values).map(|typical| typical.value),
        median: Some(scatter.median),
        min: Some(scatter.min),
        max: Some(scatter.max),
    }
}

/// The rows of one name, over all the runs.
struct Namesakes {
    sum: Row,
    /// The CPU time in each run. A run without the name counts as zero.
    times: Vec<f64>,
}

/// `None` if a run has no rows.
fn rows_by_identity(runs: &[Summary]) -> Option<Vec<Namesakes>> {
    let mut found: BTreeMap<Identity, Namesakes> = BTreeMap::new();
    let may_be_merged = names_that_may_be_merged(runs);
    for (index, run) in runs.iter().enumerate() {
        for row in run.by.as_ref()? {
            let is_merged = may_be_merged.contains(&row.identity());
            let (kind, name) = if is_merged { (RowKind::Others, OTHERS) } else { row.identity() };
            let namesakes = found.entry((kind, name)).or_insert_with(|| Namesakes {
                sum: Row::new(kind, name),
                times: vec![0.0; runs.len()],
            });
            namesakes.sum.add_other(row);
            // Threads that are matched by name are a pool.
            namesakes.sum.pool |= row.tid.is_some();
            namesakes.times[index] += row.cpu_s;
        }
    }
    Some(found.into_values().collect())
}

fn mean_rows(rows: Vec<Namesakes>, runs: usize) -> Vec<Row> {
    let mut rows = rows.into_iter().map(|it| it.sum.divided_by(runs as f64)).collect();
    tidy_rows(&mut rows);
    rows
}

fn row_spreads(runs: &[Summary]) -> Option<Vec<RowSpread>> {
    let mut rows = Vec::new();
    for Namesakes { sum, times } in rows_by_identity(runs)? {
        let estimated_s = Some(sum.estimated_s / runs.len() as f64).filter(|&mean| mean > 0.0);
        rows.push(RowSpread {
            name: sum.name,
            kind: sum.kind,
            cpu: spread_of(&times),
            estimated_s,
        });
    }
    rows.sort_by(|a, b| b.cpu.mean.total_cmp(&a.cpu.mean));
    rows.truncate(MAX_ROWS);
    Some(rows)
}

/// The names that some run lacks, and may have among its "(others)". Their means are not known.
fn names_that_may_be_merged(runs: &[Summary]) -> HashSet<Identity<'_>> {
    fn names_of(run: &Summary) -> HashSet<Identity<'_>> {
        run.by.iter().flatten().filter(|row| row.name.is_some()).map(Row::identity).collect()
    }
    let all: HashSet<_> = runs.iter().flat_map(names_of).collect();
    let mut lacking = HashSet::new();
    for run in runs.iter().filter(|run| run.has_others()) {
        lacking.extend(all.difference(&names_of(run)));
    }
    lacking
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(rows: &[(&str, f64)]) -> Summary {
        let row =
            |&(name, cpu_s): &(&str, f64)| Row { name: Some(name.into()), cpu_s, ..Row::default() };
        let cpu_s = rows.iter().map(|(_, cpu_s)| cpu_s).sum();
        Summary {
            cpu_s,
            complete: true,
            by: Some(rows.iter().map(row).collect()),
            ..Summary::default()
        }
    }

    #[test]
    fn a_program_that_a_run_lacks_counts_as_zero_in_it() {
        let runs = [run(&[("cc", 9.0), ("ld", 3.0)]), run(&[("cc", 10.0)]), run(&[("cc", 11.0)])];
        let rows = statistics_of(&runs).by.unwrap();
        assert_eq!(
            (rows[0].cpu.mean, rows[0].cpu.stddev, rows[1].cpu.mean),
            (10.0, Some(1.0), 1.0)
        );
        // With two degrees of freedom, t is 4.303.
        assert!((rows[0].cpu.high.unwrap() - (10.0 + 4.303 / 3f64.sqrt())).abs() < 1e-3);
        assert_eq!(rows[1].cpu.low, Some(0.0));
    }

    #[test]
    fn a_program_that_a_run_may_have_merged_is_merged_in_all() {
        let runs = [run(&[("cc", 9.0), ("ld", 3.0)]), run(&[("cc", 9.0), (OTHERS, 1.0)])];
        let rows = statistics_of(&runs).by.unwrap();
        assert_eq!((rows.len(), rows[1].name.as_deref(), rows[1].cpu.mean), (2, Some(OTHERS), 2.0));
    }

    #[test]
    fn one_run_has_a_mean_and_no_spread() {
        let cpu = statistics_of(&[run(&[("cc", 9.0)])]).cpu;
        assert_eq!(cpu, Spread { mean: 9.0, ..Spread::default() });
    }
}
