//! The summaries of several runs of one command become their statistics.

use std::collections::{BTreeMap, HashSet};

use crate::record::{MAX_ROWS, OTHERS, RowSpread, Spread, Statistics, Summary};
use crate::statistics;

pub fn statistics_of(runs: &[Summary]) -> Statistics {
    let figure = |of: fn(&Summary) -> f64| spread_of(&runs.iter().map(of).collect::<Vec<f64>>());
    Statistics {
        target: runs.first().map(|run| run.target.clone()).unwrap_or_default(),
        runs: runs.len() as u64,
        cpu: figure(|run| run.cpu_s),
        wall: figure(|run| run.duration_s),
        complete: runs.iter().all(|run| run.complete),
        incomplete_reason: runs.iter().find_map(|run| run.incomplete_reason.clone()),
        by: rows_of(runs),
        over_budget: None,
    }
}

fn spread_of(values: &[f64]) -> Spread {
    let Some(spread) = statistics::Spread::of(values) else {
        return Spread { mean: values.first().copied().unwrap_or(0.0), ..Spread::default() };
    };
    let interval = spread.interval();
    Spread {
        mean: spread.mean,
        stddev: Some(spread.stddev),
        // No time is negative, however few the runs.
        low: Some(interval.low.max(0.0)),
        high: Some(interval.high),
    }
}

/// Rows are matched by name, since no PID is in two runs. A run without a name counts as zero.
fn rows_of(runs: &[Summary]) -> Option<Vec<RowSpread>> {
    let others = Some(OTHERS.to_owned());
    let mut by_name: BTreeMap<&Option<String>, (Vec<f64>, f64)> = BTreeMap::new();
    let may_be_merged = names_that_may_be_merged(runs);
    for (index, run) in runs.iter().enumerate() {
        for row in run.by.as_ref()? {
            let name = if may_be_merged.contains(&row.name) { &others } else { &row.name };
            let (times, estimated_s) =
                by_name.entry(name).or_insert_with(|| (vec![0.0; runs.len()], 0.0));
            times[index] += row.cpu_s;
            *estimated_s += row.estimated_s / runs.len() as f64;
        }
    }
    let mut rows = Vec::new();
    for (name, (times, estimated_s)) in by_name {
        let estimated_s = if estimated_s > 0.0 { Some(estimated_s) } else { None };
        rows.push(RowSpread { name: name.clone(), cpu: spread_of(&times), estimated_s });
    }
    rows.sort_by(|a, b| b.cpu.mean.total_cmp(&a.cpu.mean));
    rows.truncate(MAX_ROWS);
    Some(rows)
}

/// The names that some run lacks, and may have among its "(others)". Their means are not known.
fn names_that_may_be_merged(runs: &[Summary]) -> HashSet<&Option<String>> {
    fn names_of(run: &Summary) -> HashSet<&Option<String>> {
        run.by.iter().flatten().map(|row| &row.name).collect()
    }
    let all: HashSet<_> = runs.iter().flat_map(names_of).collect();
    let mut lacking = HashSet::new();
    for run in runs.iter().filter(|run| run.has_others()) {
        lacking.extend(all.difference(&names_of(run)).filter(|name| name.is_some()));
    }
    lacking
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::Row;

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
        assert_eq!(cpu, Spread { mean: 9.0, stddev: None, low: None, high: None });
    }
}
