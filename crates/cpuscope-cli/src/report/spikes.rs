//! The largest spikes of a target: when, how long, how high and who.

use super::track::Track;
use crate::args::Rows;
use crate::doc::{Block, Phrase, Subject, Table};
use crate::facts::{Figure, peak_to_show, row_name, row_time};
use crate::record::Row;

const NAME_COLUMNS: usize = 28;

/// Gives `None` if there are no spikes. Repeated runs have none, as each would repeat them.
pub fn table(track: &Track, rows: Rows) -> Option<Block> {
    if track.is_repeated() {
        return None;
    }
    let table = Table::new("spikes", "largest spikes, UTC").figures("from start");
    let mut table = table.figures("for").figures("peak").words("who");
    for spike in track.spikes.iter().take(rows.most) {
        let peak = peak_to_show(spike.peak, spike.peak_uncertainty, track.cpus);
        let named =
            |row: &Row| Phrase::name(&row_name(row, NAME_COLUMNS)).then(" ").then(row_time(row));
        let cells = vec![
            spike.start.strftime("%F %T").to_string().into(),
            Figure::seconds(track.seconds_from_start(spike.start)).into(),
            Figure::seconds(spike.length_s).into(),
            peak.map(|peak| peak.at_least_unless(spike.complete)).into(),
            spike.who.iter().map(named).reduce(|list, next| list.then(", ").then(next)).into(),
        ];
        let start_s = spike.start.duration_since(track.origin.unwrap_or(spike.start)).as_secs_f64();
        table.add_row(Some(Subject::Stretch { start_s, end_s: start_s + spike.length_s }), cells);
    }
    table.into_block()
}
