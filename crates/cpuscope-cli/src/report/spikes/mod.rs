//! The largest spikes of a target: when, how long, how high and who.

mod finder;

pub use finder::{Spike, SpikeFinder};

use super::table::Table;
use super::track::Track;
use crate::args::Rows;
use crate::output::summary_text::row_name;
use crate::text::{self, Bound};

const NAME_COLUMNS: usize = 28;
/// A peak's uncertainty is shown if it is this share of the peak.
const NOTABLE_UNCERTAINTY: f64 = 0.05;

/// Gives `None` if there are no spikes. Repeated runs have none, as each would repeat them.
pub fn table(track: &Track, rows: Rows) -> Option<Table> {
    if track.spikes.is_empty() || track.is_repeated() {
        return None;
    }
    let heading = ["largest spikes, UTC", "from start", "for", "peak"].map(String::from).to_vec();
    let mut table = Table { heading, ..Table::default() };
    if track.spikes.iter().any(|spike| !spike.who.is_empty()) {
        table.heading.push("who".to_owned());
        table.ends_in_words = true;
    }
    for spike in track.spikes.iter().take(rows.most) {
        let mut cells = vec![
            spike.start.strftime("%F %T").to_string(),
            text::seconds(track.seconds_from_start(spike.start)),
            text::seconds(spike.length_s),
            peak(spike),
        ];
        if table.ends_in_words {
            let named = |row| format!("{} {}", row_name(row, NAME_COLUMNS), text::row_seconds(row));
            cells.push(spike.who.iter().map(named).collect::<Vec<_>>().join(", "));
        }
        table.rows.push(cells);
    }
    Some(table)
}

fn peak(spike: &Spike) -> String {
    let bound = Bound::of(spike.complete);
    let mut peak = format!("{}{}", bound.sign(), bound.percent(spike.peak));
    if spike.peak_uncertainty >= NOTABLE_UNCERTAINTY * spike.peak {
        peak += &format!(" +/- {}", text::uncertainty(spike.peak_uncertainty, 1));
    }
    peak
}
