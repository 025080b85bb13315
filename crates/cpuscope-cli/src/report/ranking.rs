//! The trees that `top --tree` prints to a pipe, as one table.

use super::track::Track;
use crate::args::Rows;
use crate::doc::{Block, Phrase, Table};
use crate::facts::{Figure, Rates};
use crate::text::{printable, truncate};

/// Gives `None` unless the tracks are the trees of one file. The trees hold one another, so there
/// is no total, and no sum of the rest.
pub fn of_trees(tracks: &[Track], rows: Rows) -> Option<Block> {
    if tracks.len() < 2 || !tracks.iter().all(|track| track.is_listed_tree && track.file_index == 0)
    {
        return None;
    }
    let mut busiest: Vec<&Track> = tracks.iter().collect();
    busiest.sort_by(|a, b| b.summary.cpu_s.total_cmp(&a.summary.cpu_s));
    let mut table = Table::new("ranking", "target").figures("CPU time").figures("mean");
    for track in busiest.iter().take(rows.most) {
        let summary = &track.summary;
        let name = Phrase::name(&truncate(&printable(&track.title()), 48));
        let cpu_time = Figure::seconds(summary.cpu_s).at_least_unless(summary.complete);
        table.add_row(None, vec![name, cpu_time.into(), Rates::of(summary, None).mean.into()]);
    }
    if tracks.len() > rows.most {
        table.add_row(None, vec![format!("({} more)", tracks.len() - rows.most).into()]);
    }
    table.into_block()
}
