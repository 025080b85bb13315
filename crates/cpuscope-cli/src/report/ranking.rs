//! The trees that `top --tree` prints to a pipe, as one table.

use super::table::Table;
use super::track::Track;
use crate::args::Rows;
use crate::record::is_pid;
use crate::text::{self, printable, truncate};

/// So few targets are still short enough with a summary each.
const MOST_SUMMARIES: usize = 8;

/// Gives `None` unless the tracks are many PIDs from one file that has no start line. The trees
/// hold one another, so there is no total, and no sum of the rest.
pub fn of_trees(tracks: &[Track], rows: Rows) -> Option<Table> {
    let is_listed = |track: &Track| {
        track.file_index == 0 && track.machine.is_none() && is_pid(&track.summary.target)
    };
    if tracks.len() <= MOST_SUMMARIES || !tracks.iter().all(is_listed) {
        return None;
    }
    let mut busiest: Vec<&Track> = tracks.iter().collect();
    busiest.sort_by(|a, b| b.summary.cpu_s.total_cmp(&a.summary.cpu_s));
    let heading = ["target", "CPU time", "mean"].map(String::from).to_vec();
    let mut table = Table { heading, ..Table::default() };
    for track in busiest.iter().take(rows.most) {
        let summary = &track.summary;
        let bound = summary.bound();
        table.rows.push(vec![
            truncate(&printable(&track.title()), 48).into_owned(),
            format!("{}{}", bound.sign(), bound.seconds(summary.cpu_s)),
            text::percent_or_more(summary.mean_percent_of_core, summary.complete),
        ]);
    }
    if tracks.len() > rows.most {
        table.rows.push(vec![format!("({} more)", tracks.len() - rows.most)]);
    }
    Some(table)
}
